"""Thompson sampling over operators, and over reflection models."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from random import Random

_FADE = 0.97  # the share of all evidence that outlives each pull
_HIT = 0.02  # the progress that counts as one success
_MOST_HITS = 3.0  # one lucky jump must not decide the rest of the run
_IMAGINED = 5.0  # pulls
_LEAST = 0.25  # of a pull: even a child that is never run takes an iteration
_PULL = 20.0  # the spend, in rollouts, of an ordinary pull


class Bandit:
    """Each arm turns spend into progress at an unknown rate, with a Gamma posterior. Arms are known by name.

    Spend is known when a child has run, and progress may come much later, so the two are recorded apart.
    """

    def __init__(self, rng: Random, *, learns: bool = True) -> None:
        self._rng, self._learns = rng, learns
        self._hits: defaultdict[str, float] = defaultdict(float)
        self._pulls: defaultdict[str, float] = defaultdict(float)

    def choose(self, promise: Mapping[str, float]) -> str:
        """One of the arms. Its promise is the number of successes that it is granted in a few imagined pulls."""
        if not self._learns:
            return self._rng.choice(list(promise))
        draw = self._rng.gammavariate
        return max(promise, key=lambda arm: draw(promise[arm] + self._hits[arm], 1 / (_IMAGINED + self._pulls[arm])))

    def record(self, arm: str, progress: float, spend: float) -> None:
        if spend:
            for evidence in (self._hits, self._pulls):
                for name in evidence:
                    evidence[name] *= _FADE
        self._hits[arm] += min(_MOST_HITS, progress / _HIT)
        self._pulls[arm] += spend and max(_LEAST, spend / _PULL)
