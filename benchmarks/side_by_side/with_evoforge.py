"""evoforge with its default settings. It is given no test rows, so all of its rollouts go to the search."""

from __future__ import annotations

from typing import Any

from bench import Bench, Found, Option

import evoforge
from evoforge.genome import Genome


def search(bench: Bench, reflect: Any = None, **settings: Any) -> Found:
    run = evoforge.evolve(
        bench.prompt,
        bench.splits,
        models=bench.model.settings | ({"reflect": [reflect]} if reflect else {}),
        budget={"rollouts": bench.rollouts},
        search=settings,
        seed=bench.seed,
        verbose=False,
    )

    def option(id: str) -> Option:
        found = run.candidates[id]
        return Option(describe(found.genome, bench), bench.of_genome(found.genome), found.score, found.tokens)

    early = [event for event in run.events("archive") if event["spent"]["rollouts"] <= bench.rollouts / 2]
    others = [option(elite.id) for elite in run.elites]
    calls = (call for call in run.events("call") if call["model"] in bench.model.task)
    spent = run.spent["rollouts"], sum(call["input_tokens"] + call["output_tokens"] for call in calls)
    return Found(option(run.best.id), others, option(early[-1]["elites"][0]), spent)


def describe(genome: Genome, bench: Bench) -> str:
    seed, genes = bench.task.seed, genome.harness.to_json()
    count, way = genes.pop("demo_count", 0), genes.pop("demo_selection", "fixed")
    parts = [f"{count} {way} demos"] * bool(count)
    parts += [f"{gene}={value}" for gene, value in genes.items() if value != getattr(seed.harness, gene)]
    return ", ".join(parts + ["a new prompt"] * (genome.texts != seed.texts)) or "the seed"
