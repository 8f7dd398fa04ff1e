import pytest
import toy
from openai_server import OpenAIServer

from evoforge.results import Run


@pytest.fixture(autouse=True)
def brief_reports(monkeypatch):
    """Drawing a report takes longer than one of these runs."""
    monkeypatch.setattr(Run, "report", lambda run: (run.folder / "report.html").write_text("<html></html>"))


@pytest.fixture
def server():
    with OpenAIServer(toy.over_http) as server:
        yield server


@pytest.fixture
def job(server, tmp_path):
    """A later word with the same key replaces one of these."""
    models = ["models.task=[openai/small]", f"models.api_base={server.url}", "models.price=1"]
    return [*toy.write_files(tmp_path), *models, "budget.rollouts=120", f"out={tmp_path / 'run'}"]
