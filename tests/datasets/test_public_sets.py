"""The loaders, on made-up files in the published formats. The pinned addresses are replaced by a local server's."""

import copy
import hashlib
import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import pytest
from openai_server import OpenAIServer

import evoforge
from evoforge.datasets import originals

BANKING = ["card_arrival", "verify_my_identity", "age_limit"]
PUBLISHED = originals._pinned()


def made_up(source, name):
    """A file's content. Each input is told apart by its number and the file's name."""
    numbered = [(n, f"Item {n} of {name}") for n in range(60)]
    if source == "snips":
        rows = [{"data": [{"text": f"{text} for "}, {"text": "Oslo ", "entity": "place"}]} for _, text in numbered[:9]]
        return json.dumps({name.removesuffix(".json").split("_")[1]: rows})
    if source == "banking77":
        return "text,category\n" + "".join(f"{text},{BANKING[n % 3]}\n" for n, text in numbered)
    if name == "domains.json":
        return json.dumps({"home": ["c0", "c1"], "work": ["c2"]})
    if source == "clinc150":
        sides = ("train", "val", "test", "oos_test")
        return json.dumps({side: [[f"{text} {side}", f"c{n % 3}"] for n, text in numbered] for side in sides})
    if source == "bbh":
        return json.dumps({"examples": [{"input": text, "target": str(n % 2 == 0)} for n, text in numbered]})
    if source == "gsm8k":
        rows = [{"question": text, "answer": f"{n}*2 = <<{n}*2={2 * n}>>{2 * n}\n#### {2 * n}"} for n, text in numbered]
    elif name.startswith("possible_answer"):
        rows = [{"id": n, "ground_truth": [{"geo.area": {"side": [n], "unit": ["", "m"]}}]} for n in range(59, -1, -1)]
    else:
        properties = {"side": {"type": "float"}, "unit": {"type": "string"}}
        tool = {"name": "geo.area", "description": "An area.", "parameters": {"type": "dict", "properties": properties}}
        rows = [{"id": n, "question": [[{"role": "user", "content": t}]], "function": [tool]} for n, t in numbered]
    return "".join(json.dumps(row) + "\n" for row in rows)


def right_answer(body):
    """Worked out from the input alone, so that a loader that pairs it with another answer fails."""
    _, number, _, name, *_ = body["messages"][-1]["content"].split()
    if name.startswith(("train_", "validate_")):
        intent = name.removesuffix(".json").split("_")[1]
        return [(intent, {"place": "Oslo"})] if "tools" in body else intent
    n = int(number)
    by_ending = {
        ".csv": BANKING[n % 3],
        "data_full.json": f"c{n % 3}",
        "boolean_expressions.json": str(n % 2 == 0),
        ".jsonl": f"Twice {n} is {2 * n}.",
        "multiple.json": [("geo_area", {"side": n})],
    }
    return next(answer for ending, answer in by_ending.items() if name.endswith(ending))


def scores(status):
    return {rollout["score"] for rollout in evoforge.load(status["out"]).events("rollout")}


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """Serves the made-up files from `served`, and has them in `folder` as a user would save them."""
    site = SimpleNamespace(served=tmp_path / "served", folder=tmp_path / "saved", cache=tmp_path / "cache", asked=[])

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            site.asked.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=site.served)) as server:
        pinned = copy.deepcopy(PUBLISHED)
        for source, entry in pinned.items():
            entry["address"] = f"http://127.0.0.1:{server.server_port}/{source}/"
            for name, (place, _) in entry["files"].items():
                content = made_up(source, name).encode()
                entry["files"][name] = place, hashlib.sha256(content).hexdigest()
                originals.write_whole(site.served / source / place, content)
                originals.write_whole(site.folder / source / name, content)
        monkeypatch.setattr(originals, "_pinned", lambda: pinned)
        monkeypatch.setattr(originals, "user_cache_path", lambda _: site.cache)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield site
        server.shutdown()


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789abcdef")
    with OpenAIServer(right_answer) as server:
        job = ["models.task=[openai/gpt-4o-mini]", "models.reflect=[]", f"models.api_base={server.url}"]
        server.job = [*job, "budget.rollouts=100", "search.pin=[harness]"]
        yield server


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr(evoforge.Run, "report", lambda _: None)


