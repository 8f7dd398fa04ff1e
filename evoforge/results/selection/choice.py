"""From a priority to an elite."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from evoforge.errors import UsageError
from evoforge.results.axes import AXES
from evoforge.results.candidate import Candidate
from evoforge.results.front import front
from evoforge.results.selection.priority import Limit, Priority
from evoforge.results.summary import elite_rows, measures, standing, table

if TYPE_CHECKING:
    from evoforge.results.run import Run

_RUNNERS_UP = 3
_SHORTLIST = 256  # neighbours. A front that is no larger needs no tree, and is spared SciPy's slow import
_STAND_INS = {"cost": ("tokens", "length"), "latency": ("tokens", "length"), "tokens": ("length",)}
_NOISE = {"latency": 0.002}  # differences between values this small say nothing about the agents


@dataclass(frozen=True)
class Choice:
    """The elite that a phrase chose, and why. It has that elite's attributes, and calling it runs that elite.

    Attributes:
        notes: Where the choice could not follow the phrase.
    """

    elite: Candidate
    priority: Priority
    runners_up: Sequence[Candidate]
    notes: Sequence[str]

    @property
    def weights(self) -> dict[str, float]:
        return self.priority.weights

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "elite"), name)

    def __call__(self, input: str | Mapping[str, Any] | None = None, /, **inputs: Any) -> str:
        return self.elite(input, **inputs)

    @property
    def _caveats(self) -> list[str]:
        return [standing(self.elite.run, self.elite), *self.notes]

    def to_json(self) -> dict[str, Any]:
        return {
            **self.elite.measured(),
            "weights": self.weights,
            "read_as": str(self.priority),
            "reader": self.priority.reader,
            "limits": [{"axis": x.axis, "min" if x.at_least else "max": x.value} for x in self.priority.limits],
            "notes": self._caveats,
            "runners_up": [other.measured() for other in self.runners_up],
        }

    def __repr__(self) -> str:
        weights = ", ".join(f"{axis} {weight:.2f}" for axis, weight in self.weights.items() if weight)
        reader = "" if self.priority.reader == "rules" else f" by {self.priority.reader}"
        header, *rows = table(elite_rows(self.elite.run, [self.elite, *self.runners_up]))
        lines = [f"{'runner-up' if place else 'chosen':11}{row}" for place, row in enumerate(rows)]
        return "\n".join([f"Read{reader} as: {self.priority} ({weights})", f"{'':11}{header}", *lines, *self._caveats])


def choose(run: Run, priority: Priority) -> Choice:
    """The useful, unbeaten elite within the limits that is nearest to the target: the best value on every wish."""
    trusted = run.recommended
    pool = {c.id: c for c in [*run.elites, *filter(None, [trusted, run.seed])] if c.score is not None}
    if not pool:
        raise UsageError("This run has no elite yet. Wait until its seed is measured, or resume it.")
    scores = _scores(run, pool)
    allowed = _within(priority.limits, list(pool.values()), scores)
    notes: list[str] = []

    best = max(scores.values())
    labels = run.start["task"].get("labels")
    floor = best - abs(best - (1 / len(labels) if labels else 0)) / 2  # halfway from guessing to the best
    if not any(limit.axis == "accuracy" for limit in priority.limits):
        useful = [c for c in allowed if scores[c.id] >= floor or c is trusted]
        if not useful:
            notes.append(f"Every elite within the limits scores far below the best ({best:.3f}). Loosen them.")
        elif priority.weights["accuracy"] < 1 and len(useful) < len(allowed):
            notes.append(f"Left out as too weak: {len(allowed) - len(useful)} with an estimate below {floor:.3f}.")
        allowed = useful or [max(allowed, key=lambda c: scores[c.id])]

    known = [axis for axis in ("cost", "latency", "tokens") if all(getattr(c, axis) is not None for c in allowed)]
    weights = _on_known_axes(priority.weights, allowed, notes)
    axes = list(dict.fromkeys([*known, *weights]))
    unbeaten = front(allowed, lambda c: [-scores[c.id], *(getattr(c, axis) for axis in axes)])
    cautious = {c.id: scores[c.id] - (c.error or 0.0) for c in allowed}
    ranked = sorted(unbeaten, key=lambda c: -cautious[c.id])
    vouched = trusted is not None and trusted.id in cautious
    if weights:
        # No estimate counts for more than that of the agent which the verdict stands behind.
        top = cautious[trusted.id] if trusted and vouched else cautious[ranked[0].id]
        span = max(best - floor, top - min(cautious.values())) or 1.0
        shortfalls = [priority.weights["accuracy"] * max(0.0, top - cautious[c.id]) / span for c in ranked]
        ranked = _nearest(ranked, shortfalls, weights, priority.verbose)
    elif trusted and vouched:
        ranked = [trusted, *(c for c in ranked if c is not trusted)]
    return Choice(ranked[0], priority, ranked[1 : 1 + _RUNNERS_UP], notes)


def _scores(run: Run, pool: Mapping[str, Candidate]) -> dict[str, float]:
    """Search estimates, except that a winner which regressed stands below the seed by what the test showed."""
    scores = {id: candidate.score or 0.0 for id, candidate in pool.items()}
    if run.verdict == "rejected_regression" and run.best and run.seed and run.best.id in scores:
        scores[run.best.id] = scores[run.seed.id] + (run.status()["gain"] or {"mean": -1})["mean"]
    return scores


def _within(limits: Sequence[Limit], pool: list[Candidate], scores: Mapping[str, float]) -> list[Candidate]:
    for limit in limits:
        if limit.percent and max(scores.values()) > 1.5:
            raise UsageError("This run's scores are not shares of 1. Give the limit as in 'score at least 80'.")
        if limit.axis != "accuracy" and not (pool := [c for c in pool if getattr(c, limit.axis) is not None]):
            raise UsageError(f"This run did not measure {limit.axis}, so '{limit}' cannot be checked. Leave it out.")

    def excess(c: Candidate) -> float:
        return sum(x.excess(scores[c.id] if x.axis == "accuracy" else getattr(c, x.axis)) for x in limits)

    if allowed := [candidate for candidate in pool if not excess(candidate)]:
        return allowed
    closest = min(pool, key=excess)
    raise UsageError(
        f"No elite meets the limits ({', '.join(map(str, limits))}). "
        f"The closest is {closest.id}: {measures(closest)}. Loosen them, or search for longer."
    )


def _on_known_axes(weights: Mapping[str, float], pool: Sequence[Candidate], notes: list[str]) -> dict[str, float]:
    """The weights of all but accuracy. That of an axis which was not measured goes to the next best thing."""
    moved: dict[str, float] = {}
    for axis, stand_ins in _STAND_INS.items():
        if weights[axis]:
            values = {name: [getattr(c, name) for c in pool] for name in (axis, *stand_ins)}
            used = next((name for name, found in values.items() if None not in found and any(found)), "length")
            moved[used] = moved.get(used, 0.0) + weights[axis]
            if used != axis:
                notes.append(f"This run has no figures for {axis}, so {AXES[used].label} stood in for it.")
    return moved


def _nearest(
    pool: list[Candidate], shortfalls: list[float], weights: Mapping[str, float], verbose: bool
) -> list[Candidate]:
    """The nearest neighbours of the target. Each axis is logarithmic, and runs from 0 to its weight."""
    columns, target = [shortfalls], [0.0]
    for axis, weight in weights.items():
        values = [getattr(candidate, axis) for candidate in pool]
        least = _NOISE.get(axis) or min(filter(None, values), default=1) / 2
        logs = [math.log(max(value, least)) for value in values]
        low = min(logs)
        span = max(max(logs) - low, math.log(2))  # a few per cent must not look like the whole range
        columns.append([weight * (value - low) / span for value in logs])
        target.append(max(columns[-1]) if verbose and axis in ("tokens", "length") else 0.0)
    points = list(zip(*columns, strict=True))
    places = range(len(pool))
    if len(pool) > _SHORTLIST:
        from scipy.spatial import KDTree

        places = KDTree(points).query(target, k=_SHORTLIST)[1]
    return [pool[place] for place in sorted(places, key=lambda place: (math.dist(points[place], target), place))]
