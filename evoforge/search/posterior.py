"""The regression behind every estimate, fitted by expectation propagation (Minka 2001).

    a rollout's latent quality = the sum of its genome's feature effects + the ease of its example + noise

Ease and noise together are standard normal, and the noise's share is learned. A score says only that the latent
quality lies in that score's interval of ranks, so right-or-wrong, graded and unbounded scores are one case. Each
interval is stood in for by a Gaussian *site*. Ease is integrated out, which pairs the genomes that ran an example,
and leaves a system the size of the features.
"""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from scipy.special import ndtr
from threadpoolctl import ThreadpoolController

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]

_LEAST_NOISE, _MOST_NOISE = 0.15, 0.9
_DAMPING = 0.7  # the share of the way that a site moves in one sweep
_BIG, _RARE = 0.8, 0.06  # a specialist feature has a big effect on a rare share of the examples


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


def one_thread() -> AbstractContextManager[object]:
    """On matrices this small, BLAS spends several times longer waking its threads than computing."""
    limit: AbstractContextManager[object] = _libraries().limit(limits=1, user_api="blas")
    return limit


def truncated(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The mean of a standard normal that is cut to this interval, and the share of its variance that it loses."""
    low = low.clip(-6, 5)
    high = np.maximum(high.clip(-5, 6), low + 1e-3)
    at_low, at_high = np.exp(-np.square([low, high]) / 2) / (2 * np.pi) ** 0.5 / (ndtr(high) - ndtr(low))
    shift = at_low - at_high
    return shift, (shift**2 - low * at_low + high * at_high).clip(1e-3, 0.999)


@dataclass(frozen=True)
class Observations:
    """One entry a rollout. `genome` indexes the rows of `design`, whose columns are features.

    Attributes:
        low, high: The interval in which its latent quality lies.
        weight: For each example, how much it counts.
    """

    design: Floats
    genome: Ints
    example: Ints
    low: Floats
    high: Floats
    weight: Floats

    def summed(self, values: Floats) -> Floats:
        """For each example and feature, the sum of the values of the rollouts that have both."""
        shape = (len(self.weight), len(self.design))
        return np.asarray(csr_matrix((values, (self.example, self.genome)), shape) @ self.design)


@dataclass(frozen=True)
class Sites:
    """Each rollout as a Gaussian measurement of its latent quality. A new one has no precision."""

    mean: Floats
    precision: Floats
    noise: float

    def of_rows(self, start: int, count: int) -> Sites:
        """The sites of this many rows, with new ones for the rows that have none."""
        mean, precision = self.mean[start : start + count], self.precision[start : start + count]
        return Sites(np.pad(mean, (0, count - len(mean))), np.pad(precision, (0, count - len(mean))), self.noise)


class Posterior:
    """What the sites and a Gaussian prior say about every effect.

    Attributes:
        ease, ease_variance: For each example.
    """

    def __init__(self, seen: Observations, sites: Sites, prior_mean: Floats, prior: Floats) -> None:
        self.seen, self._sites = seen, sites
        x, genome, example = seen.design, seen.genome, seen.example
        self._firmness = firmness = sites.precision / (1 + sites.noise * sites.precision)
        self.ease_variance = 1 / (np.bincount(example, firmness) + 1 / (1 - sites.noise))
        self._shared = seen.summed(firmness)
        told = np.bincount(example, firmness * sites.mean)
        counted, absorbed = firmness * seen.weight[example], self._shared.T * (self.ease_variance * seen.weight)
        # The likelihood alone, kept so that other priors can be tried.
        self._precision = (x.T * np.bincount(genome, counted)) @ x - absorbed @ self._shared
        self._pull = x.T @ np.bincount(genome, counted * sites.mean) - absorbed @ told
        self.mean, self.covariance = self._under(prior_mean, prior)
        self.ease = self.ease_variance * (told - self._shared @ self.mean)

    def under(self, prior_mean: Floats, prior: Floats) -> tuple[Floats, Floats, float]:
        """The mean, the covariance and the log evidence that another prior would give."""
        mean, covariance = self._under(prior_mean, prior)
        pull = self._pull - self._precision @ prior_mean
        volume = np.linalg.slogdet(covariance)[1] - np.linalg.slogdet(prior)[1]
        return mean, covariance, (pull @ covariance @ pull + (self._pull + pull) @ prior_mean + volume) / 2

    def draw(self, rng: np.random.Generator) -> Floats:
        """A departure from the mean."""
        return np.asarray(self._root @ rng.normal(size=len(self.mean)))

    def swept(self) -> Sites:
        """Better sites: each rollout's prediction from all the others is cut to its interval, and its site matches."""
        seen, sites, firmness = self.seen, self._sites, self._firmness
        through = self._shared * self.ease_variance[:, None]
        spread = seen.design @ self.covariance
        variance = (
            (spread * seen.design).sum(1)[seen.genome]
            - 2 * np.einsum("ij,ij->i", spread[seen.genome], through[seen.example])
            + ((through @ self.covariance * through).sum(1) + self.ease_variance)[seen.example]
        )
        without = variance / np.maximum(1 - variance * firmness, 0.01)
        mean = self._fitted() + without * firmness * (self._fitted() - sites.mean)
        variance = without + sites.noise
        shift, shrink = truncated((seen.low - mean) / variance**0.5, (seen.high - mean) / variance**0.5)
        old = sites.precision > 0
        surprise = ((shift**2 / variance)[old].sum() + 20) / ((shrink / variance)[old].sum() + 20)
        new, kept = _DAMPING * shrink / (variance * (1 - shrink)), (1 - _DAMPING) * sites.precision
        site_mean = (new * (mean + variance**0.5 * shift / shrink) + kept * sites.mean) / (new + kept)
        return Sites(site_mean, new + kept, float(np.clip(sites.noise * surprise, _LEAST_NOISE, _MOST_NOISE)))

    def specialists(self) -> Floats:
        """For each feature, the log Bayes factor that it decides a few examples outright, which looks like noise."""
        slope = self.seen.summed(self._firmness * (self._sites.mean - self._fitted()))
        curve = self._shared - self._shared**2 * self.ease_variance[:, None]
        return np.asarray(np.log1p(_RARE * np.expm1(np.minimum(_BIG * slope - _BIG**2 * curve / 2, 30))).sum(0))

    @cached_property
    def _root(self) -> Floats:
        with one_thread():
            return np.asarray(np.linalg.cholesky(self.covariance + 1e-10 * np.eye(len(self.mean))))

    def _fitted(self) -> Floats:
        return np.asarray((self.seen.design @ self.mean)[self.seen.genome] + self.ease[self.seen.example])

    def _under(self, prior_mean: Floats, prior: Floats) -> tuple[Floats, Floats]:
        covariance = np.asarray(np.linalg.solve(np.eye(len(prior)) + prior @ self._precision, prior), dtype=np.float64)
        return prior_mean + covariance @ (self._pull - self._precision @ prior_mean), covariance
