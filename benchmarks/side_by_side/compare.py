"""evoforge and its rivals on a real model, with the same rows, metric, feedback, budget and batched backend.

    python compare.py [--data FOLDER] [--methods NAME ...] [--out FILE]
    python compare.py --edits {examples,rules} [--data FOLDER]

Each finished run is a line of the results file, and is not run again. The tables are printed at the end; with --show
nothing is run first. With --edits only a text changes, by scripted lines, to see if testing them together pays.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import itertools
import json
import logging
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import tables
import with_chance
import with_dspy
import with_edits
import with_evoforge
import with_gepa
from bench import TASKS, Bench, Found, Model, Option

from evoforge.datasets.originals import cache_folder
from evoforge.results.front import front

METHODS: dict[str, Callable[[Bench], Found]] = {
    "evoforge": with_evoforge.search,
    "random search": with_chance.search,
    "KNNFewShot": with_dspy.knn,
    "MIPROv2": with_dspy.mipro,
    "GEPA": with_gepa.search,
}
EDITS: dict[str, Callable[[Bench], Found]] = {
    f"{lines.__name__} {way}": partial(lines, together=way == "together")
    for lines in (with_edits.examples, with_edits.rules)
    for way in ("together", "raced alone")
}
CHEAPER = 2  # agents that join a winner in its front


def measure(method: Callable[[Bench], Found], bench: Bench) -> dict[str, Any]:
    """Search, and only then open the test."""
    model = bench.model
    model.testing = False
    bench.answer([{"role": "user", "content": "Hello"}])  # so that no method pays for loading the weights
    bench.used, before, started = 0, model.budget.spent.tokens, time.process_time()
    found = method(bench)
    seconds = time.process_time() - started
    rollouts, tokens = found.spent or (bench.used, model.budget.spent.tokens - before)
    model.testing = True

    def tested(option: Option) -> dict[str, Any]:
        ran = bench.run(option.agent, bench.test)
        tokens = round(fmean(rollout.usage.tokens for rollout in ran), 1)
        return {"about": option.about, "tokens": tokens, "right": "".join(str(int(r.score)) for r in ran)}

    return {
        "rollouts": rollouts,
        "tokens": tokens,
        "seconds": round(seconds, 1),
        "rows": " ".join(map(str, bench.test_places)),
        "seed_agent": tested(Option("the seed", bench.of_genome(bench.task.seed))),
        "winner": tested(found.winner),
        "halfway": found.halfway and tested(found.halfway),
        "cheaper": list(map(tested, _cheaper(found))),
    }


def _cheaper(found: Found) -> list[Option]:
    """By the method's own figures: of the agents that are cheaper than its winner, those that add most to its front."""
    cheaper = [option for option in found.others if option.tokens < found.winner.tokens]
    steps = front(cheaper, lambda option: (option.tokens, -option.score))

    def area(options: tuple[Option, ...]) -> float:
        points = [(option.tokens, option.score) for option in (steps[0], *options)]
        return tables.hypervolume(points, steps[0].tokens, found.winner.tokens)

    return list(max(itertools.combinations(steps, CHEAPER), key=area)) if len(steps) > CHEAPER else steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="a folder of the published files (default: download them)")
    parser.add_argument("--out", type=Path, default=Path(__file__).with_name("results.jsonl"))
    parser.add_argument("--model", default="local/HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--show", action="store_true")
    parser.add_argument("--edits", choices=["examples", "rules"])
    parser.add_argument("--methods", nargs="+", choices=METHODS | EDITS)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--rollouts", type=int, default=600)
    parser.add_argument("--test-rows", type=int, default=200)
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    setting = {"model": args.model, "budget": args.rollouts, "test_rows": args.test_rows}
    model, compared = None, [name for name in EDITS if name.startswith(args.edits)] if args.edits else list(METHODS)
    for seed, task, method in itertools.product(args.seeds, args.tasks, args.methods or compared):
        which = {"task": task, "seed": seed, "method": method, **setting}
        if not args.show and not tables.read(args.out, which):
            cache_folder().mkdir(parents=True, exist_ok=True)
            model = model or Model(args.model, cache_folder() / "side-by-side-test-replies.jsonl")
            bench = Bench(task, seed, model, args.rollouts, args.test_rows, args.data)
            with contextlib.redirect_stdout(io.StringIO()):  # DSPy prints for every row
                result = which | measure((METHODS | EDITS)[method], bench)
            with args.out.open("a") as file:
                file.write(json.dumps(result) + "\n")
            score = tables.score(result["winner"])
            print(f"{task}, seed {seed}, {method}: {score:.3f} with {result['winner']['about']}", flush=True)
    print(tables.render(tables.read(args.out, setting), compared))


if __name__ == "__main__":
    main()
