"""The engine's own CPU time for each rollout, its memory and its time to resume, as runs grow. Simulated.

    python benchmarks/overhead.py [ROLLOUTS ...]

The task takes almost no time, and its reflector always has another rule to offer, so the run never ends early.
"""

from __future__ import annotations

import random
import resource
import sys
import tempfile
import time
import zlib
from typing import Any

import evoforge

TOPICS = 3000


def run_for(rollouts: int, folder: str) -> evoforge.Run:
    rng = random.Random(rollouts)

    async def evaluator(prompt: str, example: dict[str, int]) -> tuple[float, dict[str, Any]]:
        known = f"Topic {example['topic']} " in prompt
        luck = zlib.crc32(f"{example['id']} {len(prompt)}".encode()) / 2**32
        usage = {"tokens": len(prompt) // 4, "usd": len(prompt) * 1e-7, "seconds": 0.2}
        return float(luck < (0.9 if known else 0.3)), {"usage": usage}

    async def reflector(prompt: str) -> str:
        topics = [part.split()[0] for part in prompt.split("topic: ")[1:]]
        rules = "\n".join(f"Topic {topic} needs rule {rng.getrandbits(20)}." for topic in topics or [0])
        return f"<<<<<<< SEARCH\n=======\n{rules}\n>>>>>>> REPLACE"

    rows = [{"id": i, "topic": int(TOPICS ** (i * 0.618034 % 1))} for i in range(20_000)]
    options = {"budget": {"rollouts": rollouts}, "out": folder, "resume": "auto", "verbose": False}
    return evoforge.evolve("Answer.", rows, evaluator=evaluator, models={"reflect": [reflector]}, **options)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        run_for(200, folder)  # so that imports are not counted
    print("| Rollouts | Candidates | CPU, ms a rollout | Against the first | Peak memory, MB | Resume, s |")
    print("| --- " * 6 + "|")
    first = None
    for size in map(int, sys.argv[1:] or [10_000, 100_000]):
        with tempfile.TemporaryDirectory() as folder:
            started = time.process_time()
            run = run_for(size, folder)
            each = 1000 * (time.process_time() - started) / run.spent["rollouts"]
            first, started = first or each, time.perf_counter()
            run_for(size + 1, folder)
            resume, memory = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        sizes = f"{run.spent['rollouts']} | {len(run.candidates)}"
        print(f"| {sizes} | {each:.2f} | {each / first:.1f}x | {memory} | {resume:.1f} |")


if __name__ == "__main__":
    main()
