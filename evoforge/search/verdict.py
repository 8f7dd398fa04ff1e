"""Intervals on the sealed test, and the verdict that follows from them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit


class Interval(NamedTuple):
    """A weighted mean with its 95% interval."""

    mean: float
    low: float
    high: float


def gain_interval(differences: Sequence[float], weights: Sequence[float], span: float) -> Interval:
    """The interval of paired differences between scores that range over `span`.

    One imagined win and one imagined loss are added, so that it holds when two genomes seldom disagree.
    For right-or-wrong scores this is Bonett and Price's adjusted Wald interval, with a t quantile.
    """
    return _interval(differences, weights, [-span, span], -span, span)


def score_interval(scores: Sequence[float], weights: Sequence[float], lowest: float, highest: float) -> Interval:
    """The interval of one genome's score, with two imagined results at each end, after Agresti and Coull."""
    return _interval(scores, weights, [lowest, highest] * 2, lowest, highest)


def verdict_for(test_gain: Interval, val_gain: float) -> str:
    if test_gain.low > 0:
        return "accepted"
    if test_gain.high < 0:
        return "rejected_regression"
    return "rejected_overfitting" if test_gain.high < val_gain else "inconclusive"


def detectable_gain(rows: int) -> float:
    """The gain that this many paired rows detect four times in five, if the two agents disagree on a quarter."""
    return min(1.0, 2.8 * math.sqrt(0.25 / rows))


def _interval(
    values: Sequence[float], weights: Sequence[float], imagined: list[float], lowest: float, highest: float
) -> Interval:
    mean = float(np.average(values, weights=weights))
    real = np.asarray(weights, dtype=float)
    share = np.append(real * real.sum() / (real @ real), np.ones(len(imagined)))  # sums to the effective size
    padded, size = np.append(values, imagined), share.sum()
    centre = float(share @ padded / size)
    half = float(stdtrit(size - 1, 0.975)) * math.sqrt(share @ (padded - centre) ** 2) / size
    return Interval(mean, min(mean, max(lowest, centre - half)), max(mean, min(highest, centre + half)))
