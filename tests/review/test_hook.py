import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from evoforge.cli.main import main
from evoforge.review import prune, rate, record_event, recurring_failures, versions

pytestmark = pytest.mark.usefixtures("reviews")


def failure(command="npm test", error="Exit code 127\nsh: 1: jest: not found", conversation="one"):
    event = {"hook_event_name": "PostToolUseFailure", "tool_name": "Bash", "session_id": conversation}
    return event | {"tool_input": {"command": command}, "error": error}


def stored():
    return "".join(path.read_text() for path in Path(".evoforge/tracking").iterdir())


def hook(given, *words):
    command = [sys.executable, "-X", "importtime", "-m", "evoforge", "hook", *words]
    return subprocess.run(command, input=given, capture_output=True)


@pytest.mark.parametrize(
    ("given", "words"),
    [(b"", []), (b"\xff\x00{", []), (b"[1]", []), (b"[" * 100_000, []), (b"{}", ["--no-such-option"])],
    ids=["empty", "binary", "a list", "deep", "a wrong option"],
)
def test_the_hook_exits_0_whatever_it_is_given(given, words):
    done = hook(given, *words)
    assert (done.returncode, done.stdout) == (0, b"")


def test_the_hook_records_without_loading_the_engine_and_survives_a_broken_state():
    done = hook(json.dumps(failure()).encode())
    assert "jest: not found" in stored()
    assert not any(name in done.stderr for name in (b"asyncio", b"numpy", b"evoforge.models", b"filelock"))
    Path(".evoforge/format").write_text("99")
    done = hook(json.dumps(failure()).encode())
    assert done.returncode == 0 and b"newer evoforge" in done.stderr


@pytest.mark.parametrize(
    "form",
    [
        "export OPENAI_API_KEY={}",
        "DB_PASSWORD='two {}' ./run",
        "curl -H 'Authorization: Basic {}' localhost",
        "curl -H 'X-Api-Key: {}' localhost",
        "curl -u me:{} localhost",
        "psql postgres://me:{}@localhost/db",
        "GET /a?access_token={}&b=1",
        '{{"client_secret": "{}"}}',
        "deploy --password {}",
        "mysql -uroot -p{}",
        "aws configure set aws_secret_access_key {}",
        "bad ghp_{}",
        "bad sk-ant-{}",
        "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
        "an unnamed A1b2C3d4E5f6{}",
    ],
)
def test_secrets_are_redacted(form):
    text = form.format("opensesamenow")
    record_event(failure(text, "x\n" * 20_000 + text))
    assert "sesame" not in stored() and "***" in stored()


def test_a_secret_variable_is_redacted_and_an_ordinary_error_is_kept(monkeypatch):
    monkeypatch.setenv("TEAM_TOKEN", "opensesamenow")
    error = "KeyError: 'name' in tests/unit/test_user_profiles_2024_migration.py"
    record_event(failure("echo opensesamenow", error))
    record_event({"hook_event_name": "PostToolUse", "tool_name": "Read", "tool_response": "private words"})
    assert "sesame" not in stored() and "private" not in stored() and error in stored()


def test_each_version_has_its_own_record(capsys):
    Path("CLAUDE.md").write_text("first")
    record_event(failure())
    Path("CLAUDE.md").write_text("second")
    record_event({"hook_event_name": "SessionEnd", "session_id": "one"})
    record_event({"hook_event_name": "PostToolUse", "session_id": "two", "tool_name": "Edit"})
    record_event(failure() | {"is_interrupt": True})
    assert main(["feedback", "down", "--note", "Too wordy.", "--json"]) == 0
    counts = [
        [version[key] for key in ("current", "successes", "failures", "conversations", "down", "notes")]
        for version in json.loads(capsys.readouterr().out)
    ]
    assert counts == [[False, 0, 1, 1, 0, []], [True, 1, 0, 0, 1, ["down: Too wordy."]]]


def test_recurring_failures_outlast_pruning(monkeypatch):
    Path("AGENTS.md").write_text("rules")
    for number in range(3):
        record_event(failure(f"cat /a/{number}", f"cat: /a/{number}: No such file or directory"))
    record_event(failure())
    rate(False, note="It ignores the linter.")
    failed, complaint = recurring_failures("AGENTS.md")
    assert failed.startswith("Bash failed 3 times, as on `cat /a/2`") and "linter" in complaint
    record = versions()
    assert prune(30)["files"] == prune(0)["files"] == 0
    later = time.time() + 40 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    assert prune(30)["files"] == 1 and "/a/2" not in stored()
    assert versions() == record
    assert recurring_failures("AGENTS.md") == ["Bash failed 3 times: cat: PATH No such file or directory", complaint]


def test_the_printed_command_never_imports_the_projects_own_modules(capsys):
    assert main(["hook", "--settings"]) == 0
    [hook] = json.loads(capsys.readouterr().out)["hooks"]["PostToolUseFailure"][0]["hooks"]
    for name in ("random", "token", "evoforge"):
        Path(f"{name}.py").write_text("raise SystemExit(2)")
    assert subprocess.run(hook["command"], shell=True, input=json.dumps(failure()).encode()).returncode == 0
    assert "jest: not found" in stored()
