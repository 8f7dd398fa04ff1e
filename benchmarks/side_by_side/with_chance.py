"""Random search over the genes that evoforge may change on this task, with a play-off at the end.

It never draws `strategy=reason`. With votes and retries, a small model then rambles for minutes on one row.
"""

from __future__ import annotations

import random
from statistics import fmean

from bench import Bench, Found, Option
from with_evoforge import describe

from evoforge.genome import Genome
from evoforge.tasks.protocol import Rollout

FIRST_ROWS = 4  # a genome that gets none of them right is dropped
ROWS, FINALISTS, PLAY_OFF = 24, 3, 0.2  # rows for each genome; then the best few share this much of the budget


def search(bench: Bench) -> Found:
    rng, val = random.Random(f"{bench.seed} {bench.prompt}"), bench.splits.val
    tried: dict[str, tuple[Genome, list[Rollout]]] = {}

    def ranked() -> list[tuple[Genome, list[Rollout]]]:
        return sorted(tried.values(), key=lambda entry: (-option(*entry).score, option(*entry).tokens))

    def option(genome: Genome, rollouts: list[Rollout]) -> Option:
        score, tokens = fmean(r.score for r in rollouts), fmean(r.usage.tokens or 0 for r in rollouts)
        return Option(describe(genome, bench), bench.of_genome(genome), score, tokens)

    while bench.used + ROWS <= (1 - PLAY_OFF) * bench.rollouts:
        if (genome := _draw(bench, rng)).id not in tried:
            rollouts = bench.run(bench.of_genome(genome), val[:FIRST_ROWS])
            if any(rollout.score for rollout in rollouts):
                tried[genome.id] = genome, rollouts + bench.run(bench.of_genome(genome), val[FIRST_ROWS:ROWS])
    finalists, more = ranked()[:FINALISTS], (bench.rollouts - bench.used) // FINALISTS
    for genome, rollouts in finalists:
        rollouts += bench.run(bench.of_genome(genome), val[ROWS : ROWS + more])
    winner = next(entry for entry in ranked() if entry in finalists)
    return Found(option(*winner), [option(*entry) for entry in tried.values()])


def _draw(bench: Bench, rng: random.Random) -> Genome:
    genes = {gene: rng.choice(values) for gene, values in bench.task.genes.items() if gene != "strategy"}
    genome = bench.task.seed.with_genes(**genes)
    if genes["demo_selection"] == "fixed":
        genome = genome.with_demos(tuple(row.id for row in rng.sample(bench.splits.train, genes["demo_count"])))
    return bench.task.normalise(genome)
