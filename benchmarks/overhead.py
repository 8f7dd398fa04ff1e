"""The engine's own CPU time for each rollout, its memory and its time to resume, as runs grow. Simulated.

    python benchmarks/overhead.py [--task NAME] [ROLLOUTS ...]

The models take almost no time. With `trials` a function scores the prompt, and its edits are tested together. With
`prompt` the demos and the harness evolve too, and the time includes writing each request, retrieving its demos from
10,000 and scoring its reply. Resume is from the start of a new process to its first call to a model.
"""

from __future__ import annotations

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import scripted

import evoforge
from evoforge.models import Reply, Usage

TASKS = ("trials", "prompt")
ROWS = 20_000
FIRST_CALL: dict[str, float] = {}


def usage(characters: int) -> Usage:
    FIRST_CALL.setdefault("time", time.time())
    return Usage(characters // 4, 1, characters * 1e-7, 0.2)


async def evaluator(prompt: str, example: dict[str, str]) -> tuple[float, dict[str, Any]]:
    return float(scripted.is_right(prompt, example["input"])), {"usage": usage(len(prompt))}


async def model(messages: list[dict[str, str]]) -> Reply:
    return Reply(scripted.answer(messages), usage(sum(len(message["content"]) for message in messages)))


async def reflector(messages: list[dict[str, str]]) -> Reply:
    return Reply(scripted.reflect(messages[0]["content"]), usage(len(messages[0]["content"])))


def run_for(task: str, rollouts: int, folder: str) -> evoforge.Run:
    models, own = {"reflect": [reflector], "task": [model] * (task == "prompt")}, {"trials": evaluator}.get(task)
    options = {"budget": {"rollouts": rollouts}, "out": folder, "resume": "auto", "verbose": False}
    return evoforge.evolve("Answer.", scripted.rows(ROWS), evaluator=own, models=models, **options)


def search(task: str, rollouts: int, folder: str) -> tuple[int, int, float, int]:
    """Rollouts, candidates, CPU seconds without the imports, and peak megabytes."""
    with tempfile.TemporaryDirectory() as scratch:
        run_for(task, 200, scratch)
    started = time.process_time()
    run = run_for(task, rollouts, folder)
    return run.spent["rollouts"], len(run.candidates), time.process_time() - started, peak_memory()


def resume(task: str, rollouts: int, folder: str) -> tuple[float, int]:
    """The time of its first call to a model, and peak megabytes."""
    run_for(task, round(1.1 * rollouts), folder)
    return FIRST_CALL["time"], peak_memory()


def peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def in_a_new_process(function: Any, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--task", choices=TASKS, action="append")
    parser.add_argument("rollouts", nargs="*", type=int, default=[10_000, 100_000])
    args = parser.parse_args()
    print("| Task | Rollouts | Candidates | CPU a rollout | Against the first | Peak memory | Resume |")
    print("| --- " * 7 + "|")
    for task in args.task or TASKS:
        first = None
        for size in args.rollouts:
            with tempfile.TemporaryDirectory() as folder:
                rollouts, candidates, cpu, memory = in_a_new_process(search, task, size, folder)
                started = time.time()
                going, more_memory = in_a_new_process(resume, task, size, folder)
            each = 1000 * cpu / rollouts
            first = first or each
            figures = f"{each:.2f} ms | {each / first:.1f}x | {max(memory, more_memory)} MB | {going - started:.1f} s"
            print(f"| {task} | {rollouts:,} | {candidates:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
