"""The committed example: a real sweep in format 1, and the notebooks that read it."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from evoforge.results import load_sweep

ROOT = Path(__file__).parents[2]


def test_format_1_still_opens():
    sweep = load_sweep(ROOT / "archives" / "example")
    assert [len(runs) for runs in sweep.settings.values()] == [2, 2]
    for run in sweep.runs.values():
        assert run.start["format"] == 1
        assert all(elite.genome.id == elite.id for elite in run.elites)
        assert run.select("best").id == run.recommended.id
        tested = run.sql("SELECT genome, avg(score) FROM rollouts WHERE split = 'test' GROUP BY ALL")
        assert dict(tested.values) == pytest.approx({c.id: c.test_score for c in (run.seed, run.best)})
        assert run.best.export(format="messages").content["messages"][-1]["content"].startswith("{text}")


@pytest.mark.parametrize("name", ["archive", "lineage", "sweep"])
def test_a_notebook_runs_and_draws(name):
    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, timeout=180, resources={"metadata": {"path": ROOT / "notebooks"}}).execute()
    shown = {kind for cell in notebook.cells for output in cell.get("outputs", ()) for kind in output.get("data", ())}
    assert {"image/png", "text/html"} <= shown
