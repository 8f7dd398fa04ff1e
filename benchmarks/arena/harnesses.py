"""How well are demos and harness genes chosen? Simulated: each world says what every gene is truly worth.

    python harnesses.py [--seeds 32] [--rollouts 600] [--raced-rollouts 850]

The shortfall is the true score of the world's best harness less that of the search's choice. No text changes.
Each world is searched with trials, and with every child raced alone.
"""

from __future__ import annotations

import argparse
import itertools
import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist, fmean, geometric_mean, stdev

import evoforge
from evoforge.data import Example, Splits
from evoforge.genome import Genome, Harness
from evoforge.models import Usage
from evoforge.tasks.protocol import Rollout, Task

GENES = {
    "strategy": ("direct", "reason"),
    "temperature": (0.0, 0.3, 0.7, 1.0),
    "top_p": (0.8, 0.95, 1.0),
    "votes": (1, 2, 3),
    "max_tokens": (8, 16),
    "retries": (0, 1, 2),
    "demo_count": (0, 1, 2, 4, 8, 16, 32),
    "demo_selection": ("fixed", "nearest", "diverse", "likely"),
}
ROWS = [Example(str(row), {"input": str(row)}) for row in range(1200)]


@dataclass(frozen=True)
class Rules:
    """Effects are on the probit scale. Each seed moves every one of them at random, by about `unrest`.

    Attributes:
        counts: The effect of 1, 2, 4, 8, 16 and 32 demos.
        ways: What each way of selecting them adds.
        sampling: The effect of one reply at temperature 1. Votes shrink it, and add their own.
        invalid: The share of replies that have the wrong form, until they are sent back.
    """

    seed: float
    counts: tuple[float, ...] = (0, 0, 0, 0, 0, 0)
    ways: Mapping[str, float] = field(default_factory=dict)
    reason: float = 0.0
    sampling: float = -0.1
    votes: float = 0.0
    invalid: float = 0.0
    unrest: float = 0.06


WORLDS = {
    "copies its demos": Rules(
        -1.4, (1.3, 2.45, 2.75, 2.9, 2.95, 2.95), {"nearest": -0.25, "diverse": -0.9, "fixed": -1.4}, -1, -0.3
    ),
    "needs varied demos": Rules(0, (0.1, 0.3, 0.5, 0.7, 0.75, 0.75), {"likely": -0.3, "nearest": -0.15, "fixed": -0.2}),
    "tires of many demos": Rules(0, (0.4, 0.6, 0.6, 0.4, 0.1, -0.3), {"likely": -0.15, "fixed": -0.2}),
    "must reason and vote": Rules(0, (0, 0.05, 0.05, 0.1, 0.1, 0.1), reason=0.6, votes=0.15),
    "breaks the format": Rules(0.4, (0.2, 0.3, 0.35, 0.4, 0.4, 0.4), {"fixed": -0.15}, -0.1, invalid=0.2),
    "better when sampled": Rules(0, (0.1, 0.2, 0.25, 0.3, 0.3, 0.3), sampling=0.35),
    "anything may matter": Rules(0.3, sampling=0, unrest=0.2),
    "nothing matters": Rules(0.8, sampling=0, unrest=0),
}


