"""The hosted path, over real HTTP against a scripted server on 127.0.0.1."""

import socket
import time

import pytest
from openai_server import OpenAIServer, Refusal, random_faults

from evoforge.errors import BudgetExhausted, CallFailed, ContextOverflow, ModelUnavailable, UsageError
from evoforge.models import Limits, Reply, Request, hosted, journalled_spend


def served(server, **settings):
    return {"name": "openai/served", "api_base": server.url, "price": [2, 8], **settings}


def test_spend_equals_what_the_server_counted(rig):
    with OpenAIServer(lambda body: body["messages"][0]["content"] * 2, faults=["429", "500", "503"]) as server:
        run = rig(served(server))
        replies = run.together([run.send("word " * size) for size in range(1, 13)])
    assert [reply.truncated for reply in replies] == [False] * 6 + [True] * 6
    assert len(server.requests) == 15
    for spend in (run.budget.spent, journalled_spend(run.events())):
        assert (spend.tokens, spend.usd) == (server.tokens, pytest.approx(server.usd(2, 8)))


def test_settings_reach_the_server(rig, monkeypatch):
    monkeypatch.setenv("MINE", "right-key")
    with OpenAIServer(key="right-key") as server:
        run = rig(served(server, api_key_env="MINE", params={"top_p": 0.25, "extra_body": {"top_k": 3}}))
        run.ask(temperature=0.5, seed=7, response_format={"type": "json_object"})
    expected = {"temperature": 0.5, "top_p": 0.25, "top_k": 3, "seed": 7, "max_tokens": 16}
    assert server.requests[0].items() >= {**expected, "response_format": {"type": "json_object"}}.items()
    assert run.gateway.genes(run.name) == {"temperature", "max_tokens"}


@pytest.mark.parametrize("provider", ["openai", "hosted_vllm"])
@pytest.mark.parametrize("fault", ["reset", "cut", "502", "no_usage"])
def test_a_call_of_unknown_size_is_charged_at_its_reservation(rig, provider, fault):
    with OpenAIServer(faults=[fault]) as server:
        run = rig(served(server, name=f"{provider}/served"))
        assert run.ask().text == "ok"
    first, *rest = run.events("call")
    assert (first["input_tokens"], first["usd"]) == (None, None)
    known = sum(call["input_tokens"] + call["output_tokens"] for call in rest)
    assert run.budget.spent.tokens == run.events("reserve")[0]["tokens"] + known >= server.tokens


@pytest.mark.parametrize("fault", ["empty", "abort"])
def test_a_broken_reply_is_paid_for_and_asked_again(rig, fault):
    with OpenAIServer(faults=[fault]) as server:
        run = rig(served(server))
        assert run.ask().text == "ok"
    assert (len(server.requests), run.budget.spent.tokens) == (2, server.tokens)


def test_a_hang_ends_at_the_timeout(rig):
    with OpenAIServer(faults=["hang"]) as server:
        run = rig(served(server, timeout=1))
        assert run.ask().text == "ok"
    assert run.events("call")[0]["usd"] is None


def test_retry_after_is_obeyed_and_left_out_of_latency(rig):
    with OpenAIServer(faults=["429"], retry_after=0.4) as server:
        run = rig(served(server))
        reply = run.ask()
    assert run.events("reserve")[1]["time"] - run.events("call")[0]["time"] >= 0.39
    assert reply.usage.seconds <= run.events("call")[1]["time"] - run.events("reserve")[1]["time"] + 0.002


def test_concurrency_backs_off_to_what_the_server_takes(rig):
    def answer(body):
        if server.in_flight > 2:
            raise Refusal(429, "Slow down.")
        time.sleep(0.02)
        return "ok"

    with OpenAIServer(answer) as server:
        run = rig(served(server))
        replies = run.together([run.send() for _ in range(30)])
    assert [reply.text for reply in replies] == ["ok"] * 30
    assert len(server.requests) < 80


def test_the_server_never_counts_more_than_the_cap_while_a_fifth_of_requests_fail(rig):
    with OpenAIServer(lambda body: "x" * 999, faults=random_faults(0.2)) as server:
        run = rig(served(server), limits=Limits(usd=0.008))
        outcomes = run.together([run.send("日本語 " * 5) for _ in range(60)])
    assert {type(outcome) for outcome in outcomes} == {Reply, BudgetExhausted}
    assert 0.004 < server.usd(2, 8) <= run.budget.spent.usd + 1e-12 <= 0.008


def test_retries_are_bounded_and_one_failed_call_does_not_kill_the_model(rig):
    with OpenAIServer(faults=["500"] * 6 + ["400"]) as server:
        run = rig(served(server))
        for message in ("after 6 attempts", "scripted"):
            with pytest.raises(CallFailed, match=message):
                run.ask()
        assert run.budget.spent.tokens == 0
        assert run.ask().text == "ok"


@pytest.mark.parametrize(("demands", "message"), [({"key": "other"}, "api_key_env"), ({"models": ["b"]}, "not found")])
def test_a_wrong_key_or_model_stops_every_later_call_and_shows_no_key(rig, monkeypatch, demands, message):
    monkeypatch.setenv("MINE", "do-not-show")
    with OpenAIServer(**demands) as server:
        run = rig(served(server, api_key_env="MINE"))
        for _ in range(2):
            with pytest.raises(ModelUnavailable, match=message) as caught:
                run.ask()
    assert "do-not-show" not in str(caught.value) + "".join(run.journal.lines)
    assert (len(server.requests), run.budget.spent.usd) == (1, 0)


