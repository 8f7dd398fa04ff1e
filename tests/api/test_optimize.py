"""`optimize` as GEPA's users call it, with the real gepa package and scripted models."""

import asyncio
import inspect
import json
import os
import random
import signal
import sqlite3
import threading
from types import SimpleNamespace

os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")  # or LiteLLM fetches its prices

import gepa
import numpy as np
import pytest
from gepa.adapters.default_adapter.default_adapter import DefaultAdapter, EvaluationResult
from gepa.core.data_loader import ListDataLoader
from gepa.lm import LM
from openai_server import OpenAIServer

import evoforge
from evoforge import UsageError
from evoforge import optimize as evoforge_optimize

SEED, FIXED = {"system": "Repeat."}, {"system": "Repeat.\nUse capitals."}


def rows(start, stop):
    return [{"input": f"w{i}", "answer": f"W{i}", "additional_context": {}} for i in range(start, stop)]


def obeys(messages):
    system, user = (message["content"] for message in messages)
    return user.upper() if "capitals" in system else user


def reflects(prompt):
    return "```\nRepeat.\nUse capitals.\n```"


def served(body):
    return obeys(body["messages"]) if len(body["messages"]) == 2 else reflects(body)


def optimize(seed=SEED, **options):
    usual = {"trainset": rows(0, 25), "valset": rows(25, 45), "reflection_lm": reflects, "max_metric_calls": 150}
    return evoforge_optimize(seed, **{**usual, **options})


class Adapter:
    """Duck-typed, with scores from `low` to `high`."""

    def __init__(self, low=0.0, high=1.0):
        self.low, self.high, self.calls = low, high, 0

    def evaluate(self, batch, candidate, capture_traces=False):
        self.calls += len(batch)
        score = self.high if "capitals" in candidate["system"] else self.low
        inputs = [row["input"] for row in batch]
        return SimpleNamespace(outputs=inputs, scores=np.full(len(batch), score), trajectories=batch, notes=inputs[:])

    def make_reflective_dataset(self, candidate, eval_batch, components_to_update):
        assert eval_batch.notes == [row["input"] for row in eval_batch.trajectories]
        return {name: [{"Feedback": note} for note in eval_batch.notes] for name in components_to_update}


def test_gepas_default_adapter_runs_unchanged_and_leaves_no_trace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    asked, prompts, states = [], [], (random.getstate(), np.random.get_state()[1].tolist())

    def judge(data, response):
        asked.append(threading.get_ident())
        return EvaluationResult(float(response == data["answer"]), f"Wanted {data['answer']}", {"size": len(response)})

    result = optimize(
        adapter=DefaultAdapter(obeys, judge),
        trainset=ListDataLoader(rows(0, 25)),
        reflection_lm=lambda prompt: prompts.append(prompt) or reflects(prompt),
    )
    assert result.best_candidate == result.candidates[result.best_idx] == FIXED
    assert result.total_metric_calls == len(asked) <= 150 and set(asked) == {threading.get_ident()}
    assert any("Wanted W" in prompt for prompt in prompts) and result.val_aggregate_subscores[0]["size"] >= 2
    assert result.run.verdict == "untested" and result.run.spent["usd"] is None
    assert json.loads(json.dumps(result.to_dict()))["best_idx"] == result.best_idx
    assert states == (random.getstate(), np.random.get_state()[1].tolist()) and not list(tmp_path.iterdir())


@pytest.mark.parametrize(("low", "high"), [(0, 1), (20, 90), (-300, -100)])
def test_scores_may_have_any_scale(low, high):
    result = optimize(adapter=Adapter(low, high))
    scores = result.val_aggregate_scores
    assert result.best_candidate == FIXED and low <= scores[0] < scores[result.best_idx] == max(scores) <= high


def test_skip_perfect_score_off_searches_on_from_a_score_of_one():
    assert optimize(adapter=Adapter(1, 5)).run.verdict == "skipped_all_clean"
    assert optimize(adapter=Adapter(1, 5), skip_perfect_score=False).best_candidate == FIXED


def test_a_small_trainset_is_the_valset_too():
    result = optimize("Repeat.", trainset=iter(rows(0, 5)), valset=None, task_lm=obeys)
    assert result.best_candidate == FIXED["system"]
    assert result.run.last("plan")["splits"] == {"train": 5, "val": 5, "test": 0}
    assert result.val_aggregate_scores[result.best_idx] > 0.5 > result.val_aggregate_scores[0]


