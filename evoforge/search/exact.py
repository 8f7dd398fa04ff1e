"""Estimates for a task whose examples are the whole goal, such as a test suite: there is nothing to infer."""

from __future__ import annotations

from statistics import fmean

from evoforge.search.estimates import Estimates
from evoforge.search.population import Population, Variant
from evoforge.tasks.protocol import Rollout


class ExactScores(Estimates):
    """A genome's score is the weighted mean of its rollouts, and no edit has an effect of its own."""

    def __init__(self, population: Population) -> None:
        super().__init__(population)
        self._rollouts: dict[Variant, list[Rollout]] = {}

    def observe(self, variant: Variant, rollout: Rollout) -> None:
        self._rollouts.setdefault(variant, []).append(rollout)
        self.lowest, self.highest = min(self.lowest, rollout.score), max(self.highest, rollout.score)

    def score(self, variant: Variant) -> float:
        found = self._rollouts.get(variant)
        return fmean([r.score for r in found], [r.example.weight for r in found]) if found else self.lowest

    def error(self, variant: Variant) -> float:
        return 0.0

    def gap(self, first: Variant, second: Variant) -> tuple[float, float]:
        return self.score(first) - self.score(second), 0.0

    def confidence(self, first: Variant, second: Variant, margin: float = 0.0) -> float:
        return self.chance(first, second, margin)
