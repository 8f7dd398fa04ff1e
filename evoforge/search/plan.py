"""How the budget is divided between the search and the checks that end it."""

from __future__ import annotations

import math
from dataclasses import dataclass

from evoforge.data import Splits
from evoforge.errors import UsageError
from evoforge.models import Limits, Spend, Usage
from evoforge.search.settings import SearchSettings
from evoforge.tasks.protocol import Task

_TEST_SHARE, _VAL_SHARE, _HOLDOUT_SHARE = 0.15, 0.02, 0.07  # of the rollouts, for each genome that is checked
_FEWEST_TEST_ROWS, _MOST_TEST_ROWS = 10, 2000
_LEAST_SEARCH = 20  # rollouts: the seed's first block, and one child's
_UNLIMITED = 10_000  # the rollouts that the checks are sized for when no limit says how many there will be
_USUAL_SEARCH = 2000  # the same for the search
_MARGIN = 1.5  # on what the checks are expected to take
_MOST_KEPT = 0.5  # of tokens, dollars or time, however dear the leader is


@dataclass(frozen=True)
class Plan:
    """The rows that each final check gets. Each row is run by the seed and by the winner.

    Attributes:
        rollouts: How many rollouts the budget is expected to allow in all, if that can be said.
        exact: The examples are the whole goal, so no interval applies.
    """

    rollouts: int | None
    val_rows: int
    holdout_rows: int
    holdout_models: int
    test_rows: int
    exact: bool

    @property
    def final_rollouts(self) -> int:
        return 2 * (self.val_rows + self.holdout_rows * self.holdout_models + self.test_rows)

    @property
    def search_rollouts(self) -> int:
        return _USUAL_SEARCH if self.rollouts is None else self.rollouts - self.final_rollouts

    def reserve(self, rollouts: int, limits: Limits, each: Usage) -> Spend:
        """What to keep back for this many of the checks' rollouts, if each takes this much."""

        def kept(limit: float | None, amount: float | None) -> float:
            return min(_MOST_KEPT * (limit or 0), _MARGIN * rollouts * (amount or 0))

        return Spend(
            rollouts,
            kept(limits.tokens, each.tokens),
            kept(limits.usd, each.usd),
            kept(limits.seconds, each.seconds),
        )


def make_plan(splits: Splits, limits: Limits, settings: SearchSettings, holdouts: int, task: Task) -> Plan:
    """Size the checks for a budget, by what one rollout is expected to take. Refuse a budget that is too small."""
    each, search = task.forecast(), 2 * len(splits.train) if task.exact else _LEAST_SEARCH
    unlimited = _UNLIMITED if limits.iterations is None else min(_UNLIMITED, max(1000, 40 * limits.iterations))
    fewest_test = min(len(splits.test), settings.test_rows or _FEWEST_TEST_ROWS)

    def sized(rollouts: int | None) -> Plan:
        size = unlimited if rollouts is None else rollouts
        test = settings.test_rows or min(_MOST_TEST_ROWS, max(fewest_test, int(size * _TEST_SHARE)))
        holdout = min(len(splits.val), settings.holdout_rows, max(4, int(size * _HOLDOUT_SHARE / max(holdouts, 1))))
        val = min(len(splits.val), max(min(10, size // 12), int(size * _VAL_SHARE)))
        return Plan(rollouts, val, holdout if holdouts else 0, holdouts, min(test, len(splits.test)), task.exact)

    least = search
    while least < (needed := search + sized(least).final_rollouts):
        least = needed
    prices = {"rollouts": 1, "tokens": each and each.tokens, "usd": each and each.usd}
    allowed = []
    for unit, price in prices.items():
        if (limit := getattr(limits, unit)) is not None and price:
            if limit < least * price:
                raise UsageError(
                    f"budget.{unit}={limit:g} is too small to search and then check the result. "
                    f"The least that works is budget.{unit}={_round_up(least * price)}."
                )
            allowed.append(int(limit / price))
    for unit in ("iterations", "seconds"):
        if (limit := getattr(limits, unit)) is not None and limit < 1:
            raise UsageError(f"budget.{unit}={limit:g} allows no search. The least that works is budget.{unit}=1.")
    return sized(min(allowed, default=None))


def _round_up(amount: float) -> str:
    if amount >= 10:
        return str(math.ceil(amount))
    places = 1 - math.floor(math.log10(amount))
    return f"{math.ceil(amount * 10**places) / 10**places:.{places}f}"