class World(Task):
    """An answer is right if the harness's effects, the row's ease and some noise add up to more than 0."""

    seed, genes = Genome({}, harness=Harness(max_tokens=16)), GENES

    def __init__(self, rules: Rules, seed: int) -> None:
        self._rules, self._seed = rules, seed

    def normalise(self, genome: Genome) -> Genome:
        genes = genome.harness
        temperature = genes.temperature or 0.7 * (genes.votes > 1)
        return genome.with_genes(
            temperature=temperature,
            top_p=genes.top_p if temperature else 1.0,
            max_tokens=256 if genes.strategy == "reason" else min(genes.max_tokens, 16),
        )

    async def run(self, genome: Genome, example: Example) -> Rollout:
        genes = genome.harness
        demos = genes.demo_selection, genes.demo_count, genome.demos
        sampled = 0.1 * genes.temperature / genes.votes
        noise = {
            (): 0.65 - sampled,
            (genes.demo_selection, bool(genes.demo_count)): 0.15,
            (*demos, genes.strategy): 0.2,
            (genome.id,): sampled,
        }
        luck = sum(share**0.5 * self._normal(example.id, *cause) for cause, share in noise.items())
        calls = 1
        while (invalid := NormalDist().cdf(self._normal(example.id, calls)) < self._rules.invalid) and (
            calls <= genes.retries
        ):
            calls += 1
        read, written = calls * self.tokens(genes), calls * genes.votes * (80 if genes.strategy == "reason" else 4)
        usage = Usage(read, written, 1e-7 * (read + written))
        return Rollout(example, float(self._level(genes) + luck > 0 and not invalid), usage=usage)

    @staticmethod
    def tokens(genes: Harness) -> int:
        return (100 + 23 * genes.demo_count) * genes.votes

    def true_score(self, genes: Harness) -> float:
        return NormalDist().cdf(self._level(genes)) * (1 - self._rules.invalid ** (1 + genes.retries))

    def best(self) -> float:
        """The true score of the best harness. The two genes that no world reads are left out."""
        read = {gene: values for gene, values in GENES.items() if gene not in ("top_p", "max_tokens")}
        every = (Harness(**dict(zip(read, values, strict=True))) for values in itertools.product(*read.values()))
        return max(self.true_score(genes) for genes in every if genes.temperature or genes.votes == 1)

    def _level(self, genes: Harness) -> float:
        rules, count, way = self._rules, genes.demo_count, genes.demo_selection
        level = rules.seed + rules.sampling * genes.temperature / genes.votes**2 + rules.votes * math.log2(genes.votes)
        moved = self._normal("sampling") * genes.temperature / 2 + self._normal("votes") * math.log2(genes.votes) / 3
        if genes.strategy == "reason":
            level, moved = level + rules.reason, moved + self._normal("reason")
        if count:
            level += rules.counts[count.bit_length() - 1] + rules.ways.get(way, 0)
            moved += self._normal(way) + (self._normal(count) + self._normal(way, count)) / 2
        return level + rules.unrest * moved

    def _normal(self, *cause: object) -> float:
        return random.Random(repr((self._seed, *cause))).gauss()


def measure(rules: Rules, seed: int, rollouts: int, *, together: bool) -> tuple[float, float, float]:
    """The shortfall, the tokens of the winner's answer, and the tokens of the search."""
    world = World(rules, seed)
    options = {"budget": {"rollouts": rollouts}, "search": {"together": together}, "concurrency": 16, "seed": seed}
    run = evoforge.evolve(data=Splits(ROWS[:900], ROWS[900:]), task=world, verbose=False, **options)
    tokens = sum(event["input_tokens"] + event["output_tokens"] for event in run.events("rollout"))
    return world.best() - world.true_score(run.best.genome.harness), run.best.tokens, tokens


def summary(runs: Sequence[tuple[float, float, float]]) -> str:
    shortfalls, answer, search = zip(*runs, strict=True)
    shortfall = f"{100 * fmean(shortfalls):.1f} ± {100 * stdev(shortfalls) / len(runs) ** 0.5:.1f}"
    return f"{shortfall} | {geometric_mean(answer):.0f} | {fmean(search) / 1000:.0f}k"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=32)
    parser.add_argument("--rollouts", type=int, default=600)
    parser.add_argument("--raced-rollouts", type=int, default=850, help="more, for about as many tokens")
    args = parser.parse_args()
    tokens = "Tokens an answer | Search tokens"
    print(f"| World | Shortfall in trials | {tokens} | Raced alone | {tokens} |\n|" + " --- |" * 7)
    trials, raced = [], []
    for name, rules in WORLDS.items():
        trials += [measure(rules, seed, args.rollouts, together=True) for seed in range(args.seeds)]
        raced += [measure(rules, seed, args.raced_rollouts, together=False) for seed in range(args.seeds)]
        print(f"| {name} | {summary(trials[-args.seeds :])} | {summary(raced[-args.seeds :])} |", flush=True)
    print(f"| all | {summary(trials)} | {summary(raced)} |")


if __name__ == "__main__":
    main()
