"""EvoForge with the real DSPy package, on scripted engines and a scripted server."""

import asyncio
import json
import os
import random
import re
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time

os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")  # or DSPy fetches its prices
os.environ.setdefault("DSPY_CACHEDIR", tempfile.mkdtemp())

import dspy
import pytest
from dspy import lm15
from dspy.teleprompt.gepa.gepa_utils import DspyAdapter
from dspy.utils import DummyLM
from openai_server import OpenAIServer

import evoforge
from evoforge.dspy import EvoForge, to_program
from evoforge.errors import ModelUnavailable, UsageError


class Engine:
    """Replies with `reply(system, turns)`, and keeps what it was asked."""

    def __init__(self, reply):
        self.reply, self.calls, self.lock = reply, [], threading.Lock()

    def complete(self, request):
        turns = ["".join(part.text for part in message.parts) for message in request.messages]
        text = self.reply(request.system or "", turns)
        with self.lock:
            self.calls.append((request.system or "", turns))
        message, usage = lm15.Message.assistant(text), lm15.Usage(input_tokens=10 * len(turns), output_tokens=5)
        return lm15.Response(id=None, model=request.model, message=message, finish_reason="stop", usage=usage)

    @property
    def tokens(self):
        return sum(10 * len(turns) + 5 for _, turns in self.calls)


def scripted(reply, name="scripted"):
    return dspy.LM(name, engine=Engine(reply), num_retries=0)


def word_in(turn):
    return re.search(r"w\d+", turn)[0]


def answers(shouts):
    def reply(system, turns):
        word = word_in(turns[-1])
        if "<question>" in turns[-1]:
            return f"<word>{word}</word>"
        return f"<answer>{word.upper() if shouts(system, turns) else word}</answer>"

    return reply


obeys = answers(lambda system, turns: "capitals" in system)
imitates = answers(lambda system, turns: len(turns) > 1 or int(word_in(turns[-1])[1:]) % 3 == 0)


def reflects(*_):
    return "Edit: shout\n```\nRepeat the word.\nUse capitals.\n```"


class Shouter(dspy.Module):
    def __init__(self):
        self.find = dspy.Predict(dspy.Signature("question -> word", "Find the word."))
        self.shout = dspy.Predict(dspy.Signature("word -> answer", "Repeat the word."))

    def forward(self, question):
        return self.shout(word=self.find(question=question).word)


def rows(start, stop):
    return [dspy.Example(question=f"Say w{i}.", answer=f"W{i}").with_inputs("question") for i in range(start, stop)]


def exact(gold, pred):
    return gold.answer == pred.answer


def compiled(lm, student=None, metric=exact, trainset=None, **options):
    usual = {"max_metric_calls": 160, "reflection_lm": scripted(reflects, "writer"), "max_demos": 0, "num_threads": 1}
    optimiser = EvoForge(metric, **{**usual, "verbose": False, **options})
    with dspy.context(lm=lm):
        return optimiser.compile(student or Shouter(), trainset=trainset or rows(0, 30), valset=rows(30, 50))


def test_importing_evoforge_does_not_import_dspy():
    code = "import evoforge, sys; evoforge.optimize; assert 'dspy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("threads", [1, 4])
