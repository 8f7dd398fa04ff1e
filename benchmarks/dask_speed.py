"""Rollouts a second with one Dask worker and with two, on a metric that keeps a core busy.

    python benchmarks/dask_speed.py [--rollouts 150] [--metric-seconds 0.2] [--repeats 2]

The model is scripted and instant. The metric computes for a fixed amount of processor time, so a busy machine slows it.
As a ceiling, the same metric is timed in a plain pool of one and of two processes.
"""

import argparse
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import toy


def busy(output, expected, seconds=0.2):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        sum(range(5000))
    return output == expected


def on_dask(metric, workers, rollouts):
    """The rollouts a second of the whole call, and of the search without starting and stopping the cluster."""
    started = time.monotonic()
    run = toy.evolve(
        metric=metric, executor="dask", dask={"workers": workers}, budget={"rollouts": rollouts}, concurrency=None
    )
    whole, search = time.monotonic() - started, run.last("end")["time"] - run.last("plan")["time"]
    return run.spent["rollouts"] / whole, run.spent["rollouts"] / search


def in_pool(metric, workers, calls=30):
    with ProcessPoolExecutor(workers) as pool:
        started = time.monotonic()
        list(pool.map(metric, "a" * calls, "a" * calls))
        return calls / (time.monotonic() - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rollouts", type=int, default=150)
    parser.add_argument("--metric-seconds", type=float, default=0.2)
    parser.add_argument("--repeats", type=int, default=2)
    args = parser.parse_args()
    metric = partial(busy, seconds=args.metric_seconds)
    on_dask("exact", 1, 60)  # imports
    for _ in range(args.repeats):
        print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
        found = [(*on_dask(metric, workers, args.rollouts), in_pool(metric, workers)) for workers in (1, 2)]
        for name, one, two in zip(("whole call", "search", "plain pool"), *found, strict=True):
            print(f"  {name:10}  one worker {one:.2f}/s, two {two:.2f}/s: {two / one:.2f}x", flush=True)


if __name__ == "__main__":
    main()
