import json
import os
import re
import sys
import threading
import time
from pathlib import Path

import pytest
from openai_server import OpenAIServer

from evoforge.api.improve import improve
from evoforge.api.watch import watch
from evoforge.cli.main import main
from evoforge.errors import ModelUnavailable, UsageError
from evoforge.results import load
from evoforge.review import Reviews, prune, record_event

FILE = b"---\nname: demo\n---\n# Style\n\nBe brief.\n\n```sh\nmake  \n```\n\n# Tests\n\nRun.\n".replace(b"\n", b"\r\n")
RULE = b"- Prefer pathlib.\r\n"


def answer(messages):
    """It names the prompt's topic only if the instructions do."""
    topic = messages[1]["content"].split()[-1]
    return topic if topic in messages[0]["content"] else "No idea."


def reflect(prompt: str):
    choice = re.search(r"`Edit: NAME` with one of ([\w-]+)", prompt)
    missing = re.search(r'exact text "(\w+)"', prompt)[1]
    return f"{f'Edit: {choice[1]}' if choice else ''}\n<<<<<<< SEARCH\n=======\n- Prefer {missing}.\n>>>>>>> REPLACE"


MODELS = {"task": [answer], "reflect": [reflect]}


def evals(count, topics=("pathlib", "pathlib", "pathlib", "brief")):
    chosen = [topics[i % len(topics)] for i in range(count)]
    return [{"id": f"e{i}", "prompt": f"Job {i}: {topic}", "expected": {topic: True}} for i, topic in enumerate(chosen)]


@pytest.fixture(autouse=True)
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("CLAUDE.md").write_bytes(FILE)
    return Path("CLAUDE.md")