def test_it_fixes_the_right_predictor_and_meters_every_call(threads, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lm, writer, student = scripted(obeys), scripted(reflects, "writer"), Shouter()
    student.db = sqlite3.connect(":memory:")
    before, state = student.dump_state(), random.getstate()

    def metric(gold, pred, trace, pred_name, pred_trace):
        said = f"{pred_name} was given {[*pred_trace[0][1]]}" if pred_name else "overall"
        return dspy.Prediction(score=exact(gold, pred), feedback=said, objective_scores={"size": len(pred.answer)})

    program = compiled(lm, student, metric, reflection_lm=writer, num_threads=threads)
    result = program.detailed_results
    assert "capitals" in program.shout.signature.instructions
    assert program.find.signature.instructions == "Find the word."
    assert result.run.spent["tokens"] == lm.engine.tokens + writer.engine.tokens
    assert result.run.spent["usd"] is None
    assert len(lm.engine.calls) == 2 * result.total_metric_calls <= 320  # `find` repeats itself, and is never cached
    asked = "".join(turns[0] for _, turns in writer.engine.calls)
    assert "find was given ['question']" in asked and "shout was given ['word']" in asked
    assert result.candidates[result.best_idx].dump_state() == program.dump_state()
    assert "size" in result.val_aggregate_subscores[0]
    assert student.dump_state() == before and not student.history and lm.cache and program.db is student.db
    assert random.getstate() == state and not list(tmp_path.iterdir())


def test_demos_are_the_same_from_first_rollout_to_a_fresh_process(tmp_path):
    lm, search = scripted(imitates), {"operators": ["demos"]}
    program = compiled(lm, max_demos=4, search=search, log_dir=tmp_path / "run", trainset=rows(0, 12))
    assert program.shout.demos and program.find.demos
    assert all(demo.answer == demo.word.upper() for demo in program.shout.demos)
    assert not any(word_in(turns[-1]) in map(word_in, turns[:-1:2]) for _, turns in lm.engine.calls)

    run, seen = evoforge.load(tmp_path / "run"), {}
    calls = iter(lm.engine.calls)
    for rollout in run.events("rollout"):
        seen.setdefault(rollout["genome"], []).append((rollout, [next(calls), next(calls)]))
    for elite in run.elites:
        rebuilt, again = to_program(Shouter(), run, elite), scripted(imitates).copy(cache=False)
        for rollout, sent in seen[elite.id]:
            if rollout["example"] not in elite.genome.demos:
                with dspy.context(lm=again):
                    rebuilt(**rollout["trace"]["steps"][0]["inputs"])
                assert again.engine.calls[-2:] == sent

    program.save(tmp_path / "state.json")
    code = f"""
import dspy, json, sys
program = dspy.Module()
program.find, program.shout = dspy.Predict("question -> word"), dspy.Predict("word -> answer")
program.load({str(tmp_path / "state.json")!r})
print(json.dumps(program.dump_state()))
"""
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stdout
    assert json.loads(loaded) == program.dump_state()

    longer = compiled(
        lm, max_demos=4, search=search, log_dir=tmp_path / "run", trainset=rows(0, 12), max_metric_calls=200
    )
    assert longer.detailed_results.program(run.best.id).dump_state() == program.dump_state()


def test_labels_are_demos_and_a_whole_saved_program_needs_no_evoforge(tmp_path):
    def reply(system, turns):
        return f"<answer>{word_in(turns[-1]).upper() if len(turns) > 1 else 'no'}</answer>"

    lm, student = scripted(reply), dspy.Predict("question -> answer")
    student.demos = rows(0, 1)
    optimiser = EvoForge(lambda *_: 0.5, max_metric_calls=80, search={"operators": ["demos"]}, verbose=False)
    with dspy.context(lm=lm):
        program = optimiser.compile(student, trainset=rows(0, 8))
    assert any(len(turns) > 3 for _, turns in lm.engine.calls)
    assert not any(word_in(turns[-1]) in map(word_in, turns[:-1:2]) for _, turns in lm.engine.calls)
    program.save(tmp_path / "whole", save_program=True)
    assert b"evoforge" not in (tmp_path / "whole" / "program.pkl").read_bytes()
    assert dspy.load(tmp_path / "whole", allow_pickle=True).dump_state() == program.dump_state()


def test_lms_of_predictors_and_judges_are_metered_and_the_cache_is_noticed():
    student, default, judge = Shouter(), scripted(obeys), scripted(lambda *_: "fine", "judge")
    student.find.lm = own = scripted(obeys, "own")

    def judged(gold, pred, trace=None):
        judge(f"Is this fine in {id(judge)}?")
        return exact(gold, pred)

    with pytest.warns(UserWarning, match="judge answered from DSPy's cache"):
        program = compiled(default, student, judged, reflection_lm=reflects)
    calls = [call for call in program.detailed_results.run.events("call") if call["purpose"] != "reflect"]
    for lm in (default, own, judge):
        assert sum(c["input_tokens"] + c["output_tokens"] for c in calls if c["model"] == lm.model) == lm.engine.tokens
    assert program.find.lm is own and program.shout.lm is None


def test_an_lm_by_name_keeps_a_dollar_limit_over_http(tmp_path):
    def answer(body):
        system, *turns = [message["content"] for message in body["messages"]]
        return obeys(system, turns) if turns else reflects()

    with OpenAIServer(answer, key="a-private-key") as server:
        lm = dspy.LM("openai/own", model_type="chat", api_base=server.url, api_key="a-private-key", max_tokens=50)
        options = {"reflection_lm": lm, "budget": {"usd": 0.02}, "num_threads": 4, "max_metric_calls": 1000}
        with pytest.raises(UsageError, match="price of openai/own is unknown"):
            compiled(lm, **options)
        assert not server.requests
        run = compiled(lm, **options, models={"price": [1, 2]}, log_dir=tmp_path).detailed_results.run
        assert run.spent["tokens"] == server.tokens
        assert 0.005 < run.spent["usd"] == pytest.approx(server.usd(1, 2)) and run.spent["usd"] <= 0.02
        assert "a-private-key" not in "".join(run.lines)
        with pytest.raises(ModelUnavailable, match="LMAuthError") as refusal:
            compiled(lm.copy(api_key="the-wrong-key"))
        assert "the-wrong-key" not in str(refusal.value)


def test_a_reply_that_cannot_be_parsed_is_a_failure_to_learn_from():
    def reply(system, turns):
        return obeys(system, turns) if "capitals" in system or "<question>" in turns[-1] else "Hm."

    writer = scripted(reflects, "writer")
    result = compiled(scripted(reply), reflection_lm=writer, failure_score=-1).detailed_results
    first = next(result.run.events("rollout"))
    assert (first["score"], first["cause"], first["input_tokens"]) == (-1, "AdapterParseError", 30)  # DSPy asks twice
    assert any("Hm." in turns[0] for _, turns in writer.engine.calls) and result.best_idx


def test_an_outage_is_no_score_even_if_the_program_hides_it():
    class Careful(Shouter):
        def forward(self, question):
            try:
                return super().forward(question)
            except dspy.utils.exceptions.LMError:
                return dspy.Prediction(answer="sorry")

    def reply(system, turns):
        if word_in(turns[-1]).endswith("7"):
            raise lm15.ServerError("down")
        return obeys(system, turns)

    run = compiled(scripted(reply), Careful()).detailed_results.run
    assert list(run.events("error")) and not any("sorry" in str(r["output"]) for r in run.events("rollout"))


def test_dummy_lm_and_best_of_n_run():
    lm = DummyLM({f"w{i}.": {"plan": "p", "answer": f"W{i - i % 2}"} for i in range(50)})
    best_of = dspy.BestOfN(dspy.ChainOfThought("question -> answer"), 2, lambda *_: 0.0, 1.0)
    for student in (dspy.ChainOfThought("question -> answer"), best_of):
        run = compiled(lm, student, max_demos=2, max_metric_calls=50).detailed_results.run
        assert {r["score"] for r in run.events("rollout")} == {0, 1}
        assert all(r["trace"]["steps"] for r in run.events("rollout"))


def test_an_instruction_proposer_runs_on_the_reflection_lm_and_the_budget():
    def proposer(candidate, reflective_dataset, components_to_update):
        [name] = components_to_update
        assert set(reflective_dataset[name][0]) == {"Inputs", "Generated Outputs", "Feedback"}
        return {name: f"{candidate[name]}\n{dspy.settings.lm('Advise.')[0]} in {name}."}

    lm, writer = scripted(obeys), scripted(lambda *_: "Use capitals", "writer")
    program = compiled(lm, instruction_proposer=proposer, reflection_lm=writer)
    assert "capitals" in program.shout.signature.instructions
    assert program.detailed_results.run.spent["tokens"] == lm.engine.tokens + writer.engine.tokens


@pytest.mark.parametrize(("limit", "rollouts"), [({"max_full_evals": 2}, 100), ({"auto": "light"}, 850)])
def test_budgets_are_those_of_dspy_gepa(limit, rollouts):
    result = compiled(scripted(answers(lambda *_: True)), max_metric_calls=None, **limit).detailed_results
    assert result.run.last("plan")["budget"]["rollouts"] == rollouts


def test_mistakes_get_a_message():
    lm = scripted(obeys)
    for options, message in [
        ({"auto": "light"}, "exactly one"),
        ({"metric": lambda gold: 1}, "must take"),
        ({"metric": lambda gold, pred: pred.missing}, "The metric raised AttributeError"),
        ({"metric": lambda gold, pred: "good"}, "finite number"),
        ({"trainset": [dspy.Example(question="w1")]}, "with_inputs"),
        ({"student": Shouter}, "instance of a dspy.Module"),
        ({"num_thread": 2}, "no setting num_thread"),
    ]:
        with pytest.raises(UsageError, match=message):
            compiled(lm, **options)
    with pytest.raises(UsageError, match="No LM is"):
        compiled(None)
    with pytest.warns(UserWarning, match="reflection_minibatch_size has no meaning"):
        EvoForge(exact, auto="light", reflection_minibatch_size=3, track_stats=True)


def test_calls_from_a_programs_own_threads_and_loop_stop_at_the_token_limit():
    class AsyncEngine:
        async def complete(self, request):
            await asyncio.sleep(0.001)
            return engine.complete(request)

    class Fanning(Shouter):
        def forward(self, question):
            async def both():
                return await asyncio.gather(*(self.find.acall(question=question) for _ in range(2)))

            asked = [(self.shout, {"word": found.word}) for found in asyncio.run(both())]
            return dspy.Parallel(2, disable_progress_bar=True)(asked)[0]

    engine = Engine(obeys)
    lm = dspy.LM("scripted", engine=engine, async_engine=AsyncEngine(), max_tokens=10)
    run = compiled(lm, Fanning(), budget={"tokens": 8000}, num_threads=3).detailed_results.run
    assert sum(rollout["input_tokens"] == 40 for rollout in run.events("rollout")) > 3
    assert engine.tokens <= run.spent["tokens"] <= 8000  # a call that is cancelled counts at its worst case


def test_ctrl_c_stops_the_calls(tmp_path):
    def reply(system, turns):
        if len(lm.engine.calls) >= 8 and once.acquire(blocking=False):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.02)
        return obeys(system, turns)

    lm, once = scripted(reply), threading.Lock()
    with pytest.raises(KeyboardInterrupt):
        compiled(lm, num_threads=4, log_dir=tmp_path)
    made = len(lm.engine.calls)
    time.sleep(0.2)
    assert len(lm.engine.calls) <= made + 4 and evoforge.load(tmp_path).state == "interrupted"
    assert "capitals" in compiled(lm, num_threads=8, log_dir=tmp_path).shout.signature.instructions


