import re

import pytest
import toy
from hypothesis import given, settings
from hypothesis import strategies as st
from openai_server import OpenAIServer

from evoforge import UsageError
from evoforge.models import Reply


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.integers(50, 300), st.sampled_from([1, 5, 40]))
def test_rollouts_are_exact_and_leave_room_for_a_verdict(limit, concurrency):
    calls = []

    async def model(messages) -> Reply:
        calls.append(1)
        return await toy.model(messages)

    options = {"search": {"pin": ["retries"]}, "budget": {"rollouts": limit}, "concurrency": concurrency}
    run = toy.evolve(models={"task": [model]}, **options)
    assert len(calls) == run.spent["rollouts"] <= limit
    assert run.last("verdict")["test_rows"] == run.last("plan")["test_rows"]


def test_iterations_are_exact():
    run = toy.evolve(budget={"iterations": 4}, concurrency=32)
    assert sum(c.operator not in ("seed", "assemble") for c in run.candidates.values()) == 4


def test_a_budget_that_is_too_small_names_the_least_that_works():
    with pytest.raises(UsageError, match="too small") as refusal:
        toy.evolve(budget={"rollouts": 10})
    least = int(re.search(r"least that works is budget.rollouts=(\d+)", str(refusal.value))[1])
    assert toy.evolve(budget={"rollouts": least}).verdict
    with pytest.raises(UsageError):
        toy.evolve(budget={"rollouts": least - 1})


@pytest.mark.parametrize("budget", [{"usd": 0.03}, {"tokens": 20_000}, {"rollouts": 150}])
def test_over_http_the_spend_is_the_servers_count_and_within_the_limit(budget):
    with OpenAIServer(toy.over_http) as server:
        models = {"task": ["openai/small"], "reflect": ["openai/big"], "api_base": server.url}
        run = toy.evolve(models=models | {"price": {"input": 1, "output": 2}}, budget=budget, concurrency=8)
    assert run.spent["tokens"] == server.tokens and run.spent["usd"] == pytest.approx(server.usd(1, 2))
    assert all(run.spent[unit] <= limit for unit, limit in budget.items())
    assert run.verdict == "accepted"
    assert run.last("plan")["budget"]["usd"] == budget.get("usd", 5)


def test_time_is_kept_back_for_the_verdict():
    with OpenAIServer(toy.over_http, delay=0.02) as server:
        models = {"task": ["openai/small"], "reflect": [], "api_base": server.url, "price": 0}
        run = toy.evolve(toy.rows(2000), models=models, budget={"seconds": 3}, concurrency=4)
    assert run.last("verdict")["test_rows"] > 0
