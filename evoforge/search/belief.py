"""A Gaussian over the effects of features, which can take in a few more rollouts without a new fit."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping

import numpy as np

from evoforge.search.posterior import Floats, truncated

Glimpse = tuple[float, float, float]  # a rollout's interval, less its example's ease; and the variance of what is left


class Belief:
    """A feature that has no column yet is independent of the rest, with the mean and variance of its prior."""

    def __init__(
        self, columns: Mapping[str, int], mean: Floats, covariance: Floats, priors: Mapping[str, tuple[float, float]]
    ) -> None:
        self.columns, self.mean, self._covariance, self._priors = dict(columns), mean, covariance, priors

    def difference(self, first: Collection[str], second: Collection[str] = ()) -> tuple[float, float]:
        """The mean and the standard deviation of the first features' effects less the second's."""
        x, mean, variance = np.zeros(len(self.columns)), 0.0, 1e-12
        ours = set(first)
        for name in sorted(ours.symmetric_difference(second)):
            sign = 1 if name in ours else -1
            if name in self.columns:
                x[self.columns[name]] = sign
            else:
                mean, variance = mean + sign * self._priors[name][0], variance + self._priors[name][1]
        return mean + float(x @ self.mean), math.sqrt(variance + x @ self._covariance @ x)

    def take_in(self, features: Collection[str], rollouts: Iterable[Glimpse]) -> None:
        """Match moments after each rollout of one genome, as if no other had run these examples since the fit."""
        if new := [name for name in features if name not in self.columns]:
            means, variances = zip(*map(self._priors.__getitem__, new), strict=True)
            places = np.arange(len(new)) + len(self.columns)
            self.columns.update(zip(new, places.tolist(), strict=True))
            self.mean, self._covariance = np.append(self.mean, means), np.pad(self._covariance, (0, len(new)))
            self._covariance[places, places] = variances
        x = np.zeros(len(self.columns))
        x[list(map(self.columns.__getitem__, features))] = 1
        along = self._covariance @ x
        level, doubt = before, doubt_before = x @ self.mean, x @ along
        for low, high, rest in rollouts:
            spread = math.sqrt(doubt + rest)
            shift, shrink = truncated(np.asarray((low - level) / spread), np.asarray((high - level) / spread))
            level, doubt = level + doubt / spread * shift, doubt * (1 - doubt / spread**2 * shrink)
        self.mean = self.mean + along * (level - before) / doubt_before
        self._covariance -= np.outer(along, along * (doubt_before - doubt) / doubt_before**2)
