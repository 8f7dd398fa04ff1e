import json
import shutil

import pytest

from evoforge.cli.main import main


def pytest_runtest_setup(item):
    if item.get_closest_marker("sandbox") and not shutil.which("bwrap"):
        pytest.skip("needs bubblewrap")


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in a scratch folder, and gives its JSON, its error or all that it printed."""
    monkeypatch.chdir(tmp_path)

    def call(*words, fails=False):
        code = main([str(word) for word in words])
        out, err = capsys.readouterr()
        assert bool(code) == fails, err
        return err if fails else json.loads(out) if "--json" in words else out + err

    return call
