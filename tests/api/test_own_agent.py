"""`evolve` and `aevolve` on the user's own agent."""

import asyncio
import sqlite3

import pytest

import evoforge
from evoforge import UsageError

PROMPTS = {"plan": "Plan.", "write": "Write."}
ROWS = [{"word": f"w{i}"} for i in range(120)]


def reflects(prompt):
    return "Edit: write\n```\nWrite.\nUse capitals.\n```" if "failed" in prompt else "No idea."


def options(reflect=reflects, **more):
    usual = {"models": {"reflect": [reflect]}, "budget": {"rollouts": 200}}
    return {**usual, "verbose": False, **more}


def score(prompts, example):
    return float("capitals" in prompts["write"])


def test_reflection_sees_every_prompt_and_the_trace_and_spend_is_unknown():
    asked = []

    def agent(prompts, example):
        asyncio.run(asyncio.sleep(0))
        return score(prompts, example), {"feedback": "Too quiet.", "trace": [{"tool": "looked it up"}]}

    run = evoforge.evolve(PROMPTS, ROWS, evaluator=agent, **options(lambda p: asked.append(p) or reflects(p)))
    assert run.best.genome.texts == {"plan": "Plan.", "write": "Write.\nUse capitals."} and run.verdict == "accepted"
    assert any(all(text in prompt for text in ("Plan.", "Write.", "Too quiet.", "looked it up")) for prompt in asked)
    assert run.spent["usd"] is None and run.spent["tokens"] is None


def test_an_async_agent_runs_side_by_side_on_the_callers_loop_and_a_timeout_is_no_score():
    loops, flying = set(), [0, 0]

    async def agent(prompts, example):
        loops.add(asyncio.get_running_loop())
        flying[:] = flying[0] + 1, max(flying[1], flying[0] + 1)
        try:
            await asyncio.sleep(60 if example["word"].endswith("7") else 0.001)
        finally:
            flying[0] -= 1
        return score(prompts, example), {"usage": {"prompt_tokens": 7, "completion_tokens": 3, "cost": 0.001}}

    async def main():
        return await evoforge.aevolve(
            PROMPTS, ROWS, evaluator=agent, timeout=0.1, **options()
        ), asyncio.get_running_loop()

    run, loop = asyncio.run(main())
    assert loops == {loop} and flying[1] > 1
    slow = {event["id"] for event in run.events("example") if event["inputs"]["word"].endswith("7")}
    assert slow & {event["example"] for event in run.events("error")}
    assert not slow & {event["example"] for event in run.events("rollout")}
    assert {event["usd"] for event in run.events("rollout")} == {0.001}


def test_a_dollar_limit_is_refused_without_usage_and_kept_with_it():
    capped = options({"function": reflects, "price": 0}, budget={"usd": 0.05})
    with pytest.raises(UsageError, match=r"budget\.usd cannot be kept.*budget\.rollouts"):
        evoforge.evolve(PROMPTS, ROWS, evaluator=score, **capped)
    calls = []
    evoforge.evolve(PROMPTS, ROWS, evaluator=lambda p, e: calls.append(1) or (score(p, e), {"usd": 0.001}), **capped)
    assert 20 < len(calls) <= 50


def test_the_evaluator_of_optimize_stays_on_the_callers_thread():
    db = sqlite3.connect(":memory:")

    def evaluator(candidate, example=None):
        return db.execute("select ? like '%capitals%'", [candidate]).fetchone()[0], f"on {example['word']}"

    named = {"reflection_lm": lambda _: "```\nUse capitals.\n```"}
    result = evoforge.optimize("Write.", ROWS, evaluator=evaluator, max_metric_calls=100, **named)
    assert result.best_candidate == "Use capitals."


def test_an_agents_exception_stops_the_run_with_its_cause():
    with pytest.raises(UsageError, match="raised KeyError: 'missing'"):
        evoforge.evolve(PROMPTS, ROWS, evaluator=lambda prompts, example: example["missing"], **options())
