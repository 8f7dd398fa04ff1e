"""Pruning: find out whether the agent does as well with less."""

from __future__ import annotations

from evoforge.genome import Edit, Genome, apply_edits
from evoforge.genome.pieces import split_text, whole_lines
from evoforge.mutation.protocol import Brief, Operator, Proposal, Scope

_MOST_LINES = 4


class Prune(Operator):
    """Halves the demos, or drops up to a third of the lines that came with the seed.

    Lines that the search added need no operator: each stays only while the evidence is in its favour.
    """

    name = "prune"
    promise = 0.5

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self._lines = [
            Edit(name, line, ())
            for name in scope.texts
            for line in whole_lines(split_text(scope.task.seed.texts[name]))[1:]
        ]

    def applies(self, brief: Brief) -> bool:
        return self._has_demos(brief.parent) or bool(apply_edits(brief.parent, self._lines)[1])

    async def mutate(self, brief: Brief) -> Proposal:
        parent, rng = brief.parent, brief.rng
        lines = apply_edits(parent, self._lines)[1]
        if self._has_demos(parent) and (not lines or rng.random() < 0.5):
            count = parent.harness.demo_count // 2
            child = parent.with_demos(parent.demos[:count]) if parent.demos else parent.with_genes(demo_count=count)
            return Proposal(child, f"Show only {count} demos.")
        dropped = rng.sample(lines, min(_MOST_LINES, max(1, len(lines) // 3)))
        return Proposal(apply_edits(parent, dropped)[0], f"Drop {len(dropped)} of the seed's lines.")

    def _has_demos(self, genome: Genome) -> bool:
        return "demo_count" in self.scope.genes and genome.harness.demo_count > 1
