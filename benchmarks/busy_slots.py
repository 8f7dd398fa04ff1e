"""How busy `evoforge run` keeps its request slots when every reply takes a second. Scripted, over HTTP on 127.0.0.1.

    python benchmarks/busy_slots.py [--concurrency N] [ROLLOUTS ...]

The server counts, from the first request to the last reply. One model answers and reflects, so the two share the slots.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import scripted

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from openai_server import OpenAIServer

DELAY = 1.0
EVOLVING = {"everything": [], "the prompt": ["search.pin=[harness]"]}


def measure(rollouts: int, concurrency: int, overrides: list[str]) -> str:
    replies: list[float] = []

    def answer(body: dict[str, Any]) -> str:
        replies.append(time.monotonic())
        first = body["messages"][0]["content"]
        return scripted.reflect(first) if "```" in first else scripted.answer(body["messages"])

    with OpenAIServer(answer, delay=DELAY) as server, tempfile.TemporaryDirectory() as folder:
        Path(folder, "rows.json").write_text(json.dumps(scripted.rows(5000)))
        job = [
            "data.path=rows.json",
            "models.task=[openai/scripted]",
            f"models.api_base={server.url}",
            "models.price=0",
        ]
        job += [f"budget.rollouts={rollouts}", f"concurrency={concurrency}", *overrides]
        started = time.monotonic()
        subprocess.run([sys.executable, "-m", "evoforge", "run", *job], cwd=folder, check=True, capture_output=True)
        whole, span = time.monotonic() - started, replies[-1] - replies[0] + DELAY
    busy = len(replies) * DELAY / (concurrency * span)
    return f"{len(replies):,} | {server.most_in_flight} | {busy:.0%} | {span:.0f} s | {whole:.0f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--concurrency", type=int, default=64)
    parser.add_argument("rollouts", nargs="*", type=int, default=[3000, 8000])
    args = parser.parse_args()
    print("| What evolves | Budget | Requests | Most in flight | Slots busy | First to last | Whole command |")
    print("| --- " * 7 + "|")
    for name, overrides in EVOLVING.items():
        for rollouts in args.rollouts:
            print(f"| {name} | {rollouts:,} | {measure(rollouts, args.concurrency, overrides)} |", flush=True)


if __name__ == "__main__":
    main()
