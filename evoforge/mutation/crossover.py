"""Crossover: give the parent some of what another elite has."""

from __future__ import annotations

from dataclasses import replace

from evoforge.genome import apply_edits, edits_between
from evoforge.mutation.protocol import DEMO_GENES, Brief, Operator, Proposal, Scope


class Crossover(Operator):
    """Takes each of the mate's own lines, its demos as a whole, and each gene and tool switch, with even odds."""

    name = "crossover"
    promise = 0.5

    def __init__(self, scope: Scope) -> None:
        self.scope = scope

    def applies(self, brief: Brief) -> bool:
        return brief.mate is not None

    async def mutate(self, brief: Brief) -> Proposal:
        parent, mate, rng = brief.parent, brief.mate, brief.rng
        assert mate is not None
        offered = [edit for edit in edits_between(parent, mate) if edit.added]
        child, _ = apply_edits(parent, [edit for edit in offered if rng.random() < 0.5])
        genes = [gene for gene in self.scope.genes if gene not in DEMO_GENES and rng.random() < 0.5]
        if rng.random() < 0.5:
            child = child.with_demos(mate.demos)
            genes += DEMO_GENES
        child = child.with_genes(**{gene: getattr(mate.harness, gene) for gene in genes})
        switched = {name for name in sorted({*parent.tools_off} ^ {*mate.tools_off}) if rng.random() < 0.5}
        child = replace(child, tools_off=tuple(switched ^ {*parent.tools_off}))
        return Proposal(self.scope.task.normalise(child), f"Combine with {mate.id}.", mate=mate)