def test_an_adapter_may_hold_a_connection_run_a_loop_batch_and_propose():
    class Own(Adapter):
        db = sqlite3.connect(":memory:")

        def batch_evaluate(self, items):
            self.db.execute("select 1")
            asyncio.run(asyncio.sleep(0))
            return [Adapter.evaluate(self, batch, candidate) for candidate, batch in items]

        def evaluate(self, *_, **__):
            raise AssertionError("batch_evaluate comes first")

        def propose_new_texts(self, candidate, reflective_dataset, components_to_update):
            self.db.execute("select 1")
            if not hasattr(self, "stumbled"):
                self.stumbled = True
                raise RuntimeError("only once")
            return FIXED

    assert optimize(adapter=Own(), reflection_lm=None).best_candidate == FIXED


def test_it_works_inside_a_running_loop():
    async def cell():
        return optimize(adapter=Adapter())

    assert asyncio.run(cell()).best_candidate == FIXED


def test_ctrl_c_leaves_a_run_that_goes_on(tmp_path):
    class Interrupted(Adapter):
        stop = True

        def evaluate(self, *arguments, **named):
            if self.stop and self.calls > 20:
                signal.raise_signal(signal.SIGINT)
            return super().evaluate(*arguments, **named)

    adapter = Interrupted()
    with pytest.raises(KeyboardInterrupt):
        optimize(adapter=adapter, run_dir=tmp_path)
    assert evoforge.load(tmp_path).state == "interrupted"
    adapter.stop = False
    assert optimize(adapter=adapter, run_dir=tmp_path).best_candidate == FIXED and adapter.calls <= 150


def test_hosted_models_by_name_over_http():
    with OpenAIServer(served) as server:
        names = {"task_lm": "openai/gpt-4.1-mini", "reflection_lm": "openai/gpt-4.1"}
        result = optimize(
            **names, reflection_lm_kwargs={"timeout": 9, "num_retries": 2}, models={"api_base": server.url}
        )
    assert result.best_candidate == FIXED and result.run.spent["tokens"] == server.tokens


def test_gepas_lm_object_is_metered():
    with OpenAIServer(served) as server:
        lm = LM("openai/gpt-4.1", api_base=server.url, api_key="none")
        result = optimize(adapter=Adapter(), reflection_lm=lm, max_reflection_cost=1.0)
        with pytest.raises(UsageError, match="price of openai/own is unknown"):
            optimize(adapter=Adapter(), reflection_lm=LM("openai/own", api_base=server.url), max_reflection_cost=1.0)
    assert result.best_candidate == FIXED
    assert sum(call["usd"] for call in result.run.events("call")) == pytest.approx(lm.total_cost) and lm.total_cost > 0


def test_every_argument_of_gepa_is_read_reported_or_refused():
    parameters = inspect.signature(gepa.optimize).parameters
    defaults = {name: p.default for name, p in parameters.items() if p.default is not p.empty}
    given = {"adapter": Adapter(), "reflection_lm": reflects, "max_metric_calls": 40}
    with pytest.warns(UserWarning, match="has no meaning in evoforge"):
        assert evoforge_optimize(SEED, rows(0, 5), **{**defaults, **given}).total_metric_calls <= 40


def test_mistakes_get_a_message():
    broken = Adapter()
    broken.make_reflective_dataset = lambda *_: 1 / 0
    for options, message in [
        ({"adapter": Adapter(), "budget": {"usd": 1}}, "reports no usage"),
        ({"adapter": Adapter(), "stop_callbacks": [print]}, "stop_callbacks"),
        ({"adapter": Adapter(), "max_metric_calls": None}, "max_metric_calls"),
        ({"adapter": Adapter(), "trainset": []}, "trainset is empty"),
        ({"adapter": Adapter(float("nan"))}, "finite number"),
        ({"adapter": broken}, "make_reflective_dataset raised ZeroDivisionError"),
        ({"evaluator": lambda candidate: 1.0}, r"must take \(candidate, example\)"),
    ]:
        with pytest.raises(UsageError, match=message):
            optimize(**options)
