"""The recent rollouts that the estimates are fitted to."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from evoforge.search.population import Variant
from evoforge.search.posterior import Ints, Observations
from evoforge.search.scale import Scale


class Row(NamedTuple):
    """One rollout. `serial` is the number of the search's rollouts that came before it."""

    variant: Variant
    example: str
    score: float
    weight: float
    serial: int


class Window:
    """Rows may be appended. Each genome, example and feature keeps the place that it got when it first came.

    Attributes:
        columns, examples: The places of the features and of the examples in the last `observations`.
    """

    def __init__(self, features: Callable[[Variant], Sequence[str]], rows: Sequence[Row] = ()) -> None:
        self.rows = list(rows)
        self.columns: dict[str, int] = {}
        self.examples: dict[str, int] = {}
        self._features = features
        self._genomes: dict[Variant, int] = {}
        self._had: list[Ints] = []  # for each genome, its columns
        self._table = np.zeros((0, 4))  # for each row: its genome, example, score and weight

    @property
    def unfitted(self) -> list[Row]:
        """The rows that came after the last `observations`."""
        return self.rows[len(self._table) :]

    def observations(self, lowest: float, highest: float) -> tuple[Observations, Scale]:
        """The rows as arrays, and the scale of their scores. The two ends stand in while all scores are the same."""
        self._table = np.append(self._table, [self._placed(row) for row in self.unfitted], axis=0)
        (genome, example), (scores, weights) = self._table.T[:2].astype(np.intp), self._table.T[2:]
        design = np.zeros((len(self._had), len(self.columns)))
        for line, columns in zip(design, self._had, strict=True):
            line[columns] = 1
        weight = np.bincount(example, weights) / np.bincount(example)
        scale = Scale(scores if np.ptp(scores) else np.append(scores, [lowest, highest]))
        return Observations(design, genome, example, *scale.intervals(scores), weight / weight.mean()), scale

    def _placed(self, row: Row) -> tuple[int, int, float, float]:
        if row.variant not in self._genomes:
            self._genomes[row.variant], columns = len(self._had), self.columns
            self._had.append(np.array([columns.setdefault(name, len(columns)) for name in self._features(row.variant)]))
        example = self.examples.setdefault(row.example, len(self.examples))
        return self._genomes[row.variant], example, row.score, row.weight
