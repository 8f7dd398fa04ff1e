"""Where tools come from, the built-in ones and their limits, and the way back out."""

import asyncio
import json
import os
import sys
from contextlib import ExitStack

import pytest

from evoforge.errors import CallFailed, UsageError
from evoforge.tasks.rebuild import answerer_for
from evoforge.tasks.tools import load_tools
from evoforge.tasks.tools.export import export_tools

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
BARE = {"name": "get.weather", "description": "Old.", "parameters": SCHEMA}
MCP = {"name": "get.weather", "description": "Old.", "inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}}
CALLS = {"metric": "tool_call", "rows": [{"input": "Oslo?", "expected": "get.weather"}]}
PYTHON = '''
from dataclasses import dataclass
from os.path import join
from typing import Literal

SEEN = []

@dataclass
class Place:
    x: int

def move(to: Place, json: Literal["fast", "slow"] = "slow") -> int:
    """Go é somewhere.

    :param to: Where to
        go.
    :returns: The distance.
    """
    SEEN.append(to.x)
    return to.x

async def seen(limit: int = 1): return SEEN  # é

def _helper():
    pass
'''
SERVER = '''
import os
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("test")

@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b

@server.tool()
def variable(name: str) -> str:
    """Read a variable."""
    if name not in os.environ:
        raise ToolError("It is not set.")
    return os.environ[name]

@server.tool()
def stop() -> None:
    """Stop the server."""
    os._exit(1)

server.run()
'''


def results(agent):
    calls = agent.run().trace["calls"]
    return [f"error: {call['error']}" if "error" in call else call.get("result", "") for call in calls]


@pytest.fixture
def use(bench):
    """What each call to the built-in tools gives, in one workspace."""
    return lambda *calls, **options: results(bench("builtin", *calls, "5", max_steps=30, **options))


@pytest.mark.parametrize(
    "document",
    [
        [{"type": "function", "function": BARE}],
        {"tools": [{"type": "function", **BARE}]},
        {"tools": [MCP]},
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": [MCP]}},
    ],
)
def test_a_file_of_tools_is_exported_as_it_came(bench, tmp_path, document):
    (tmp_path / "tools.json").write_text(json.dumps(document), encoding="utf-8-sig")
    agent = bench(tmp_path / "tools.json", ("get_weather", {"city": "Oslo"}), **CALLS)
    evolved = agent.task.seed.with_texts({"tool:get_weather": "New.", "tool:get_weather.city": "A town."})
    assert agent.run(evolved).score == 1
    assert "- get_weather: New.\n  city (string, required): A town." in agent.text(0)
    wanted = json.dumps(document).replace("Old.", "New.").replace('"string"', '"string", "description": "A town."')
    assert json.loads(export_tools(agent.task.describe(), evolved)) == json.loads(wanted)


def test_a_python_file_gives_typed_tools_that_share_its_state(bench, tmp_path):
    (tmp_path / "own.py").write_text(PYTHON)
    agent = bench(tmp_path / "own.py", ("move", {"to": {"x": 4}, "json": "fast"}), ("seen", {}), "5")
    assert results(agent) == ["4", "[4]"]
    assert {name: text for name, text in agent.task.seed.texts.items() if text} == {
        "prompt": "Help.",
        "tool:move": "Go é somewhere.",
        "tool:move.to": "Where to go.",
    }


@pytest.mark.parametrize("text", ["Plain.", 'Ends in a "quote"', '"""; raise SystemExit; """ \\', "Two\nlines."])
def test_python_tools_are_exported_with_new_docstrings(bench, tmp_path, text):
    (tmp_path / "own.py").write_text(PYTHON)
    task = bench(tmp_path / "own.py").task
    assert export_tools(task.describe(), task.seed) == PYTHON
    evolved = task.seed.with_texts(
        {"tool:move": text, "tool:move.json": "How.", "tool:seen": text, "tool:seen.limit": "Most."}
    )
    (tmp_path / "new.py").write_text(export_tools(task.describe(), evolved))
    assert bench(tmp_path / "new.py").task.seed == evolved
    assert ":returns: The distance." in (tmp_path / "new.py").read_text()


def test_an_exported_python_file_keeps_its_line_ends(bench, tmp_path):
    source = '\ufeffdef ping():\r\n    """Old."""\r\n'
    (tmp_path / "own.py").write_bytes(source.encode())
    task = bench(tmp_path / "own.py").task
    assert export_tools(task.describe(), task.seed.with_texts({"tool:ping": "New."})) == source.replace("Old", "New")


def test_exported_json_gives_functions_their_descriptions(bench, tmp_path):
    task = bench(["counter"]).task
    (tmp_path / "new.json").write_text(export_tools(task.describe(), task.seed.with_texts({"tool:counter": "Count."})))
    agent = bench(["counter", tmp_path / "new.json"], ("counter", {"name": "n"}), "5")
    assert (agent.task.seed.texts["tool:counter"], results(agent)) == ("Count.", ["1"])


def test_examples_bring_their_own_tools_and_recurring_ones_evolve(bench):
    def own(n):
        return {"name": f"math.f{n}", "parameters": {"type": "dict", "properties": {"x": {"type": "float"}}}}

    rows = [
        {
            "question": [[{"role": "user", "content": f"Use {n}"}]],
            "function": [own(n), BARE],
            "ground_truth": [{f"math.f{n}": {"x": [1.0]}}],
        }
        for n in range(6)
    ]
    agent = bench(None, ("math_f2", {"x": 1}), rows=rows, metric="tool_call")
    assert (agent.run(row=2).score, agent.train[2].text) == (1, "Use 2")
    assert "math_f2\n  x (number)" in agent.text(0) and "math_f1" not in agent.text(0)
    assert list(agent.task.seed.texts) == ["prompt", "tool:get_weather", "tool:get_weather.city"]


def test_a_fine_tuning_row_gives_its_calls_and_tools(bench):
    call = {"id": "1", "type": "function", "function": {"name": "get.weather", "arguments": '{"city": "Oslo"}'}}
    messages = [{"role": "user", "content": "Oslo?"}, {"role": "assistant", "tool_calls": [call]}]
    rows = [{"messages": messages, "tools": [{"type": "function", "function": BARE}]}]
    assert bench(None, ("get_weather", {"city": "oslo"}), rows=rows, metric="tool_call").run().score == 1


@pytest.mark.parametrize(
    ("tools", "options", "message"),
    [
        ("reed", {}, "no tool or file reed.*read, write"),
        ([{"description": "x"}], CALLS, "no name"),
        ([{"name": "a", "parameters": {"properties": {"x": {"type": "text"}}}}], CALLS, "not a valid JSON Schema"),
        ([BARE, {**BARE, "name": "get_weather"}], CALLS, "Two different tools"),
        ([BARE], {}, "Use metric=tool_call"),
        ([BARE, "read"], {}, "only declared"),
        (["read"], CALLS, "expects a call to get.weather"),
        (None, CALLS, "has no tools"),
        ([lambda x: x], {}, "needs a name"),
        (
            {"mcpServers": {"s": {"command": sys.executable, "args": ["-c", "import nothing_here"]}}},
            {},
            "did not start.*nothing_here",
        ),
    ],
)
def test_mistakes_are_refused_before_a_run(bench, tools, options, message):
    with pytest.raises(UsageError, match=message):
        bench(tools, **options)


def test_a_real_mcp_server(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("GIVEN", "passed-on")
    (tmp_path / "server.py").write_text(SERVER)
    entry = {"command": sys.executable, "args": ["server.py"], "env": {"TOKEN": "${GIVEN}"}}
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"test": entry}}))
    calls = [("add", {"a": 2, "b": 3}), ("variable", {"name": "TOKEN"}), ("variable", {"name": "GIVEN"})]
    agent = bench(tmp_path / "mcp.json", *calls, "5")
    added, given, hidden = results(agent)
    assert (added, given) == ("5", "passed-on") and hidden.startswith("error") and "not set" in hidden
    described = agent.task.describe()
    exported = json.loads(export_tools(described, agent.task.seed.with_texts({"tool:add": "Sum."})))["tools"][0]
    assert (exported["description"], exported["inputSchema"]["required"]) == ("Sum.", ["a", "b"])

    agent.sent.clear()
    asyncio.run(answerer_for(described, agent.train).answer(agent.task.seed, agent.train[0], agent.gateway))
    assert agent.text(1).endswith("Tool result:\n5")
    agent.replies = [("stop", {})]
    with pytest.raises(CallFailed, match="MCP server test failed"):
        agent.run()


