"""The recorded train failures that mutators are shown."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable
from random import Random

from evoforge.search.population import Variant
from evoforge.tasks.protocol import Rollout, Task

_KEPT = 200  # recent results for each setup


class Evidence:
    """The latest result of each train example, shared by the variants with one setup and as many demos."""

    def __init__(self, perfect_score: float, task: Task) -> None:
        self._perfect, self._task = perfect_score, task
        self._highest = -float("inf")
        self._latest: defaultdict[str, dict[str, Rollout]] = defaultdict(dict)
        self._shown = Counter[str]()

    def add(self, variant: Variant, rollout: Rollout) -> None:
        self._highest = max(self._highest, rollout.score)
        latest = self._of(variant)
        latest.pop(rollout.example.id, None)
        latest[rollout.example.id] = rollout
        if len(latest) > _KEPT:
            del latest[next(iter(latest))]

    def failed(self, rollout: Rollout) -> bool:
        """Once a score has passed the perfect score, the scale is another, and any rollout could be better."""
        return rollout.score < self._perfect or self._highest > self._perfect

    def failures(self, parent: Variant, count: int, ease: Callable[[str], float], rng: Random) -> list[Rollout]:
        """Failures that have been shown least: first one of each of the commonest causes, the hardest first."""
        found = [r for r in self._of(parent).values() if self.failed(r) and self._task.explains(r)]
        found = [r for r in found if r.example.id not in parent.genome.demos]
        found.sort(key=lambda r: (self._shown[r.example.id], ease(r.example.id) + 0.3 * rng.random()))
        sizes, taken = Counter(r.cause for r in found), Counter[str]()
        ranks: list[tuple[int, int, int, int]] = []
        for rollout in found:
            ranks.append((self._shown[rollout.example.id], taken[rollout.cause], -sizes[rollout.cause], len(ranks)))
            taken[rollout.cause] += 1
        return [found[rank[-1]] for rank in sorted(ranks)[:count]]

    def unshown(self, parent: Variant) -> int:
        """How many of its failures no mutator has seen."""
        return sum(id not in self._shown and self.failed(rollout) for id, rollout in self._of(parent).items())

    def passes(self, parent: Variant, count: int) -> list[Rollout]:
        """Recent rollouts with the best scores."""
        return sorted(self._of(parent).values(), key=lambda rollout: rollout.score)[-count:]

    def mark_shown(self, ids: list[str]) -> None:
        self._shown.update(ids)

    def _of(self, variant: Variant) -> dict[str, Rollout]:
        return self._latest[variant.id if self._task.exact else f"{variant.setup} {variant.genome.harness.demo_count}"]
