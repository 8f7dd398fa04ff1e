"""Whole runs against a provider that fails."""

import itertools
import random

import numpy as np
import pytest
import toy
from openai_server import OpenAIServer, Refusal, random_faults

import evoforge
from evoforge.models import channel, hosted


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(channel, "FIRST_BACKOFF", 0.005)


def test_no_score_is_lowered_when_a_fifth_of_requests_fail(cli, job, server):
    server.faults = random_faults(0.2)
    status = cli("run", *job, "budget.rollouts=200", "--json")
    run = evoforge.load("run")
    assert sum("error" in call for call in run.events("call")) > 20
    assert (status["verdict"], status["test_rows"]) == ("accepted", run.last("plan")["test_rows"])
    expected = {example["id"]: example["expected"] for example in run.events("example")}
    for rollout in run.events("rollout"):
        assert rollout["output"] in list("ABCDEF")
        assert rollout["score"] == (rollout["output"] == expected[rollout["example"]])
    assert server.tokens <= status["spent"]["tokens"]


def test_rollouts_without_a_score_are_reported(cli, job, server):
    def answer(body):
        if len(server.requests) == 5:
            raise Refusal(400, "Not this one.")
        return toy.over_http(body)

    server.answer = answer
    assert "without a score: 1. The last: A call to openai/small failed" in cli("run", *job, "concurrency=1")


@pytest.mark.parametrize("fault", ["key", "model", "address"])
def test_a_run_that_cannot_reach_its_model_fails_and_can_be_put_right(cli, job, server, monkeypatch, fault):
    server.key, server.models = "right-0123456789", ["small"]
    monkeypatch.setenv("OPENAI_API_KEY", "wrong-0123456789" if fault == "key" else server.key)
    with OpenAIServer() as gone:
        pass
    wrong, message, right = {
        "key": ([], "no key that works", []),
        "model": (["models.task=[openai/smal]"], "was not found", ["models.task=[openai/small]"]),
        "address": (
            [f"models.api_base={gone.url}", "models.task=[{name:openai/small,wait:0.2}]"],
            "cannot be reached",
            [f"models.api_base={server.url}"],
        ),
    }[fault]
    said = cli("run", *job, *wrong, fails=True)
    assert message in said and "evoforge resume" in said
    status = cli("status", "run", "--json")
    assert (status["state"], status["verdict"], status["best"]) == ("failed", None, None)
    monkeypatch.setenv("OPENAI_API_KEY", server.key)
    assert cli("resume", "run", *right, "--json")["best"]["test_score"] is not None


def test_a_server_that_freezes_in_the_middle_is_found_without_waiting_for_timeouts(cli, job, server, monkeypatch):
    monkeypatch.setattr(hosted, "CONNECT_SECONDS", 0.3)
    server.faults = itertools.chain([None] * 30, itertools.repeat("hang"))
    frozen = lambda _: len(server.requests) > 30 and server.closed.wait()  # noqa: E731
    monkeypatch.setattr("openai_server._Handler.do_GET", frozen, raising=False)
    assert "answers nothing" in cli("run", *job, "models.task=[{name:openai/small,wait:0.5}]", fails=True)
    assert evoforge.load("run").state == "failed"


def test_a_dead_reflector_is_dropped_with_a_notice(cli, job, server):
    server.models = ["small"]
    said = cli("run", *job, "models.reflect=[openai/gone,openai/small]", "search=prompt_only", "budget.rollouts=250")
    assert "Going on without the reflection model openai/gone" in said and "Verdict: accepted" in said


def test_an_unknown_second_task_model_stops_the_run_and_can_be_taken_off(cli, job, server):
    server.models = ["small"]
    said = cli("run", *job, "models.task=[openai/small,openai/gone]", "budget.rollouts=250", fails=True)
    assert "openai/gone was not found" in said
    assert cli("resume", "run", "models.task=[openai/small]", "--json")["state"] == "finished"


def test_a_run_leaves_the_global_random_state_alone():
    before = random.getstate(), np.random.get_state()[1].tolist()
    toy.evolve(metric=lambda output, expected: output == expected, budget={"rollouts": 100})
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before
