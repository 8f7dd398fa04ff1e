import io
import json

import pytest
import toy
from openai_server import OpenAIServer

import evoforge
from evoforge.cli.compose import compose
from evoforge.cli.main import main

KEY = "sk-test-0123456789abcdef"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with OpenAIServer(toy.over_http, key=KEY) as server:
        yield server


@pytest.fixture
def job(server, tmp_path):
    models = ["models.task=[openai/gpt-4o-mini]", f"models.api_base={server.url}"]
    return [*toy.write_files(tmp_path), *models, "budget.rollouts=120"]


def test_a_hosted_run_prints_its_plan_and_archive_and_status_matches_the_server(cli, job, server, tmp_path):
    said = cli("run", *job, "out=mine")
    for part in ("train", "can detect a gain", "Estimated cost: $", "Archive:", "search estimate", "Verdict: accepted"):
        assert part in said
    status = cli("status", "mine", "--json")
    assert status["spent"]["tokens"] == server.tokens
    assert status["spent"]["usd"] == pytest.approx(server.usd(0.15, 0.6))
    assert (status["state"], status["best"]["test_score"]) == ("finished", 1)
    assert {request["model"] for request in server.requests} == {"gpt-4o-mini"}
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert "already holds a run" in cli("run", *job, "out=mine", fails=True)


def test_the_estimated_cost_covers_a_judge_that_is_dearer_than_the_agent(cli, tmp_path):
    def answer(body):
        judging = body["messages"][0]["content"].startswith("Mark the")
        return json.dumps({"reason": "Too vague. " * 20, "marks": [5]}) if judging else toy.over_http(body)

    with OpenAIServer(answer) as server:
        models = ["models.task=[{name:openai/small,price:0.01}]", "models.reflect=[{name:openai/big,price:10}]"]
        job = [*toy.write_files(tmp_path), *models, f"models.api_base={server.url}", "budget.rollouts=120"]
        cli("run", *job, "metric=judge", "search.operators=[demos]", "out=judged")
    run = evoforge.load(tmp_path / "judged")
    assert run.last("plan")["estimated_usd"][0] == pytest.approx(run.spent["usd"], rel=0.4)


def test_a_sweep_gives_one_folder_a_job_and_saves_no_key(cli, job, tmp_path):
    own = f"models.reflect=[{{name:openai/gpt-4o,params:{{api_key:{KEY}}}}}]"
    jobs = cli("run", "-m", *job, own, "seed=1,2", "search=default,prompt_only", "out=sweep", "--json")
    names = sorted(path.parent.name for path in tmp_path.glob("sweep/*/journal.jsonl"))
    assert names[:2] == ["000-seed=1-search=default", "001-seed=1-search=prompt_only"] and len(jobs) == 4
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_init_writes_an_experiment_that_runs(cli, job, tmp_path):
    assert "train" in cli("init", *job, "--name", "quickstart")  # the user's file wins over the packaged one
    assert cli("run", "experiment=quickstart", "harness.max_tokens=50", "--json")["verdict"] == "accepted"
    [journal] = tmp_path.glob("archives/*/journal.jsonl")
    assert toy.PROMPT in journal.read_text() and "SmolLM2" not in journal.read_text()
    assert "exists already" in cli("init", "--name", "quickstart", fails=True)


def test_a_group_on_the_command_line_wins_over_the_experiment(cli, job, server, tmp_path):
    (tmp_path / "own/models").mkdir(parents=True)
    (tmp_path / "own/models/other.yaml").write_text("task: [openai/gpt-4o]")
    (tmp_path / "own/search").mkdir()
    (tmp_path / "own/search/still.yaml").write_text("pin: [prompt]")
    assert "- prompt" in cli("init", *job, "search=still", "--config-dir", "own")
    for words in ([], ["-m"]):
        cli("run", "experiment=mine", "models=other", "--config-dir", "own", *words)
    assert {request["model"] for request in server.requests} == {"gpt-4o"}
    assert compose(["experiment=smoke"], None).budget.rollouts == 100
    assert compose(["experiment=smoke", "budget=long"], None).budget.rollouts == 10_000
    assert compose(["experiment=smoke", "budget.rollouts=7", "budget=long"], None).budget.rollouts == 7


