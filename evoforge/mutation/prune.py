"""Pruning: find out whether the agent does as well with less."""

from __future__ import annotations

from evoforge.genome import Edit, Genome, apply_edits
from evoforge.genome.pieces import split_text, whole_lines
from evoforge.mutation.protocol import Brief, Operator, Proposal, Scope

_MOST_LINES = 4


class Prune(Operator):
    """Halves the demos, or drops up to a third of the lines that came with the seed or with a rewrite.

    A line that was added alone needs no operator: it stays only while the evidence is in its favour.
    """

    name = "prune"
    promise = 0.5

    def __init__(self, scope: Scope) -> None:
        self.scope = scope

    def applies(self, brief: Brief) -> bool:
        return self._has_demos(brief.parent) or bool(self._lines(brief))

    async def mutate(self, brief: Brief) -> Proposal:
        parent, rng, lines = brief.parent, brief.rng, self._lines(brief)
        if self._has_demos(parent) and (not lines or rng.random() < 0.5):
            count = parent.harness.demo_count // 2
            child = parent.with_demos(parent.demos[:count]) if parent.demos else parent.with_genes(demo_count=count)
            return Proposal(child, f"Show only {count} demos.")
        dropped = rng.sample(lines, min(_MOST_LINES, max(1, len(lines) // 3)))
        return Proposal(apply_edits(parent, dropped)[0], f"Drop {len(dropped)} lines.")

    def _lines(self, brief: Brief) -> list[Edit]:
        """The ways to drop one line. A text's first line says what it is for, and stays."""
        texts = {name: whole_lines(split_text(brief.parent.texts[name]))[1:] for name in self.scope.texts}
        return [Edit(name, line, ()) for name, lines in texts.items() for line in lines if brief.loose.isdisjoint(line)]

    def _has_demos(self, genome: Genome) -> bool:
        return "demo_count" in self.scope.genes and genome.harness.demo_count > 1
