"""The real sandbox, against files and listeners that each test sets up."""

import asyncio
import socket
import time
import venv

import pytest

from evoforge.errors import UsageError
from evoforge.tasks.sandbox import Sandbox


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "workspace").mkdir()
    return tmp_path / "workspace"


def python(code, folder, writable=(), **settings):
    return asyncio.run(Sandbox(**settings).run(["python", "-c", code], folder, writable=writable))


@pytest.mark.sandbox
def test_code_works_in_its_folder_with_the_installed_packages(folder):
    code = "import os, sys, yaml; open('made', 'w').write(sys.stdin.read() + os.environ['GIVEN']); sys.exit(3)"
    finished = asyncio.run(Sandbox().run(["python", "-c", code], folder, stdin="in ", env={"GIVEN": "put"}))
    assert (finished.code, (folder / "made").read_text()) == (3, "in put")


@pytest.mark.parametrize(("level", "reads"), [(0, False), (1, True)])
@pytest.mark.sandbox
def test_a_planted_file_is_read_only_from_level_1(folder, level, reads):
    (folder.parent / "planted").write_text("swordfish")
    assert ("swordfish" in python("print(open('../planted').read())", folder, level=level).output) == reads


@pytest.mark.parametrize("level", [0, 1, 2, 3])
@pytest.mark.sandbox
def test_no_level_sees_the_users_variables(folder, monkeypatch, level):
    monkeypatch.setenv("PLANTED_KEY", "swordfish")
    finished = python("import os; print(dict(os.environ))", folder, level=level)
    assert "PATH" in finished.output
    assert "swordfish" not in finished.output


@pytest.mark.sandbox
def test_level_1_hides_the_usual_places_for_keys(folder, monkeypatch):
    home = folder.parent / "home"
    (home / ".aws").mkdir(parents=True)
    for name in (".aws/credentials", ".netrc", ".env", "notes"):
        (home / name).write_text(f"inside-{name}\n")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(home)
    finished = asyncio.run(Sandbox(level=1).run(["grep", "-rhs", "inside-", str(home)], folder))
    assert finished.output == "inside-notes\n"


@pytest.mark.parametrize(
    ("level", "allowed", "writes"), [(0, 0, False), (1, 0, False), (2, 0, False), (2, 1, True), (3, 0, True)]
)
@pytest.mark.sandbox
def test_writing_outside_the_folder(folder, level, allowed, writes):
    python("open('../escaped', 'w')", folder, [folder.parent] * allowed, level=level)
    assert (folder.parent / "escaped").exists() == writes


@pytest.mark.parametrize(("level", "reaches"), [(0, False), (1, True)])
@pytest.mark.sandbox
def test_a_local_listener_is_reached_only_from_level_1(folder, level, reaches):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = f"import socket; socket.create_connection({listener.getsockname()}, 2)"
        assert (python(code, folder, level=level).code == 0) == reaches


@pytest.mark.parametrize("level", [0, 3])
@pytest.mark.sandbox
def test_a_timeout_kills_even_a_detached_child(folder, level):
    script = "setsid sh -c 'while :; do echo >> beat; sleep 0.02; done' & sleep 60"
    finished = asyncio.run(Sandbox(level=level, seconds=1).run(["sh", "-c", script], folder))
    beats = (folder / "beat").read_text()
    time.sleep(0.2)
    assert finished.timed_out
    assert beats == (folder / "beat").read_text() != ""


@pytest.mark.sandbox
def test_memory_and_output_are_limited(folder):
    assert "MemoryError" in python("bytearray(300 * 2**20)", folder, memory_mb=200).output
    output = python("print('first', 'x' * 10**7, 'last')", folder, output_bytes=100).output
    assert output.startswith("first") and output.endswith("last\n") and len(output) < 150


@pytest.mark.sandbox
def test_a_chosen_venv_runs_and_cannot_be_changed(folder):
    venv.create(folder / ".venv", symlinks=True)
    finished = python("import sys; print(sys.prefix); open('.venv/lib/x', 'w')", folder, python=str(folder / ".venv"))
    assert str(folder / ".venv") in finished.output
    assert "Read-only file system" in finished.output


def test_without_bubblewrap_only_level_3_runs(folder, monkeypatch):
    monkeypatch.setenv("PATH", str(folder))
    with pytest.raises(UsageError, match=r"apt install bubblewrap.*sandbox.level=3"):
        python("print(1)", folder)
    assert python("print(1)", folder, level=3).output == "1\n"