def test_a_response_format_survives_resume_and_export(cli, job, server, tmp_path):
    (tmp_path / "form.json").write_text('{"type": "text"}')
    cli("run", *job, "response_format=form.json", "out=run")
    cli("resume", "run", "response_format=form.json", "budget.rollouts=200")
    assert evoforge.load("run").config["response_format"] == {"type": "text"}
    assert "its own folder" in cli("resume", "run", "out=other", fails=True)
    cli("export", "run", "-o", "new/agent.json")
    assert evoforge.load_agent("new/agent.json").stored["task"]["response_format"] == {"type": "text"}


@pytest.mark.parametrize(
    ("content", "message"),
    [("# @package _global_\ndata: [a", 'mine.yaml", line 2'), ("seed: 1", "experiment/mine.yaml must begin with")],
)
def test_a_faulty_experiment_is_named(cli, tmp_path, content, message):
    (tmp_path / "configs/experiment").mkdir(parents=True)
    (tmp_path / "configs/experiment/mine.yaml").write_text(content)
    assert message in cli("run", "experiment=mine", fails=True)


@pytest.mark.parametrize("path", ["~/rows.csv", "new!/a^b.csv", "R&D (2)/rows.csv", "Tom's.csv", "a=b", ","])
def test_a_plain_path_needs_no_quotes(path):
    assert compose([f"data.path={path}"], None).data.path == path


def test_prompt_text_never_passes_through_hydra(cli, job, server, tmp_path):
    (tmp_path / "prompt.md").write_text("Keep ${oc.env:OPENAI_API_KEY}, {a, b} and 'this'.")
    cli("run", *job, "search.pin=[prompt]")
    assert server.requests[0]["messages"][0]["content"] == "Keep ${oc.env:OPENAI_API_KEY}, {a, b} and 'this'."


def test_data_shows_the_rows_and_a_request(cli, tmp_path):
    (tmp_path / "données (1).csv").write_text("Question;Answer\nWhat is 3+4?;007\n")
    (tmp_path / "p.md").write_text("Solve {question} as {json}.")
    assert cli("data", "données (1).csv", "--json") == [{"input": "What is 3+4?", "expected": "007"}]
    assert "Solve What is 3+4? as {json}." in cli("data", "données (1).csv", "prompt=p.md", "--preview")


def test_output_is_utf8_whatever_the_pipe_was_opened_as(tmp_path, monkeypatch):
    (tmp_path / "rows.csv").write_text("text,label\n你好,hi\n", encoding="utf-8")
    monkeypatch.setattr("sys.stdout", pipe := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    assert main(["data", str(tmp_path / "rows.csv")]) == 0
    assert "你好".encode() in pipe.buffer.getvalue()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["budget.rollout=5"], "Did you mean budget.rollouts"),
        (["budget.rollouts=many"], "many"),
        (["budget.rollouts=5"], "least that works"),
        (["harness.temprature=1"], "no gene harness.temprature"),
        (["experiment=absent"], "no config experiment/absent. Choose from quickstart, smoke."),
        (["models.task=[openai/gpt-4o"], "Check its brackets"),
        (["seed=1,2"], "-m"),
        (["rows.csv"], "data.path=rows.csv"),
        (["prompt=Classify this"], "no prompt file"),
        (["data.path=données (1).csv"], "données (1).csv"),
        (["models.task=[openai/never-heard-of-it]"], "price"),
        (["models.task=null"], "No model is set"),
    ],
)
def test_a_mistake_gets_one_message_and_spends_nothing(cli, job, server, tmp_path, words, message):
    given = [word for word in job if word.split("=")[0] != words[0].split("=")[0]]
    said = cli("run", *given, *words, fails=True)
    assert message in said and len(said.strip().splitlines()) == 1
    assert not server.requests and not (tmp_path / "archives").exists()
