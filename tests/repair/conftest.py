import subprocess
from pathlib import Path

import pytest


def git(*words):
    return subprocess.check_output(["git", "-c", "user.name=Ada", "-c", "user.email=ada@localhost", *words], text=True)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Makes the working folder a git repository with these files committed, and returns a way to call git."""
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)

    def make(files):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(text.encode())
        git("init", "-q")
        git("add", "-A")
        git("commit", "-qm", "Start")
        return git

    return make
