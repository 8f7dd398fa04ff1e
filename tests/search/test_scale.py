"""Many slots, and more rollouts than the estimates keep."""

import asyncio
import random
import re
import zlib

import pytest
import toy
from forked import paid_twice

import evoforge
from evoforge.search import estimates


def true_score(prompt):
    return 0.3 + 0.6 * len(set(re.findall(r"Topic (\d+)", prompt))) / 60


def rules(budget, **options):
    """Each rule helps with one of 60 topics. Returns the run, and the calls in flight as each rollout began."""
    rng, calls, loads = random.Random(0), set(), []

    async def waiting(turns):
        calls.add(call := object())
        for _ in range(turns):
            await asyncio.sleep(0)
        calls.remove(call)

    async def evaluator(prompt, example):
        loads.append(len(calls))
        await waiting(60)
        luck = zlib.crc32(f"{example['id']} {prompt}".encode()) / 2**32
        return float(luck < (0.9 if f"Topic {example['topic']} " in prompt else 0.3))

    async def reflector(prompt):
        await waiting(60)
        new = "\n".join(
            f"Topic {topic} needs rule {rng.getrandbits(20)}." for topic in re.findall(r"topic: (\d+)", prompt)
        )
        return f"<<<<<<< SEARCH\n=======\n{new}\n>>>>>>> REPLACE"

    data = {"path": [{"id": i, "topic": i % 60} for i in range(3000)], "test_fraction": 0}
    settings = {"budget": {"rollouts": budget}, "models": {"reflect": [reflector]}, "verbose": False, **options}
    return evoforge.evolve("Answer.", data, evaluator=evaluator, archive={"axes": ["length"]}, **settings), loads


def test_many_slots_are_all_used_by_children_for_different_failures():
    run, loads = rules(1500, concurrency=64)
    assert max(loads) >= 63 and run.spent["rollouts"] == 1500
    shown = [id for event in run.events("candidate") for id in event["shown"]]
    assert len(set(shown)) > 0.9 * len(shown)


def test_slow_reflections_are_not_overtaken_by_spending_the_budget():
    async def slow(messages) -> evoforge.models.Reply:
        await asyncio.sleep(0.2)
        return await toy.reflector(messages)

    run = toy.evolve(models={"reflect": [slow]}, search={"pin": ["harness"]}, concurrency=64)
    assert run.best.test_score == 1


@pytest.mark.parametrize("work", [1.5e6, 1e4], ids=["whole fits", "mostly quick updates"])
def test_a_run_that_outgrows_its_window_learns_on_and_resumes(work, tmp_path, monkeypatch):
    for name, value in {"_WINDOW": 600, "_ALWAYS_FITTED": 100, "_FITTING": work}.items():
        monkeypatch.setattr(estimates, name, value)
    monkeypatch.setattr(evoforge.Run, "report", lambda run: None)
    first, _ = rules(2000, out=tmp_path, concurrency=4)
    assert len(list(first.events("absorbed"))) >= 3
    assert true_score(first.best.genome.texts["prompt"]) > 0.55

    second, loads = rules(2040, out=tmp_path, concurrency=4, resume="auto")
    taken_up = next(
        event
        for event in second.events("estimate")
        if event["time"] > first.spent["seconds"] and event["id"] == first.best.id
    )
    assert taken_up["score"] == pytest.approx(first.best.score, abs=0.04)
    assert len(loads) <= 40 and not paid_twice(tmp_path)


def test_a_run_goes_on_after_its_finals_have_filled_the_window(tmp_path, monkeypatch):
    monkeypatch.setattr(estimates, "_WINDOW", 30)
    monkeypatch.setattr(evoforge.Run, "report", lambda run: None)
    rules(800, out=tmp_path)
    assert rules(1100, out=tmp_path, resume="auto")[0].spent["rollouts"] > 1000
