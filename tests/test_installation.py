"""The package as it is shipped, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder into which a wheel of the project has been built and installed, without its dependencies."""
    source, target = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("target")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    for name in ("evoforge", "configs"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation", "--no-index"]
    subprocess.run([*pip, "--target", target, source], check=True)
    return target


def test_the_wheel_holds_every_file(installed):
    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("*.*") if "__pycache__" not in path.parts}

    assert files(installed / "evoforge") == files(ROOT / "evoforge") | {"configs" / p for p in files(ROOT / "configs")}


@pytest.mark.real_model
def test_a_short_run_on_a_real_model(installed, tmp_path):
    command = [sys.executable, "-m", "evoforge", "run", "experiment=smoke", "out=run", "--json"]
    env = {**os.environ, "PYTHONPATH": str(installed)}
    status = json.loads(subprocess.run(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, check=True).stdout)
    assert status["state"] == "finished" and status["cells"] >= 2
    assert 0 < status["spent"]["rollouts"] <= 100 and status["spent"]["tokens"] > 1000
    assert (tmp_path / "run" / "report.html").exists()
