"""Harness changes: the model, the strategy, sampling, the output limit, votes and retries."""

from __future__ import annotations

from typing import Any

from evoforge.mutation.protocol import DEMO_GENES, Brief, Operator, Proposal, Scope


class ChangeHarness(Operator):
    """Changes one gene, and with the parent's mutation rate another, and so on. A number moves to a near value."""

    name = "harness"
    promise = 2.0

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.genes = [gene for gene in scope.genes if gene not in DEMO_GENES]
        # These change an agent most, so each value is tried before anything is drawn.
        self._untried = [{gene: value} for gene in ("model", "strategy") for value in scope.genes.get(gene, ())]

    async def mutate(self, brief: Brief) -> Proposal:
        # A task undoes a change that cannot act, such as top-p at temperature 0. Then another is drawn.
        for _ in range(10 + len(self._untried)):
            changes = self._untried.pop(0) if self._untried else self._draw(brief)
            child = self.scope.task.normalise(brief.parent.with_genes(**changes))
            if child != brief.parent:
                break
        return Proposal(child, "Set " + ", ".join(f"{gene} to {value}" for gene, value in changes.items()) + ".")

    def _draw(self, brief: Brief) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        while not changes or brief.rng.random() < brief.rate:
            [gene] = brief.rng.choices(self.genes, [3 if gene == "model" else 1 for gene in self.genes])
            now = getattr(brief.parent.harness, gene)
            values = [value for value in self.scope.genes[gene] if value != now]
            if isinstance(now, int | float):
                values = sorted(values, key=lambda value: abs(value - now))[:3]
            changes[gene] = brief.rng.choice(values)
        return changes
