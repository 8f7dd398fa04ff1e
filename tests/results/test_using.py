import asyncio
import json
import shutil
from dataclasses import replace

import pytest
import toy
from openai_server import OpenAIServer

import evoforge
from evoforge import UsageError
from evoforge.results import Profile, load_agent

TEMPLATE = "Give the letter.\n\nFrom {{who}}: {text}"
NEAREST = {"demo_selection": "nearest", "demo_count": 3}


@pytest.fixture(scope="module")
def server():
    with OpenAIServer(toy.over_http) as server:
        yield server


@pytest.fixture(scope="module")
def hosted(server, tmp_path_factory):
    """A run over HTTP, with two inputs and retrieved demos."""
    return evoforge.evolve(
        TEMPLATE,
        {"path": [{**row, "who": "Ann"} for row in toy.rows(80)], "input": ["who", "text"], "expected": "label"},
        harness=NEAREST,
        models={"task": ["openai/toy"], "api_base": server.url, "price": 1},
        budget={"rollouts": 60},
        search={"pin": ["harness"]},
        out=tmp_path_factory.mktemp("hosted") / "run",
        verbose=False,
    )


def test_an_agent_file_sends_the_evaluated_request_without_its_run(hosted, server, tmp_path, command):
    shutil.copytree(hosted.folder, tmp_path / "copy")
    command("export", tmp_path / "copy", "--priority", "best", "-o", tmp_path / "agent.json")
    shutil.rmtree(tmp_path / "copy")
    agent, evaluated = load_agent(tmp_path / "agent.json"), list(server.requests)
    examples = {event["id"]: event["inputs"] for event in hosted.events("example")}
    for rollout in list(hosted.events("rollout"))[::4]:
        assert agent(examples[rollout["example"]]) == rollout["output"]
        assert server.requests[-1] in evaluated
    train = {event["id"] for event in hosted.events("example") if event["split"] == "train"}
    assert {demo["id"] for demo in agent.stored["demos"]} == train


def test_ask_takes_named_inputs_and_a_new_address(hosted, command):
    assert command("ask", hosted.folder, "--priority", "cheap", "who=Bo", "text=help about parcel") == "B\n"
    assert "who=TEXT" in command("ask", hosted.folder, "help", fails=True)
    with OpenAIServer(lambda body: "moved") as moved:
        found = command("ask", hosted.folder, "--api-base", moved.url, "who=a", "text=b", "--json")
    assert (found["answer"], found["input_tokens"]) == ("moved", moved.input_tokens)


def test_an_elite_is_a_callable_in_an_event_loop_too(hosted):
    async def both():
        choice = hosted.select("fast")
        return choice(who="Bo", text="about crash"), await choice.agent().acall({"Who": "Bo", "text": "about quit"})

    assert asyncio.run(both()) == ("D", "F")
    with pytest.raises(UsageError, match="takes who, text"):
        hosted.best(text="alone")


def test_a_function_must_be_given_again(run):
    with pytest.raises(UsageError, match="Python function"):
        run.best("about parcel")
    assert run.best.agent({"task": [lambda messages: toy.classify(messages)]})("a note about parcel") == "B"


def test_a_form_that_loses_part_of_the_harness_has_no_score(hosted, tmp_path, command):
    for form in ("prompt", "messages"):
        said = command("export", hosted.folder, "--format", form, "-o", tmp_path / form)
        assert "cannot carry the 3 nearest demos" in said
        assert f"{hosted.best.score:.3f}" not in said + (tmp_path / form).read_text()
    assert (tmp_path / "prompt").read_text() == command("export", hosted.folder, "--format", "prompt") == TEMPLATE
    assert json.loads((tmp_path / "messages").read_text())["messages"][-1]["content"] == TEMPLATE


def test_messages_carry_fixed_demos_but_not_votes(hosted):
    demos = tuple(event["id"] for event in hosted.events("example") if event["split"] == "train")[:2]
    fixed = replace(hosted.seed, genome=hosted.seed.genome.with_demos(demos))
    whole = fixed.export(format="messages")
    assert [message["role"] for message in whole.content["messages"]] == ["system", *["user", "assistant"] * 2, "user"]
    assert not whole.missing and "search estimate" in whole.note
    assert len(fixed.export().content["demos"]) == 2
    assert replace(fixed, genome=fixed.genome.with_genes(votes=3)).export(format="messages").missing == ["votes=3"]


@pytest.mark.parametrize(
    ("content", "message"),
    [("hello", "not an agent file"), ("[]", "not an agent file"), ('{"evoforge_agent": 2}', "newer evoforge")],
)
def test_other_files_are_refused(tmp_path, content, message):
    (tmp_path / "file").write_text(content)
    with pytest.raises(UsageError, match=message):
        load_agent(tmp_path / "file")


def test_a_profile_suggests_what_has_done_best(tmp_path, command):
    profile = Profile(path := tmp_path / "new" / "profile.jsonl")
    for use in range(10):
        profile.record("Triage", "quick" if use % 2 else "I'm in a hurry", use > 1, description="route support tickets")
        profile.record("triage", "cheap", use > 5)
        profile.record("contracts", "accurate", 0.9, description="review legal clauses", cost=0.01)
    command("profile", "record", "triage", "--priority", "concise", "--success", "--file", path)
    best = command("profile", "suggest", "triage", "--file", path, "--json")
    assert (best["priority"], best["uses"], best["score"]) == ("fast", 10, 0.8)
    assert (best["low"], best["high"]) == pytest.approx((0.490, 0.943), abs=0.001)
    assert profile.suggest("reviewing a clause of this contract").priority == "accurate"
    assert profile.suggest("a new ticket needs routing").task_type == "triage"
    assert len(command("profile", "--file", path, "--json")) == 4
    assert "No one recorded type" in command("profile", "suggest", "write", "poems", "--file", path, fails=True)
    assert "0 to 1" in command("profile", "record", "x", "--priority", "y", "--score", "7", "--file", path, fails=True)


def test_a_profile_never_appends_to_another_file(tmp_path):
    (tmp_path / "notes").write_text("my notes\n")
    with pytest.raises(UsageError, match="Line 1"):
        Profile(tmp_path / "notes").record("triage", "fast", True)
    assert (tmp_path / "notes").read_text() == "my notes\n"


def test_a_tool_agent_exports_its_tools():
    schema = {"type": "object", "properties": {}}
    tools = [{"name": name, "description": f"Gives the {name}.", "parameters": schema} for name in ("time", "news")]
    rows = [
        {"input": f"{n} {t['name']}", "expected": [{"name": t["name"], "arguments": {}}]}
        for n in range(12)
        for t in tools
    ]
    models = {"task": [lambda messages: '<tool_call>{"name": "time", "arguments": {}}</tool_call>']}
    run = evoforge.evolve(
        "Pick.", rows, tools=tools, metric="tool_call", models=models, budget={"rollouts": 80}, verbose=False
    )
    request, prompt = (run.seed.export(format=form) for form in ("messages", "prompt"))
    assert [tool["function"] for tool in request.content["tools"]] == tools and not request.missing
    assert prompt.content == "Pick." and "the tools" in prompt.missing
    assert json.loads(run.seed.agent(models)("What time is it?"))[0]["name"] == "time"