def test_an_mcp_server_ends_with_the_run_and_leaves_its_error_alone(tmp_path):
    (tmp_path / "server.py").write_text(f"import os; open('pid', 'w').write(str(os.getpid()))\n{SERVER}")
    servers = {"mcpServers": {"s": {"command": sys.executable, "args": ["server.py"], "cwd": str(tmp_path)}}}
    with pytest.raises(UsageError, match="the run's own"), ExitStack() as stack:
        load_tools(servers, stack)
        raise UsageError("the run's own")
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


@pytest.mark.sandbox
def test_the_file_tools(use):
    assert use(
        ("write", {"path": "src/a.py", "content": "one\r\ntwo\r\ntwo\r\n"}),
        ("edit", {"path": "src/a.py", "old": "two", "new": "2"}),
        ("edit", {"path": "src/a.py", "old": "one", "new": "1"}),
        ("read", {"path": "src/a.py", "lines": 2}),
        ("list", {}),
        ("find", {"pattern": "**/*.py"}),
        ("grep", {"pattern": "^[0-9]", "path": "src"}),
        ("grep", {"pattern": "--help"}),
    ) == [
        "Wrote src/a.py.",
        "error: `old` is in src/a.py 2 times. Give text that is there exactly once.",
        "Wrote src/a.py.",
        "1\r\ntwo\r\n[1 more lines]",
        "src/",
        "src/a.py",
        "src/a.py:1:1\r\n",
        "Nothing matches.",
    ]


