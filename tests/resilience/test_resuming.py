import re

import pytest
import toy
from forked import paid_twice, recorded
from openai_server import OpenAIServer

import evoforge

METRIC = """
def same(output, expected):
    return output == expected

def score(output, expected):
    return same(output, expected)
"""


def cut(folder, before):
    """Leave the journal as a crash would have, just before the first line that holds this text."""
    data = recorded(folder)
    (folder / "journal.jsonl").write_bytes(data[: data.rfind(b"\n", 0, data.index(before.encode())) + 1])


def test_a_finished_run_is_left_alone_until_its_budget_is_raised(cli, job, server, tmp_path):
    assert "used before" not in cli("run", *job)
    before, requests = recorded(tmp_path / "run"), len(server.requests)
    (tmp_path / "run/report.html").write_text("<html>torn")
    assert "This run is finished" in cli("resume", "run")
    assert (recorded(tmp_path / "run"), len(server.requests)) == (before, requests)
    assert (tmp_path / "run/report.html").read_text().endswith("</html>")

    assert "This test set has been used before: this is use 2" in cli("resume", "run", "budget.rollouts=250")
    assert 120 < evoforge.load("run").spent["rollouts"] <= 250 and not paid_twice(tmp_path / "run")


def test_a_raised_budget_survives_a_crash_before_it_is_used(cli, job, tmp_path):
    cli("run", *job)
    cli("resume", "run", "budget.rollouts=300")
    lines = recorded(tmp_path / "run").splitlines(keepends=True)
    plans = [i for i, line in enumerate(lines) if line.startswith(b'{"event":"plan"')]
    (tmp_path / "run/journal.jsonl").write_bytes(b"".join(lines[: plans[1] + 1]))
    assert "use 2" in cli("resume", "run")
    assert len(list(evoforge.load("run").events("winner"))) == 2


def test_a_crash_in_the_test_keeps_the_winner(cli, job, tmp_path):
    winner = cli("run", *job, "concurrency=1", "--json")["best"]["id"]
    cut(tmp_path / "run", '"purpose":"test"')
    in_flight = 120 - 10 - evoforge.load("run").spent["rollouts"]
    with (tmp_path / "run/journal.jsonl").open("a") as journal:
        journal.write(f'{{"event":"start","time":9,"rollouts":{in_flight}}}\n{{"event":"rese')
    said = cli("resume", "run")
    assert "used before" not in said and re.search(r"Only (5|10) of the \d+ planned test rows", said)
    assert [event["winner"] for event in evoforge.load("run").events("winner")] == [winner]


@pytest.mark.parametrize("again", ["resume", "auto"])
def test_the_server_may_move(cli, job, server, tmp_path, again):
    cli("run", *job)
    cut(tmp_path / "run", '"event":"grid"')
    requests = len(server.requests)
    with OpenAIServer(toy.over_http) as new:
        words = ["resume", "run"] if again == "resume" else ["run", *job, "resume=auto"]
        assert cli(*words, f"models.api_base={new.url}", "--json")["state"] == "finished"
    assert new.requests and len(server.requests) == requests


def test_models_may_be_added_replaced_and_removed(cli, job, server, tmp_path):
    cli("run", *job, "models.task=[{name:openai/small,params:{stop:END}},openai/other]", "budget.rollouts=250")
    assert any(request["model"] == "other" for request in server.requests)
    assert "first of models.task, which was openai/small" in cli("resume", "run", "models.task=[openai/b]", fails=True)
    server.requests.clear()
    changed = ["models.task=[openai/small]", "models.reflect=[openai/big]", "models.holdout=[openai/held]"]
    assert cli("resume", "run", *changed, "budget.rollouts=450", "--json")["state"] == "finished"
    assert {"small", "held"} <= {request["model"] for request in server.requests} <= {"small", "held", "big"}
    assert {elite.genome.harness.model for elite in evoforge.load("run").elites} == {"openai/small"}
    assert all(request["stop"] == "END" for request in server.requests if request["model"] == "small")