def test_a_few_evals_over_http_end_with_a_table_and_a_review_item(file, capsys):
    def serve(body):
        messages = body["messages"]
        return answer(messages) if len(messages) == 2 else reflect(messages[0]["content"])

    rows = evals(4)
    rows[3]["weight"] = 3
    Path("evals.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for _ in range(2):
        record_event({"hook_event_name": "PostToolUseFailure", "tool_name": "Bash", "error": "yarn: not found"})
    with OpenAIServer(serve) as server:
        models = ["models.task=[openai/small]", f"models.api_base={server.url}", "models.price=0"]
        assert main(["improve", "CLAUDE.md", "data.path=evals.jsonl", *models]) == 0
    printed = capsys.readouterr().out
    assert re.search(r"e0 +train +1 +0.00 +1.00", printed) and re.search(r"search estimate\) +0.50 +1.00", printed)
    assert "Bash failed 2 times: yarn: not found" in json.dumps(server.requests)
    [item] = Reviews().items()
    assert (item.state, item.verdict, file.read_bytes()) == ("pending", "untested", FILE)
    assert item.id in printed
    Reviews().approve(item.id)
    assert file.read_bytes().count(RULE) == 1 and file.read_bytes().replace(RULE, b"") == FILE


def test_auto_approval_is_off_by_default_and_needs_a_fresh_test_set(file, tmp_path_factory):
    first = improve(file, evals(80), models=MODELS, verbose=False)
    assert (first.verdict, first.review.state) == ("accepted", "pending")
    auto = {"models": MODELS, "review": {"auto_approve": 0.1}, "verbose": False}
    renamed = [row | {"id": f"new-{row['id']}", "weight": 2} for row in evals(80)]
    second = improve(file, renamed, **auto)
    assert second.verdict == "accepted" and "earlier run has used its test set" in second.notes[0]
    assert file.read_bytes() == FILE
    root = tmp_path_factory.mktemp("fresh")
    with pytest.raises(UsageError, match="too small"):
        improve(file, evals(80), root=root, budget={"rollouts": 2}, **auto)
    assert improve(file, evals(80), root=root, **auto).review.by == "auto-approval"
    assert RULE in file.read_bytes()


def test_with_nothing_to_offer_there_is_no_review_item(file):
    def vandal(prompt: str):
        return "Edit: style\n<<<<<<< SEARCH\nmake  \n=======\npathlib\n>>>>>>> REPLACE"

    outcome = improve(file, evals(4), models={"task": [answer], "reflect": [vandal]})
    assert outcome.verdict == "rejected_no_fix"
    assert "the section style changes a fenced block" in {each.reason for each in outcome.run.candidates.values()}
    assert improve(file, evals(4, ["brief"]), models=MODELS).verdict == "skipped_all_clean"
    assert improve(file, evals(4), models={"task": [answer]}).verdict == "skipped_no_llm"
    assert Reviews().items() == []


def test_a_full_queue_refuses_before_anything_is_spent(file):
    improve(file, evals(4), models=MODELS)
    with pytest.raises(UsageError, match="queue is full"):
        improve(file, evals(4), models={"task": [pytest.fail]}, review={"limit": 1})


STAND_IN = """
import json, os, sys
print("a warning", file=sys.stderr)
arguments, topic = sys.argv[1:], sys.stdin.read().split()[-1]
assert arguments[arguments.index("--setting-sources") + 1] == "" and os.listdir() == ["CLAUDE.md"]
known = topic in open(arguments[arguments.index("--append-system-prompt-file") + 1]).read()
failed = "LOGGED_OUT" in os.environ
print(json.dumps({
    "type": "result", "subtype": "success", "is_error": failed, "total_cost_usd": 0.01,
    "result": "Please log in" if failed else topic * known, "usage": {"input_tokens": 7, "output_tokens": 3},
}))
"""


def test_the_claude_preset_on_a_stand_in_program(file, tmp_path_factory, monkeypatch):
    program = tmp_path_factory.mktemp("bin") / "claude"
    program.write_text(f"#!{sys.executable} -S\n{STAND_IN}")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    outcome = improve(file, evals(4), agent="claude", models={"reflect": [reflect]})
    assert outcome.details["search_estimate"] == {"before": 0.25, "after": 1.0}
    assert {event["usd"] for event in outcome.run.events("rollout")} == {0.01}
    assert outcome.run.last("plan")["budget"]["usd"] == 5
    monkeypatch.setenv("LOGGED_OUT", "1")
    with pytest.raises(ModelUnavailable, match="Please log in"):
        improve(file, evals(4), agent="claude", models={"reflect": [reflect]})


def test_an_agent_command_gets_the_prompt_as_text_and_never_the_real_file(file):
    Path("agent.sh").write_text('cat CLAUDE.md; echo "$1" | grep -c "touch"; echo spoilt > CLAUDE.md; echo pathlib >&2')
    rows = [{"prompt": f"$(touch {Path('ran').absolute()}) {{file}}", "expected": ["pathlib", "\n1\n"]}]
    outcome = improve(file, rows, agent=["sh", "agent.sh", "{prompt}"], models={"reflect": [reflect]})
    assert outcome.details["search_estimate"] == {"before": 0.5, "after": 1.0}
    assert file.read_bytes() == FILE and not Path("ran").exists()


def test_watch_ignores_its_own_writes_and_keeps_one_budget(file):
    outcomes, stop = [], threading.Event()
    saves = watch(file, evals(4), models=MODELS, budget={"rollouts": 40}, stop=stop, verbose=False)
    thread = threading.Thread(target=lambda: outcomes.extend(saves), daemon=True)
    thread.start()

    def save(number):
        file.write_bytes(FILE + f"Save {number}.\r\n".encode())
        deadline = time.monotonic() + 60
        while len(outcomes) < number and thread.is_alive() and time.monotonic() < deadline:
            time.sleep(0.05)

    save(1)
    Reviews().approve(outcomes[0].review.id)
    time.sleep(1)
    assert len(outcomes) == 1
    for number in range(2, 12):
        save(number)
    thread.join(10)
    alive = thread.is_alive()
    stop.set()
    assert not alive and len(outcomes) >= 2
    assert sum(outcome.run.spent["rollouts"] for outcome in outcomes) <= 40


def test_pruning_keeps_a_runs_lineage(file):
    run = improve(file, evals(4), models=MODELS).run
    assert prune(1)["files"] == 0 and prune(0)["files"] == 1
    pruned = load(run.folder)
    assert pruned.lineage() == run.lineage() and pruned.status() == run.status()
    assert {event["output"] for event in pruned.events("rollout")} == {None}