@pytest.mark.parametrize("name", ["snips", "snips_tools", "banking10", "banking77", "clinc150", "gsm8k", "bbh", "bfcl"])
def test_right_answers_score_one(cli, model, name):
    assert scores(cli("run", f"task={name}", *model.job, "--json")) == {1}


def test_a_file_is_downloaded_once_and_again_if_it_is_damaged(site):
    first = evoforge.datasets.load("banking10")
    assert {row["expected"] for row in first.train} == {"card_arrival", "verify_my_identity"}
    assert evoforge.datasets.load("banking10") == first and len(site.asked) == 2
    (site.cache / "originals/banking77/test.csv").write_text("text,category\n")
    assert evoforge.datasets.load("banking10") == first and site.asked[2:] == ["/banking77/test.csv"]


def test_a_wrong_or_failed_download_is_refused_and_not_kept(site):
    (site.served / "gsm8k/train.jsonl").write_text("{}")
    (site.served / "banking77/train.csv").unlink()
    for name, message in (("gsm8k", "not the published file"), ("banking77", r"404.*dataset\.folder")):
        with pytest.raises(evoforge.UsageError, match=message):
            evoforge.datasets.load(name)
    assert not site.cache.exists()


def test_a_folder_is_checked_and_nothing_is_downloaded(site):
    home = evoforge.datasets.load("clinc150", "home", site.folder)
    assert home == evoforge.datasets.load("clinc150", "home", site.folder / "clinc150")
    assert (len(home.train), len(home.test)) == (80, 40) and "one of: c0, c1." in home.prompt
    (site.folder / "gsm8k/test.jsonl").write_text("{}")
    (site.folder / "banking77/train.csv").unlink()
    for name, message in (("gsm8k", "differs from the published"), ("banking77", r"no file .*train\.csv")):
        with pytest.raises(evoforge.UsageError, match=message):
            evoforge.datasets.load(name, folder=site.folder)
    assert not site.asked


def test_a_worked_solution_is_shown_as_a_model_should_write_it():
    assert evoforge.datasets.load("gsm8k").train[7]["expected"] == "7*2 = 14\nAnswer: 14"


def test_the_users_own_prompt_tools_and_metric_win(cli, model, tmp_path):
    (tmp_path / "p.md").write_text("Mine.")
    tools = [{**tool, "description": "My words."} for tool in evoforge.datasets.load("snips_tools").tools]
    (tmp_path / "t.json").write_text(json.dumps(tools))
    (tmp_path / "m.py").write_text("def half(output, expected):\n    return 0.5\n")
    status = cli("run", "task=snips_tools", "prompt=p.md", "tools=t.json", "metric=m.py:half", *model.job, "--json")
    first = model.requests[0]
    assert (first["messages"][0]["content"], first["tools"][0]["function"]["description"]) == ("Mine.", "My words.")
    assert scores(status) == {0.5}


def test_init_sweeps_and_resume(cli, model, site):
    assert "60 test" in cli("init", "task=gsm8k", f"dataset.folder={site.folder}", *model.job)
    jobs = cli("run", "-m", "experiment=mine", "dataset.name=gsm8k,snips_tools", "out=sweep", "--json")
    assert list(map(scores, jobs)) == [{1}, {1}] and not site.asked
    assert next(iter(evoforge.load_sweep("sweep").settings)).count("data.train=gsm8k-") == 1
    assert cli("resume", jobs[1]["out"], "budget.rollouts=200", "--json")["state"] == "finished"
    assert "keeps its examples" in cli("resume", jobs[1]["out"], "dataset.name=snips", fails=True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["task=snips", "data.path=mine.csv"], "both give the examples"),
        (["task=snips", "data.test=mine.csv"], "Leave out data.test"),
        (["dataset.name=snipz"], "one of snips, "),
        (["dataset.name=bbh"], "one of boolean_expressions, "),
        (["task=clinc150", "dataset.subset=garden"], "one of home, work, not 'garden'"),
        (["task=snips", "dataset.subset=home"], "no subsets"),
        (["dataset.subset=home"], "only on a public set"),
        (["dataset.folder=saved"], "only on a public set"),
    ],
)
def test_a_mistake_gets_one_message(cli, model, words, message):
    assert message in cli("run", *words, *model.job, fails=True) and not model.requests


def test_a_set_gets_no_model_unasked(cli, site):
    assert "No model is set" in cli("run", "task=snips", fails=True) and not site.asked
