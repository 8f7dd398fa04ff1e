import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from evoforge.cli.main import main
from evoforge.errors import UsageError
from evoforge.review import Reviews, ReviewSettings, stats

OLD = {"a.py": b"\xef\xbb\xbfold a\r\nmixed\n\xff", "b.sh": b"old b"}
NEW = {"a.py": b"new a\n", "b.sh": b"new b\n", "c.py": b"a new file\n"}


@pytest.fixture
def item(propose):
    for (name, content), mode in zip(OLD.items(), (0o440, 0o751), strict=True):
        Path(name).write_bytes(content)
        Path(name).chmod(mode)
    return propose(NEW)


def files(folder="."):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def modes():
    return [Path(name).stat().st_mode & 0o777 for name in OLD]


def cli(capsys, *words):
    assert main([*words, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_nothing_changes_until_approval_and_rollback_restores_bytes_and_modes(item, capsys):
    assert [(row["id"], row["state"]) for row in cli(capsys, "review", "list")] == [(item.id, "pending")]
    assert "+new b\n" in cli(capsys, "review", "show", item.id[:4])["diff"]
    assert files() == OLD
    assert cli(capsys, "review", "approve", item.id, "--by", "Ada")["by"] == "Ada"
    assert (files(), modes()) == (NEW, [0o440, 0o751])
    Path("b.sh").chmod(0o600)
    assert [snapshot["id"] for snapshot in cli(capsys, "rollback")] == [item.id]
    undo = cli(capsys, "rollback", item.id)["id"]
    assert (files(), modes()) == (OLD, [0o440, 0o751])
    assert cli(capsys, "review", "list")[0]["state"] == "rolled_back"
    cli(capsys, "rollback", undo)
    assert (files(), modes()) == (NEW, [0o440, 0o600])
    assert cli(capsys, "review", "list")[0]["state"] == "approved"


@pytest.mark.parametrize("how", ["edited", "deleted", "linked", "created"])
def test_approval_changes_nothing_if_any_file_has_changed(reviews, item, how):
    if how in ("deleted", "linked"):
        Path("b.sh").rename("elsewhere")
    if how == "linked":
        Path("b.sh").symlink_to("elsewhere")
    elif how != "deleted":
        Path("b.sh" if how == "edited" else "c.py").write_text("mine")
    before = files()
    with pytest.raises(UsageError, match="changed after"):
        reviews.approve(item.id)
    assert files() == before


def test_rollback_does_not_destroy_later_edits(reviews, item):
    reviews.approve(item.id)
    Path("b.sh").write_bytes(b"my later edit")
    with pytest.raises(UsageError, match=r"b\.sh changed after"):
        reviews.rollback(item.id)
    assert files() == NEW | {"b.sh": b"my later edit"}
    kept = reviews.rollback(item.id, anyway=True)
    assert files() == OLD
    reviews.rollback(kept.id)
    assert files() == NEW | {"b.sh": b"my later edit"}


KILLED = """
import os, signal, sys
from evoforge.review import Reviews

action, id, steps = sys.argv[1], sys.argv[2], int(sys.argv[3])

def counted(function):
    def call(*arguments):
        global steps
        if (steps := steps - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return function(*arguments)
    return call

os.replace, os.fsync = counted(os.replace), counted(os.fsync)
getattr(Reviews(), action)(id)
"""


@pytest.mark.parametrize("action", ["approve", "rollback"])
def test_killed_at_any_step_the_files_are_all_old_or_all_new(reviews, item, tmp_path_factory, action):
    if action == "rollback":
        reviews.approve(item.id)
    torn, endings = 0, set()
    for steps in itertools.count():
        folder = shutil.copytree(".", tmp_path_factory.mktemp("killed") / "project")
        code = subprocess.run([sys.executable, "-c", KILLED, action, item.id, str(steps)], cwd=folder).returncode
        torn += files(folder) not in (OLD, NEW)
        [recovered] = Reviews(folder).items()
        assert files(folder) == (NEW if recovered.state == "approved" else OLD)
        if code != -signal.SIGKILL:
            break
        endings.add(recovered.state)
    assert code == 0 and torn >= 3 and len(endings) == 2
    assert files() == (NEW if action == "rollback" else OLD), "a copy of a project must not write to the original"


def test_a_failed_write_undoes_the_others(reviews, item, monkeypatch):
    replace = os.replace

    def full_disk(source, target):
        if Path(target).name == "c.py":
            raise OSError("No space left on device")
        replace(source, target)

    monkeypatch.setattr(os, "replace", full_disk)
    with pytest.raises(OSError, match="No space"):
        reviews.approve(item.id)
    assert (files(), modes(), reviews.get(item.id).state) == (OLD, [0o440, 0o751], "pending")


def test_a_link_stays_a_link(reviews, propose):
    Path("AGENTS.md").write_text("old")
    Path("CLAUDE.md").symlink_to("AGENTS.md")
    reviews.approve(propose({"CLAUDE.md": b"new"}).id)
    assert Path("CLAUDE.md").is_symlink() and Path("AGENTS.md").read_text() == "new"


def test_a_rejection_needs_a_note_and_is_final(reviews, item, capsys):
    assert main(["review", "reject", item.id]) == 1
    assert "--note" in capsys.readouterr().err
    rejected = reviews.reject(item.id, "Too clever.", by="Ada")
    assert (rejected.state, rejected.by, rejected.note) == ("rejected", "Ada", "Too clever.")
    with pytest.raises(UsageError, match="is rejected"):
        reviews.approve(item.id, anyway=True)


def test_items_expire_and_are_superseded(reviews, propose):
    expired = propose({"a": b"1"}, settings=ReviewSettings(days=1e-12))
    with pytest.raises(UsageError, match="is expired"):
        reviews.approve(expired.id)
    propose({"a": b"2"})
    Path("a").write_text("saved since")
    propose({"a": b"3"})
    propose({"a": b"4"})
    assert [item.state for item in reviews.items()] == ["expired", "superseded", "pending", "pending"]


@pytest.mark.parametrize(
    ("verdict", "gain", "fresh", "reason"),
    [
        ("accepted", 0.5, True, ""),
        ("accepted", 0.1, True, "its gain is not above 0.1"),
        ("accepted", 0.5, False, "an earlier run has used its test set"),
        ("untested", 0.5, True, "its verdict is untested, not accepted"),
    ],
)
def test_auto_approval(reviews, propose, verdict, gain, fresh, reason):
    assert reviews.auto_approve(propose({"a": b"1"}, verdict, gain=gain).id, 0.1, fresh) == reason
    assert Path("a").exists() == (not reason)


def test_repeated_rollbacks_pause_auto_approval_until_it_is_reset(reviews, propose, capsys):
    for name in "ab":
        item = propose({name: b"1"})
        assert reviews.auto_approve(item.id, 0, True) == ""
        reviews.rollback(item.id)
    item = propose({"c": b"1"})
    assert "breaker" in reviews.auto_approve(item.id, 0, True)
    assert "--reset-breaker" in cli(capsys, "stats")["recommendation"]
    assert cli(capsys, "stats", "--reset-breaker")["health"]["status"] == "ok"
    assert reviews.auto_approve(item.id, 0, True) == ""


@pytest.mark.parametrize("reading", [0, 60])
def test_stats_tell_rubber_stamping_from_reading(reviews, propose, monkeypatch, reading):
    items = [propose({name: b"1"}) for name in "abcd"] + [propose({"e": b"1"}, "rejected_overfitting")]
    for item in items:
        reviews.diff(item.id)
    later = time.time() + reading
    monkeypatch.setattr(time, "time", lambda: later)
    with pytest.raises(UsageError, match="--anyway"):
        reviews.approve(items[-1].id)
    for item in items:
        reviews.approve(item.id, anyway=True)
    found = stats()
    assert found["reviews"]["rubber_stamping"] == (not reading)
    assert found["reviews"]["against_evidence"] == [items[-1].id]
    assert items[-1].id in found["recommendation"]
    assert [sum(row["approved"] for row in found[period].values()) for period in ("days", "months")] == [5, 5]


def test_the_state_is_versioned_ignored_by_git_and_not_made_by_reading(reviews, propose):
    assert (reviews.items(), stats()["days"], os.listdir()) == ([], {}, [])
    subprocess.run(["git", "init", "-q"], check=True)
    propose({"a": b"1"})
    assert subprocess.check_output(["git", "status", "--porcelain"]) == b""
    with Path(".evoforge/ledger.jsonl").open("a") as ledger:
        ledger.write('{"time": 1, "event": "appro')
    propose({"b": b"1"})
    assert len(reviews.items()) == 2
    Path(".evoforge/format").write_text("2")
    with pytest.raises(UsageError, match="newer evoforge"):
        Reviews()