@pytest.mark.sandbox
def test_the_shell_and_git(use):
    commands = [
        ("shell", {"command": "echo hi > a"}),
        *(("git", {"arguments": a}) for a in ("init", "add a", "commit -m 'Add a'", "log --format=%s")),
    ]
    *_, log, failed = use(*commands, ("shell", {"command": "echo no; exit 3"}))
    assert (log, failed) == ("Add a\n", "error: Exit status 3.\nno")


@pytest.mark.sandbox
def test_the_stores(use):
    assert use(
        ("key_value", {"action": "put", "key": "k", "value": "v"}),
        ("key_value", {"action": "list"}),
        ("key_value", {"action": "delete", "key": "k"}),
        ("key_value", {"action": "get", "key": "k"}),
        ("log", {"name": "l", "entry": "a"}),
        ("log", {"name": "l"}),
        ("set", {"name": "s", "add": ["b", "a", "b", "c"], "remove": ["c"]}),
        ("counter", {"name": "c"}),
        ("counter", {"name": "c", "add": 4}),
    ) == ["v", '["k"]', "v", "error: Nothing is kept under 'k'.", '["a"]', '["a"]', '["a", "b"]', "1", "5"]


@pytest.mark.sandbox
def test_each_rollout_has_a_new_workspace_that_the_metric_sees(bench, tmp_path):
    (tmp_path / "base").write_text("1")
    (tmp_path / ".env").write_text("KEY=1")
    seen = []

    def metric(workspace):
        seen.append(workspace)
        return {path.name: path.read_text() for path in workspace.iterdir()} == {"base": "12", "own": "2"}

    rows = [{"input": "Go", "files": {"own": "2"}}]
    agent = bench(
        "shell",
        ("shell", {"command": "cat own >> base"}),
        "Done",
        rows=rows,
        metric=metric,
        agent={"workspace": str(tmp_path)},
    )
    assert agent.run().score == agent.run().score == 1
    assert (tmp_path / "base").read_text() == "1" and not any(folder.exists() for folder in seen)


@pytest.mark.sandbox
def test_at_level_0_no_tool_leaves_the_workspace(use, tmp_path):
    (tmp_path / "planted").write_text("swordfish")
    given = use(
        ("shell", {"command": f"ln -s {tmp_path} link; mkfifo pipe"}),
        *(
            ("read", {"path": path})
            for path in (f"{tmp_path}/planted", f"../..{tmp_path}/planted", "link/planted", "pipe")
        ),
        ("write", {"path": "link/new", "content": "x"}),
        ("write", {"path": "pipe", "content": "x"}),
        ("list", {"path": "link"}),
        ("grep", {"pattern": "sword", "path": "link"}),
        ("shell", {"command": "cat link/planted"}),
        ("shell", {"command": "touch link/new", "writes": ["link"]}),
        ("grep", {"pattern": "sword"}),
        ("find", {"pattern": "planted"}),
    )
    assert all(result.startswith("error") for result in given[1:-2])
    assert given[-2:] == ["Nothing matches.", "Nothing is there."]
    assert os.listdir(tmp_path) == ["planted"]


@pytest.mark.parametrize(
    ("level", "answer", "written"),
    [(1, True, False), (2, None, False), (2, False, False), (2, True, True), (3, False, True)],
)
@pytest.mark.sandbox
def test_higher_levels(use, tmp_path, monkeypatch, level, answer, written):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("notes", ".netrc"):
        (tmp_path / name).write_text(f"in {name}")
    asked = []
    notes, keys, found, *_ = use(
        ("read", {"path": f"{tmp_path}/notes"}),
        ("read", {"path": f"{tmp_path}/.netrc"}),
        ("grep", {"pattern": "in ", "path": str(tmp_path)}),
        ("write", {"path": f"{tmp_path}/a", "content": ""}),
        ("shell", {"command": f"touch {tmp_path}/b", "writes": [str(tmp_path)]}),
        sandbox={"level": level},
        confirm=None if answer is None else lambda action: asked.append(action) or answer,
    )
    assert notes == "in notes" and "in notes" in found
    assert ("in .netrc" in keys) == ("in .netrc" in found) == (level == 3)
    assert (tmp_path / "a").exists() == (tmp_path / "b").exists() == written
    assert len(asked) == 2 * (level == 2 and answer is not None)


def test_without_a_sandbox_the_shell_is_refused_and_file_tools_work(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UsageError, match="bubblewrap"):
        bench("shell")
    assert results(bench("files", ("grep", {"pattern": "x"}), "5")) == ["Nothing matches."]