def test_optimize_takes_dspys_own_adapter_and_a_dspy_lm():
    def feedback(**given):
        return {"score": exact(given["module_inputs"], given["module_outputs"]), "feedback": "Too quiet."}

    adapter = DspyAdapter(
        Shouter(), lambda gold, pred, trace=None: exact(gold, pred), {"find": feedback, "shout": feedback}
    )
    adapter.propose_new_texts, writer = None, scripted(reflects, "writer")
    seed = {"find": "Find the word.", "shout": "Repeat the word."}
    with dspy.context(lm=scripted(obeys).copy(cache=False)):
        options = {"reflection_lm": writer, "max_metric_calls": 80}
        result = evoforge.optimize(seed, rows(0, 30), rows(30, 40), adapter, **options)
    assert "capitals" in result.best_candidate["shout"]
    assert (
        sum(call["input_tokens"] + call["output_tokens"] for call in result.run.events("call")) == writer.engine.tokens
    )


def test_a_paid_lm_gets_the_default_dollar_limit_and_the_user_hears_of_it():
    with pytest.warns(UserWarning, match=r"default limit of \$5 ended the run"):
        program = compiled(scripted(obeys).copy(max_tokens=5), reflection_lm=reflects, models={"price": [100, 30_000]})
    assert program.detailed_results.run.spent["usd"] <= 5
