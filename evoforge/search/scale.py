"""Between scores, on whatever scale the task has, and the latent quality that the estimates work with."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr, ndtri

from evoforge.search.posterior import Floats

_MOST_STEPS = 48
_QUANTILES = ndtri((np.arange(15) + 0.5) / 15)


class Scale:
    """The scores seen so far, in order. A score's ranks, as normal quantiles, are its interval of latent quality."""

    def __init__(self, scores: Floats) -> None:
        self._sorted = np.sort(scores)
        self.span = float(self._sorted[-1] - self._sorted[0])
        # As a staircase: how far the score rises, and the latent quality at which it does. Many steps are pooled.
        ranks = np.flatnonzero(np.diff(self._sorted)) + 1
        rises = self._sorted[ranks] - self._sorted[ranks - 1]
        pool = np.arange(len(ranks)) * _MOST_STEPS // max(len(ranks), _MOST_STEPS)
        self._rises = np.bincount(pool, rises)
        self._steps = np.bincount(pool, rises * ndtri(ranks / len(scores))) / self._rises

    def intervals(self, scores: Floats) -> tuple[Floats, Floats]:
        below, up_to = self._sorted.searchsorted(scores, "left"), self._sorted.searchsorted(scores, "right")
        return ndtri(below / len(self._sorted)), ndtri(up_to / len(self._sorted))

    def mean_score(self, level: float) -> float:
        """Over all examples, seen or not, for a genome whose effects add up to this level."""
        return float(self._sorted[0] + self._rises @ ndtr(level - self._steps))

    def mean_scores(self, levels: Floats) -> Floats:
        return np.asarray(self._sorted[0] + ndtr(levels[:, None] - self._steps) @ self._rises)

    def possible_scores(self, mean: Floats, variance: Floats) -> Floats:
        """For each normal belief about a rollout's latent quality, evenly spaced quantiles of its score."""
        ranks = ndtr(mean[:, None] + variance[:, None] ** 0.5 * _QUANTILES) * (len(self._sorted) - 1)
        return np.asarray(self._sorted[ranks.round().astype(int)])
