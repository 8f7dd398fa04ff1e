"""The MAP-Elites archive (Mouret and Clune 2015, arXiv:1504.04909), on a pyribs grid."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from evoforge.genome import Genome
from evoforge.models import Usage
from evoforge.search.population import Variant
from evoforge.search.settings import ArchiveSettings

Behaviour = Mapping[str, float | None]
Cell = tuple[int, ...]

_SHORTEST_LATENCY = 0.002  # seconds; below this a measured time is the machine's noise, not the agent's behaviour
_CONTENDERS = 3  # kept for each cell, since estimates move and the elite may yet be overtaken


def import_grid() -> Any:
    """It takes seconds, and imports torch if that is installed."""
    from ribs.archives import GridArchive

    return GridArchive


def behaviour(genome: Genome, usages: Iterable[Usage]) -> Behaviour:
    """Means over the genome's rollouts. None is a behaviour that the task does not report."""
    usages = list(usages)

    def mean(values: Iterable[float | None]) -> float | None:
        known = [value for value in values if value is not None]
        return sum(known) / len(known) if known else None

    return {
        "cost": mean(usage.usd for usage in usages),
        "latency": mean(usage.seconds for usage in usages) or None,
        "tokens": mean(usage.tokens for usage in usages),
        "length": sum(map(len, genome.texts.values())),
    }


def ranges_around(seed: Behaviour, settings: ArchiveSettings) -> dict[str, tuple[float, float]]:
    """The outer edges of each axis. Unless they are given, bins double, and the seed is in the middle of a low one."""
    ranges = {}
    below = settings.bins // 3 + 0.5
    for axis in settings.axes:
        value = seed[axis]
        if axis in settings.ranges and value is not None:
            ranges[axis] = (settings.ranges[axis][0], settings.ranges[axis][1])
        elif value and (axis != "latency" or value >= _SHORTEST_LATENCY):
            ranges[axis] = (value / 2**below, value * 2 ** (settings.bins - below))
    if not ranges:
        length = max(seed["length"] or 0, 50)
        low, high = settings.ranges.get("length", (length / 2**below, length * 2 ** (settings.bins - below)))
        ranges["length"] = (low, high)
    return ranges


@dataclass(frozen=True)
class Entry:
    """A candidate in contention, with its place in the grid and its objective when the archive was last built."""

    variant: Variant
    behaviour: Behaviour
    cell: Cell
    objective: float


class Archive:
    """The best candidate of each cell. pyribs cannot lower a score, so the grid is rebuilt as estimates move.

    Attributes:
        ranges: The outer edges of each axis. There are none until the seed is measured.
        contenders: The few best candidates of each cell, best first.
        elites: The best of each cell, best first.
    """

    def __init__(self, ranges: Mapping[str, tuple[float, float]], settings: ArchiveSettings) -> None:
        self.ranges, self._settings = ranges, settings
        self.contenders: list[Entry] = []
        self.elites: list[Entry] = []

    @cached_property
    def _grid(self) -> Any:
        ranges = [(math.log(low), math.log(high)) for low, high in self.ranges.values()]
        return import_grid()(solution_dim=1, dims=[self._settings.bins] * len(ranges), ranges=ranges, epsilon=0)

    @property
    def leader(self) -> Variant:
        return self.elites[0].variant

    @property
    def coverage(self) -> float:
        return float(self._grid.stats.coverage)

    @property
    def qd_score(self) -> float:
        return float(self._grid.stats.qd_score)

    def edges(self) -> dict[str, list[float]]:
        return {axis: np.exp(edges).tolist() for axis, edges in zip(self.ranges, self._grid.boundaries, strict=True)}

    def can_place(self, behaviour: Behaviour) -> bool:
        return all(behaviour[axis] is not None for axis in self.ranges)

    def cell(self, behaviour: Behaviour) -> Cell:
        index = self._grid.index_of_single(self._measures(behaviour))
        return tuple(map(int, np.unravel_index(index, self._grid.dims)))

    def elite(self, cell: Cell) -> Variant | None:
        return next((entry.variant for entry in self.elites if entry.cell == cell), None)

    def penalty(self, behaviour: Behaviour) -> float:
        """What the objective takes off the metric."""
        if self._settings.objective == "metric":
            return 0.0
        latency, cost = behaviour["latency"] or 0.0, behaviour["cost"] or 0.0
        return self._settings.latency_penalty * latency + self._settings.cost_penalty * cost

    def empty_neighbours(self, cell: Cell) -> int:
        filled = {entry.cell for entry in self.elites}
        steps = ((*cell[:i], at + step, *cell[i + 1 :]) for i, at in enumerate(cell) for step in (-1, 1))
        return sum(near not in filled and all(0 <= at < self._settings.bins for at in near) for near in steps)

    def rebuild(
        self, entrants: Iterable[Variant], score: Callable[[Variant], float], measure: Callable[[Variant], Behaviour]
    ) -> None:
        """Fill the grid anew from the contenders and the entrants. Of equal scores, the older wins."""
        known = {entry.variant: entry for entry in self.contenders}
        entries = []
        for variant in dict.fromkeys([*known, *entrants]):
            found, old = measure(variant), known.get(variant)
            cell = old.cell if old is not None and old.behaviour == found else self.cell(found)
            entries.append(Entry(variant, found, cell, score(variant) - self.penalty(found)))
        entries.sort(key=lambda entry: -entry.objective)
        taken: defaultdict[Cell, int] = defaultdict(int)
        self.contenders, self.elites = [], []
        self._grid.clear()
        for place, entry in enumerate(entries):
            taken[entry.cell] += 1
            if taken[entry.cell] <= _CONTENDERS:
                self.contenders.append(entry)
            if taken[entry.cell] == 1:
                self._grid.add_single([place], entry.objective, self._measures(entry.behaviour))
                self.elites.append(entry)

    def _measures(self, behaviour: Behaviour) -> list[float]:
        return [math.log(min(max(behaviour[axis] or 0.0, low), high)) for axis, (low, high) in self.ranges.items()]
