import asyncio
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evoforge.errors import BudgetExhausted, UsageError
from evoforge.journal import Journal, parse_events
from evoforge.models import Budget, Limits, Spend, Usage, journalled_spend


def test_rollouts_and_iterations_are_exact():
    budget = Budget(Limits(rollouts=10, iterations=2), Journal())
    assert [budget.take_rollouts(4) for _ in range(4)] == [4, 4, 2, 0]
    budget.return_rollouts(3)
    assert budget.take_rollouts(5) == 3
    assert [budget.take_iteration() for _ in range(3)] == [True, True, False]
    assert (budget.spent.rollouts, budget.spent.iterations, budget.left.usd) == (10, 2, math.inf)


def test_what_is_kept_back_is_unavailable_until_released():
    budget = Budget(Limits(rollouts=100, tokens=50), Journal())
    budget.keep_back(Spend(rollouts=20, tokens=30))
    assert budget.take_rollouts(40) == 40
    assert (budget.progress, budget.left.rollouts, budget.left.tokens) == (0.5, 40, 20)
    with pytest.raises(BudgetExhausted, match=r"budget\.tokens"):
        asyncio.run(budget.reserve(Usage(20, 1)))
    assert budget.take_rollouts(99) == 40
    budget.keep_back(Spend())
    assert budget.take_rollouts(99) == 20


def test_nothing_starts_once_time_or_reported_spend_is_used_up():
    late = Budget(Limits(seconds=0), Journal())
    spent = Budget(Limits(usd=1), Journal())
    spent.charge(Usage(None, None, 1.5), "task")
    for budget in (late, spent):
        assert (budget.take_rollouts(1), budget.take_iteration(), budget.progress) == (0, False, 1)
        with pytest.raises(BudgetExhausted):
            asyncio.run(budget.reserve(Usage(None, None, None)))


def test_a_dollar_limit_of_zero_admits_free_calls_only():
    budget = Budget(Limits(usd=0), Journal())
    assert budget.take_rollouts(1) == 1
    assert asyncio.run(budget.reserve(Usage(5, 5, 0.0))).usd == 0
    with pytest.raises(BudgetExhausted):
        asyncio.run(budget.reserve(Usage(5, 5, 1e-9)))


@pytest.mark.parametrize("limit", [-1, math.nan, "5", True])
def test_a_limit_must_be_a_number(limit):
    with pytest.raises(UsageError, match=r"budget\.usd"):
        Limits(usd=limit)


def test_a_reservation_waits_for_room_that_calls_in_flight_may_free():
    async def scenario():
        budget = Budget(Limits(tokens=100), Journal())
        first = await budget.reserve(Usage(50, 30))
        second = asyncio.create_task(budget.reserve(Usage(50, 30)))
        await asyncio.sleep(0)
        assert not second.done()
        assert budget.left.tokens == 20
        budget.settle(first, Usage(10, 5), "m", "task")
        assert (await second).tokens == 80

    asyncio.run(scenario())


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.integers(1, 60), st.none() | st.floats(0, 1), st.integers(0, 4)), max_size=25),
    st.integers(0, 300),
    st.floats(0, 3),
)
def test_limits_hold_at_every_line_of_the_journal(calls, tokens, usd):
    journal = Journal()
    budget = Budget(Limits(tokens=tokens, usd=usd), journal)

    async def call(worst, share, turns):
        try:
            reservation = await budget.reserve(Usage(worst, 0, worst / 64))
        except BudgetExhausted:
            assert worst > tokens - budget.spent.tokens or worst / 64 > usd - budget.spent.usd
            return
        for _ in range(turns):
            await asyncio.sleep(0)
        used = Usage(None, None, None) if share is None else Usage(int(worst * share), 0, int(worst * share) / 64)
        budget.settle(reservation, used, "m", "task")

    async def scenario():
        await asyncio.wait_for(asyncio.gather(*(call(*each) for each in calls)), 10)

    asyncio.run(scenario())
    events = list(parse_events(journal.lines))
    for end in range(len(events) + 1):
        replayed = journalled_spend(events[:end])
        assert replayed.tokens <= tokens
        assert replayed.usd <= usd
    assert (replayed.tokens, replayed.usd) == (budget.spent.tokens, budget.spent.usd)


def test_a_call_cut_short_by_a_crash_counts_at_its_worst_case():
    journal = Journal()
    asyncio.run(Budget(Limits(), journal).reserve(Usage(70, 30, 0.25)))
    assert journalled_spend(parse_events(journal.lines)) == Spend(tokens=100, usd=0.25)
