"""Are the sealed test's intervals and verdicts honest? Simulated, because only there is the true gain known.

python honesty.py [--runs 200] [--first-seed 0]
"""

from __future__ import annotations

import argparse
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from other_worlds import OTHER
from worlds import PUBLIC, Rules

import evoforge

BUDGET = 1000  # rollouts, 300 of which go to the test


def runs(worlds: Mapping[str, Rules], first_seed: int) -> Iterator[dict[str, Any]]:
    """The status of a run in each world in turn, with its winner's true score and gain."""
    for seed, rules in zip(itertools.count(first_seed), itertools.cycle(worlds.values())):
        world = rules.world(seed)
        sets = (world.seed_candidate, world.trainset, world.valset)
        result = evoforge.optimize(*sets, adapter=world, max_metric_calls=BUDGET, seed=seed, testset=world.testset)
        true = world.true_score(result.best_candidate)
        yield {**result.run.status(), "true": true, "true_gain": true - world.true_score(world.seed_candidate)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    roomy = {name: rules for name, rules in PUBLIC.items() if rules.gain}
    won = list(itertools.islice((run for run in runs(roomy, args.first_seed) if run["gain"]), args.runs))
    covered = np.mean([run["gain"]["low"] <= run["true_gain"] <= run["gain"]["high"] for run in won])
    print(f"{len(won)} runs whose winner is not the seed: the 95% interval covers the true gain in {covered:.1%}")
    for name in ("test_score", "estimate"):
        errors = np.array([run["best"][name] - run["true"] for run in won])
        print(f"  the winner's {name} less its true score: mean {errors.mean():+.3f}, spread {errors.std():.3f}")
    flat = {name: rules for name, rules in {**PUBLIC, **OTHER}.items() if not rules.gain}
    verdicts = [run["verdict"] for run in itertools.islice(runs(flat, args.first_seed), args.runs)]
    print(f"{len(verdicts)} runs with no headroom: {verdicts.count('accepted') / len(verdicts):.1%} end accepted")


if __name__ == "__main__":
    main()