def test_changed_data_or_a_changed_metric_is_refused_by_name(cli, job, tmp_path):
    (tmp_path / "mine.py").write_text(METRIC)
    cli("run", *job, "metric=mine.py:score")
    assert "This run is finished" in cli("resume", "run")
    before = recorded(tmp_path / "run")
    (tmp_path / "mine.py").write_text(METRIC.replace("output == expected", "expected in output.upper()"))
    assert "the metric has changed" in cli("resume", "run", "budget.rollouts=200", fails=True)
    (tmp_path / "mine.py").write_text(METRIC)
    toy.write_files(tmp_path, 241)
    assert "the data has changed" in cli("resume", "run", "budget.rollouts=200", fails=True)
    assert recorded(tmp_path / "run") == before


def test_a_broken_metric_may_be_mended_before_the_first_score(cli, job, server, tmp_path):
    (tmp_path / "mine.py").write_text(METRIC.replace("output == expected", "float('nan')"))
    assert "returned nan" in cli("run", *job, "metric=mine.py:score", fails=True)
    (tmp_path / "mine.py").write_text(METRIC)
    done = cli("resume", "run", "--json")
    assert done["state"] == "finished" and done["spent"]["tokens"] >= server.tokens


def test_a_key_that_the_journal_left_out_is_asked_for(cli, job, server):
    server.key, own = "secret-0123456789", "models.task=[{name:openai/small,params:{api_key:secret-0123456789}}]"
    cli("run", *job, own)
    assert "Give the settings of openai/small again" in cli("resume", "run", "budget.rollouts=160", fails=True)
    assert cli("resume", "run", own, "budget.rollouts=250", "--json")["spent"]["rollouts"] > 120


def test_python_objects_are_given_again(tmp_path):
    toy.evolve(out=tmp_path, budget={"rollouts": 100})
    with pytest.raises(evoforge.UsageError, match="data came from Python"):
        evoforge.resume(tmp_path)
    models = {"task": [toy.model], "reflect": [toy.reflector]}
    run = evoforge.resume(tmp_path, data=toy.rows(), models=models, budget={"rollouts": 300}, verbose=False)
    assert 100 < run.spent["rollouts"] <= 300


def test_a_run_whose_tokens_ran_out_between_votes_can_be_extended(cli, job, server, tmp_path):
    voting = ["harness.votes=3", "harness.temperature=0.7", "budget.rollouts=null", "budget.tokens=6000"]
    cli("run", *job, *voting, "search.pin=[votes]")
    assert any(event["rollouts"] < 0 for event in evoforge.load("run").events("start"))
    done = cli("resume", "run", "budget.tokens=25000", "--json")
    assert 6000 < done["spent"]["tokens"] == server.tokens <= 25000
    assert done["test_rows"] and not paid_twice(tmp_path / "run")


@pytest.mark.parametrize("damage", [b"\0\0\0\xff", b'{"event":"rollout","time":}'])
def test_a_damaged_line_is_named(cli, job, tmp_path, damage):
    cli("run", *job)
    lines = recorded(tmp_path / "run").splitlines()
    (tmp_path / "run/journal.jsonl").write_bytes(b"\n".join([*lines[:300], damage, *lines[300:], b""]))
    said = cli("resume", "run", "budget.rollouts=200", fails=True)
    assert "is damaged" in said and ("Line 301" in said or damage.decode() in said)


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("budget.rollout=5", "Did you mean budget.rollouts"),
        ("concurrency=many", "many"),
        ("seed=1,2", "several values"),
        ("5000", "KEY=VALUE"),
        ("models=smollm2", "models"),
    ],
)
def test_a_mistaken_change_gets_one_message(cli, word, message):
    said = cli("resume", "run", word, fails=True)
    assert message in said and len(said.strip().splitlines()) == 1