def test_a_dead_endpoint_is_given_up_and_a_loading_one_is_waited_for(rig):
    with OpenAIServer(faults=["503"] * 8) as server:
        assert rig(served(server)).ask().text == "ok"
    run = rig(served(server, wait=0.2))
    with pytest.raises(ModelUnavailable, match="`wait`"):
        run.ask()
    assert run.budget.spent.tokens == 0


def test_a_frozen_server_is_given_up_and_a_slow_one_is_not(rig, monkeypatch):
    with OpenAIServer(delay=0.3) as server:
        assert rig(served(server, wait=0.1)).ask().text == "ok"
    monkeypatch.setattr(hosted, "CONNECT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as frozen:
        run = rig(served(server, api_base=f"http://127.0.0.1:{frozen.getsockname()[1]}/v1", wait=0.1))
        with pytest.raises(ModelUnavailable, match="answers nothing"):
            run.ask()


def test_a_quota_that_returns_in_an_hour_stops_the_run(rig):
    with OpenAIServer(faults=["429"], retry_after=3600) as server, pytest.raises(ModelUnavailable, match="3600 s"):
        rig(served(server)).ask()


def test_an_overflow_is_free_and_not_retried(rig):
    with OpenAIServer(context=20) as server:
        run = rig(served(server))
        with pytest.raises(ContextOverflow):
            run.ask("long " * 99)
    assert (len(server.requests), run.budget.spent.tokens) == (1, 0)


def test_a_known_reasoning_model_gets_room_to_think_and_no_temperature(rig):
    with OpenAIServer(reasoning_tokens=500) as server:
        run = rig("openai/o3-mini", api_base=server.url)
        assert run.ask().text == "ok"
    assert len(server.requests) == 1
    assert "temperature" not in server.requests[0]
    assert run.gateway.genes(run.name) == set()


@pytest.mark.parametrize(
    "thinks", [{"reasoning_tokens": 500}, {"answer": lambda body: f"<think>{'hm ' * 500}</think>ok"}]
)
def test_an_unknown_reasoning_model_gets_room_that_fits_its_context(rig, thinks):
    with OpenAIServer(**thinks, context=4096) as server:
        run = rig(served(server))
        assert run.ask().text == "ok"
        with pytest.raises(CallFailed, match="reasoning_tokens"):
            rig(served(server, reasoning_tokens=100)).ask()
    assert "max_tokens" not in run.gateway.genes(run.name)


def test_settings_that_the_server_refuses_are_no_longer_sent(rig):
    def answer(body):
        if "max_tokens" in body:
            raise Refusal(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if "temperature" in body:
            raise Refusal(400, "Unsupported value: 'temperature' does not support 0 with this model.")
        return "ok"

    with OpenAIServer(answer) as server:
        run = rig(served(server))
        assert run.ask().text == "ok"
    assert run.gateway.genes(run.name) == {"top_p", "max_tokens"}


def test_listed_prices_include_cached_input_and_tiers(rig):
    with OpenAIServer(cached_tokens=4) as server:
        run = rig("openai/gpt-4o-mini", "gemini/gemini-2.5-pro", api_base=server.url)
        assert run.ask().usage.usd == pytest.approx((1 * 0.15 + 4 * 0.075 + 1 * 0.6) / 1e6)
    estimate = run.gateway.estimate
    assert estimate("gemini/gemini-2.5-pro", 300_000, 0) > 3.5 * estimate("gemini/gemini-2.5-pro", 100_000, 0)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("openai/gpt-4o-mini-of-mine", r"models\.price"),
        ("hosted_vllm/gpt-4o", r"models\.price"),
        ("no-such-model", "provider/model"),
        ({"name": "openai/gpt-4o", "params": {"n": 4}}, "Remove `n`"),
        ({"name": "openai/gpt-4o", "api_key_env": "NOT_SET_HERE"}, "NOT_SET_HERE"),
        ({"name": "openai/gpt-4o", "api_base": "127.0.0.1:1/v1"}, "http://"),
    ],
)
def test_mistakes_are_refused_before_any_call(rig, entry, message):
    with pytest.raises(UsageError, match=message):
        rig(entry)


def test_a_shared_price_of_zero_does_not_make_a_paid_model_free(rig):
    assert not rig("hosted_vllm/mine", price=0).gateway.paid
    gateway = rig("hosted_vllm/mine", "openai/gpt-4o", price=0).gateway
    assert gateway.paid
    assert gateway.describe()["hosted_vllm/mine"] == {
        "kind": "hosted",
        "price": {"input": 0, "output": 0},
        "notional": False,
    }


def test_the_worst_case_covers_a_token_a_byte(rig):
    text = "🙂é" * 500
    worst = rig("openai/gpt-4o").gateway.worst_case("openai/gpt-4o", Request([{"role": "user", "content": text}], 9))
    assert len(text.encode()) < worst.input_tokens < len(text.encode()) + 128
    assert worst.output_tokens == 9
