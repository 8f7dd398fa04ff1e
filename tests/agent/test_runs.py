"""Whole runs of an agent, and the `tools` and `cases` commands. The models are scripted."""

import json
import re
import subprocess
import sys

import pytest
from openai_server import OpenAIServer

import evoforge
from evoforge.api.tools import RunTools
from evoforge.cli.main import main
from evoforge.data import read_examples

TOOLS = [
    {
        "name": name,
        "description": f"Does {name}.",
        "parameters": {"type": "object", "properties": {"n": {"type": "integer"}}},
    }
    for name in ("alpha", "beta", "gamma")
]
ROWS = [
    {"input": f"{kind} {n}", "expected": {"name": name, "arguments": {"n": n}}}
    for kind, name in (("refund", "alpha"), ("track", "beta"))
    for n in range(80)
]


def agent(body):
    """Calls the first tool whose description has the request's first word, and otherwise the last one on offer."""
    kind, n = body["messages"][-1]["content"].split()[:2]
    tools = [tool["function"] for tool in body["tools"]]
    return [(next((tool for tool in tools if kind in tool["description"]), tools[-1])["name"], {"n": int(n)})]


def reflector(body):
    prompt = body["messages"][-1]["content"]
    lessons = {name: kind for kind, name in re.findall(r"Input: (\w+).*?should have called (\w+)", prompt, re.S)}
    name = next((name for name in lessons if f"Text tool:{name}:" in prompt), "")
    return f"Edit: tool:{name}\n```\nDoes {name}.\nUse it to {lessons[name]}.\n```" if name else "No idea."


@pytest.fixture(scope="module")
def server():
    with OpenAIServer(lambda body: (agent if "tools" in body else reflector)(body)) as server:
        yield server


def settings(server):
    return ["models.task=[openai/scripted]", f"models.api_base={server.url}", "models.price=1"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, server):
    folder = tmp_path_factory.mktemp("agent")
    (folder / "tools.json").write_text(json.dumps({"tools": TOOLS}))
    (folder / "rows.json").write_text(json.dumps(ROWS))
    files = [f"data.path={folder}/rows.json", f"tools={folder}/tools.json", f"out={folder}/run"]
    assert (
        main(
            ["run", *files, "metric=tool_call", "search.operators=[describe]", "budget.rollouts=250", *settings(server)]
        )
        == 0
    )
    return folder


def printed(capsys, *words):
    capsys.readouterr()
    assert main([*map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_descriptions_evolve_from_failed_calls(folder):
    run = evoforge.load(folder / "run")
    assert (run.seed.test_score, run.best.test_score, run.verdict) == (0, 1, "accepted")
    changed = {name for name, text in run.best.genome.texts.items() if text != run.seed.genome.texts[name]}
    assert changed == {"tool:alpha", "tool:beta"}


def test_variants_are_listed_with_their_use(folder, capsys):
    variants = printed(capsys, "tools", folder / "run")
    rollouts = [r for r in evoforge.load(folder / "run").events("rollout") if r["split"] != "test"]
    assert sum(variant["calls"] for variant in variants) == len(rollouts)
    seed, best = (variant for variant in variants if variant["tool"] == "alpha")
    assert (seed["marks"], seed["calls"], best["marks"], best["score"]) == (["seed"], 0, ["best"], 1)


def test_a_pin_holds_in_exports_and_in_later_runs(folder, server, capsys):
    printed(capsys, "tools", folder / "run", "alpha", "--pin", "seed")
    printed(capsys, "tools", folder / "run", "--export", folder / "new/pinned.json")
    exported = [tool["description"] for tool in json.loads((folder / "new/pinned.json").read_text())["tools"]]
    assert exported == ["Does alpha.", "Does beta.\nUse it to track.", "Does gamma."]
    later = evoforge.evolve(
        data=ROWS,
        tools=TOOLS,
        metric="tool_call",
        models={"task": ["openai/scripted"], "reflect": ["openai/scripted"], "api_base": server.url, "price": 1},
        search={"memory": [str(folder / "run")], "operators": ["describe"]},
        budget={"rollouts": 150},
    )
    assert len(RunTools(later).variants("alpha")) == 1 < len(RunTools(later).variants("beta"))
    printed(capsys, "tools", folder / "run", "alpha", "--unpin")
    assert "refund" in RunTools(evoforge.load(folder / "run")).export()
    assert main(["tools", str(folder / "run"), "--export", str(folder / "tools.json")]) == 1


def test_a_misleading_tool_is_switched_off_and_the_run_resumes(tmp_path):
    def exact(n: int) -> int:
        return n * n

    def rough(n: int) -> int:
        return -1

    def model(messages):
        if result := re.search(r"Tool result:\n(\S+)", messages[-1]["content"]):
            return result[1]
        name = "rough" if "- rough" in messages[0]["content"] else "exact"
        return json.dumps({"name": name, "arguments": {"n": int(messages[-1]["content"])}})

    given = {"data": [{"input": str(n), "expected": n * n} for n in range(120)], "models": {"task": [model]}}
    options = {"search": {"operators": ["switch"]}, "budget": {"rollouts": 200}, "out": tmp_path}
    run = evoforge.evolve(tools=[exact, rough], metric="number", **given, **options)
    assert (run.best.genome.tools_off, run.best.test_score) == (("rough",), 1)
    assert "rough" not in RunTools(run).export()
    with pytest.raises(evoforge.UsageError, match="tools came from Python"):
        evoforge.resume(tmp_path, **given)
    assert evoforge.resume(tmp_path, tools=[exact, rough], budget={"rollouts": 300}, **given).best.id == run.best.id


def test_cases_for_a_prompt_are_marked_and_can_be_read_back(tmp_path, capsys):
    (tmp_path / "prompt.md").write_text("Name the language of {text}.")
    cases = [{"text": text, "expected": "French"} for text in ("Oui", "oui", "Non", "Merci", "Salut")]
    replies = iter([f"Sure!\n{json.dumps(cases[:3])[:-1]}, {{broken", "No.", json.dumps({"cases": cases})])
    with OpenAIServer(lambda body: next(replies)) as server:
        printed(
            capsys, "cases", tmp_path / "prompt.md", "--count", 3, "--out", tmp_path / "cases.jsonl", *settings(server)
        )
    examples = read_examples(tmp_path / "cases.jsonl", prompt="{text}")
    assert [example.text for example in examples] == ["Oui", "Non", "Merci"]
    assert {example.row["written_by"] for example in examples} == {"model openai/scripted"}


def test_tests_for_a_function_are_marked_and_overwrite_nothing(tmp_path, capsys):
    (tmp_path / "maths.py").write_text("def double(x):\n    return 2 * x\n")
    tests = "```python\nfrom maths import double\n\ndef test_two():\n    assert double(2) == 4\n```"
    replies = iter(["```python\ndef test_(:\n```", tests])
    with OpenAIServer(lambda body: next(replies)) as server:
        printed(capsys, "cases", f"{tmp_path}/maths.py:double", *settings(server))
        assert main(["cases", f"{tmp_path}/maths.py:double", *settings(server)]) == 1
    assert (tmp_path / "test_double.py").read_text().startswith("# Model-written, by openai/scripted.")
    subprocess.run([sys.executable, "-c", "import test_double; test_double.test_two()"], cwd=tmp_path, check=True)
