import asyncio
import subprocess
import sys
import threading

import pytest

from evoforge.errors import CallFailed, ModelUnavailable, UsageError
from evoforge.models import Limits, ModelSpec, Reply, Usage

CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]


def test_a_function_gets_the_form_that_it_asks_for(rig):
    def text_only(prompt: str):
        return repr(prompt)

    assert rig(lambda prompt: repr(prompt)).ask("Hi").text == "'Hi'"
    assert rig(lambda prompt: repr(prompt)).ask(CHAT).text == repr(CHAT)
    assert rig(lambda messages: repr(messages)).ask("Hi").text == repr(CHAT[1:])
    assert rig(text_only).ask(CHAT).text == repr("Be brief.\n\nHi")
    sampled = rig(lambda request: str(request.temperature))
    assert sampled.ask(temperature=0.5).text == "0.5"
    assert sampled.gateway.genes(sampled.name) == {"temperature", "top_p", "max_tokens"}


def test_a_plain_function_has_unknown_usage_and_no_genes(rig):
    run = rig(lambda prompt: threading.current_thread().name)
    assert run.ask().text != threading.current_thread().name
    (call,) = run.events("call")
    assert (call["input_tokens"], call["output_tokens"], call["usd"]) == (None, None, None)
    assert (run.gateway.genes(run.name), run.gateway.paid, run.gateway.estimate(run.name, 1, 1)) == (set(), False, None)


@pytest.mark.parametrize("unit", ["tokens", "usd"])
def test_a_cap_needs_a_function_that_reports_usage(rig, unit):
    async def metered(prompt) -> Reply:
        return Reply("ok", Usage(10, 5))

    with pytest.raises(UsageError, match=f"budget.{unit}"):
        rig(lambda prompt: "ok", limits=Limits(**{unit: 100}))
    run = rig(ModelSpec(function=metered, price=[1, 2]), limits=Limits(**{unit: 100}))
    run.ask()
    assert (run.budget.spent.tokens, run.budget.spent.usd, run.gateway.paid) == (15, 20e-6, True)


def test_a_function_that_always_raises_is_retried_and_then_given_up(rig):
    run = rig(lambda prompt: next(iter(())))
    for expected in (CallFailed, CallFailed, ModelUnavailable, ModelUnavailable):
        with pytest.raises(expected, match="StopIteration"):
            run.ask()
    assert len(run.events("call")) == 9


def test_a_wrong_return_type_is_the_users_mistake(rig):
    with pytest.raises(UsageError, match="returned a dict"):
        rig(lambda prompt: {}).ask()


def test_a_cancelled_call_frees_its_slot_and_is_journalled(rig):
    async def slow(prompt):
        await asyncio.sleep(60 * (prompt == "slow"))
        return "done"

    run = rig(ModelSpec(function=slow, concurrency=1))
    first, second = run.together([asyncio.wait_for(run.send("slow"), 0.01), asyncio.wait_for(run.send("quick"), 30)])
    assert (type(first), second.text) == (TimeoutError, "done")
    assert [call.get("error") for call in run.events("call")] == ["interrupted", None]


def test_a_function_that_hangs_does_not_hang_the_program():
    code = """
import asyncio, threading
from evoforge.journal import Journal
from evoforge.models import *
spec = ModelSpec("stuck", function=lambda prompt: threading.Event().wait(), timeout=0.02, wait=0)
gateway = Gateway(ModelSettings(task=[spec]), Budget(Limits(), Journal()))
asyncio.run(gateway.complete("stuck", Request([], 1), "task"))
"""
    assert (
        "no reply within"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60).stderr
    )


@pytest.mark.parametrize(
    ("said", "answer"),
    [
        ("<think>hm</think>\n\nyes", "yes"),
        ("\n<thinking>a</thinking><think>b</think> yes", "yes"),
        ("[THINK]hm[/THINK]yes", "yes"),
        ("hm, `x` is odd\n</think>\nyes", "yes"),
        ("<think>and then", ""),
        ("<think>hm</think>```\nUse <think>..</think> tags.\n```", "```\nUse <think>..</think> tags.\n```"),
        ("Reason in <think> tags.", "Reason in <think> tags."),
        ("```\nAnswer after </think>.\n```", "```\nAnswer after </think>.\n```"),
        ("  indented\n", "  indented\n"),
    ],
)
def test_thinking_is_removed_and_the_answer_is_not(rig, said, answer):
    assert rig(lambda prompt: said).ask().text == answer
