import json
import sys
from pathlib import Path

import pytest
import toy

from evoforge.cli.main import main
from evoforge.results import Run

ROOT = Path(__file__).parents[2]
sys.path[:0] = [str(Path(__file__).parent), str(ROOT / "benchmarks")]  # for phrase_sets and results_speed

MARKUP = '</pre></template><script>document.title = "run"</script><img src=x onerror="document.title = \'run\'">'


@pytest.fixture(scope="session")
def markup():
    return MARKUP


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """A finished run on scripted models, whose prompt holds markup."""
    return toy.evolve(prompt=f"{toy.PROMPT} {MARKUP}", out=tmp_path_factory.mktemp("runs") / "toy")


@pytest.fixture(scope="session")
def altered(run):
    """That run in memory, with fields of some kinds of event replaced."""

    def make(**changes):
        events = [{**event, **changes.get(event["event"], {})} for event in run.events()]
        return Run([json.dumps(event, separators=(",", ":")) + "\n" for event in events])

    return make


@pytest.fixture
def command(capsys):
    """Runs the command line, and gives what it printed, parsed if that is JSON. A failure gives its message."""

    def call(*words, fails=False):
        code = main(list(map(str, words)))
        out, err = capsys.readouterr()
        assert bool(code) == fails, err
        return err if fails else json.loads(out) if "--json" in words else out

    return call
