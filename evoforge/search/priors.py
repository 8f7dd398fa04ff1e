"""What a genome is known by, and what is believed of each such feature before its own rollouts.

Effects are in units of the spread of examples: near a score of one half, 0.1 is worth four points.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
from scipy.special import expit

from evoforge.genome import Harness
from evoforge.search.population import Idea, Variant
from evoforge.search.posterior import Floats, Posterior

Prior = tuple[float, float]  # a mean and a spread

LEVEL = "level"  # the feature that every genome has
EDIT_SPREAD = 0.08

_DRIFT = 0.02  # the spread of what all additions have in common, which is often harm; and again all replacements
_LEAP, _LEAP_SHARE = 12.0, 0.002  # a few edits matter many times more than the rest, such as one that fixes a format

# The effects of a harness. The means say only what to try first: rollouts soon outweigh them.
_SETUP, _GENE = (0.0, 0.25), (0.0, 0.2)
_GENES = {"model": (0.0, 0.6), "strategy": (0.0, 0.6), "top_p": (0.0, 0.05)}
_TURNED_UP = {"temperature": (-0.05, 0.15), "votes": (0.05, 0.15), "retries": (0.0, 0.15)}  # to any value
_HOW_FAR = (0.0, 0.07)
_DEMOS, _WAY, _LIKELY = (0.0, 1.0), (0.0, 0.22), (0.1, 0.22)
_DOUBLINGS = {2: (0.15, 0.3), 4: (0.1, 0.2), 8: (0.05, 0.15), 16: (0.0, 0.15), 32: (0.0, 0.15)}  # of the demos
_QUIRK = (0.0, 0.04)  # of one model with one count and one way


def features(variant: Variant) -> dict[str, Prior]:
    """Each feature with the prior of its effect. Genomes that share a feature share its evidence."""
    found = {LEVEL: (0.0, 1.0), f"setup {variant.setup}": _SETUP, **_harness_features(variant.genome.harness)}
    return found | dict.fromkeys(sorted(variant.edits), (0.0, EDIT_SPREAD))


@cache
def _harness_features(harness: Harness) -> dict[str, Prior]:
    found: dict[str, Prior] = {}
    count, way = harness.demo_count, harness.demo_selection
    for gene, value in harness.to_json().items():
        if gene in _TURNED_UP:
            found |= {gene: _TURNED_UP[gene], f"{gene}={value}": _HOW_FAR}
        elif gene == "demo_selection":
            found[f"{gene}={way}"] = _LIKELY if way == "likely" else _WAY
        elif gene != "demo_count":
            found[f"{gene}={value}"] = _GENES.get(gene, _GENE)
    if count:
        kind = "fixed" if way == "fixed" else "retrieved"
        found |= {f"{kind} demos": _DEMOS, f"{count} {way} demos for {harness.model}": _QUIRK}
        found |= {f"{kind} demos>={least}": prior for least, prior in _DOUBLINGS.items() if count >= least}
    return found


class Priors:
    """The mean and variance of every feature. Those of edits are adapted to what the run shows."""

    def __init__(self, edits: Mapping[str, Idea]) -> None:
        self.of: dict[str, tuple[float, float]] = {}
        self._edits = edits
        self._settled: set[str] = set()
        self._leaps: dict[str, float] = {}

    def over(self, names: Sequence[str], scale: float = 1.0, setups: float = 1.0) -> tuple[Floats, Floats]:
        """The joint prior. `scale` multiplies the spread of an ordinary edit, and `setups` that of a gene or a setup.

        One that is shrunk loses its mean too, so that no agent beats the seed on belief alone.
        """
        edits = self._open(names)
        mean, variance = np.array([self.of[name] for name in names]).T
        leap = np.array([self._leaps.get(name, 0.0) for name in names])
        growth, replaces = np.zeros((2, len(names)))
        for i in np.flatnonzero(edits).tolist():
            growth[i], replaces[i] = self._edits[names[i]].shape
        variance = variance * np.where(edits, scale**2 * np.maximum(1, abs(growth)) + leap, 1)
        kinds = np.array([np.sign(growth), replaces])
        shrunk = np.array(
            [1.0 if name == LEVEL or name in self._edits or name in self._settled else setups for name in names]
        )
        return np.where(shrunk < 1, 0, mean), np.diag(variance * shrunk**2) + _DRIFT**2 * kinds.T @ kinds

    def adapt(self, names: Sequence[str], posterior: Posterior) -> None:
        """Give room to each edit as far as its own rollouts say that it is a leap."""
        prior_mean, prior = self.over(names)
        variance, prior_variance = np.diag(posterior.covariance), np.diag(prior)
        noise = 1 / np.maximum(1 / variance - 1 / prior_variance, 1e-9)
        alone = noise * (posterior.mean / variance - prior_mean / prior_variance)  # by its rollouts alone
        small, big = noise + EDIT_SPREAD**2, noise + (_LEAP * EDIT_SPREAD) ** 2
        chance = expit(math.log(_LEAP_SHARE) + (np.log(small / big) + alone**2 * (1 / small - 1 / big)) / 2)
        self._leaps.update(zip(names, (_LEAP**2 - 1) * np.maximum(0, 2 * chance - 1), strict=True))

    def absorb(self, effects: Mapping[str, Sequence[float]]) -> None:
        """Let these means and variances stand in for rollouts that are dropped. The level is found anew."""
        settled = {name: (mean, variance) for name, (mean, variance) in effects.items() if name != LEVEL}
        self.of.update(settled)
        self._settled.update(settled)

    def _open(self, names: Sequence[str]) -> Floats:
        return np.array([name in self._edits and name not in self._settled for name in names], dtype=float)
