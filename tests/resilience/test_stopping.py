"""Real processes that are stopped in the middle."""

import resource
import signal

import pytest
from forked import Forked, paid_twice, recorded

import evoforge

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.mark.parametrize(
    ("sent", "status", "requests"),
    [(signal.SIGINT, 130, 30), (signal.SIGTERM, 143, 50), (signal.SIGKILL, -9, 3), (signal.SIGKILL, -9, 60)],
)
def test_a_stopped_run_goes_on_with_all_that_it_recorded(cli, job, server, tmp_path, sent, status, requests):
    process = Forked("run", *job, "budget.rollouts=160", "budget.tokens=30000")
    assert process.until(lambda: len(server.requests) >= requests)
    code, said = process.stop(sent)
    assert code == status and "Traceback" not in said
    assert sent == signal.SIGKILL or f"evoforge resume {tmp_path / 'run'}" in said
    before, stopped = recorded(tmp_path / "run"), cli("status", "run", "--json")
    assert stopped["state"] == "interrupted" and stopped["spent"]["tokens"] >= server.tokens

    done = cli("resume", "run", "--json")
    assert done["state"] == "finished" and done["best"]["test_score"] is not None
    assert recorded(tmp_path / "run").startswith(before) and not paid_twice(tmp_path / "run")
    assert server.tokens <= done["spent"]["tokens"] <= 30000 and done["spent"]["rollouts"] <= 160


def test_a_full_disk_stops_the_spending(cli, job, server, tmp_path):
    process = Forked("run", *job, prepare=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000)))
    code, said = process.wait()
    assert code == 1 and "The journal cannot be written" in said and "Traceback" not in said
    assert evoforge.load(tmp_path / "run").spent["tokens"] >= server.tokens > 0
    before = recorded(tmp_path / "run")
    assert cli("resume", "run", "--json")["state"] == "finished"
    assert recorded(tmp_path / "run").startswith(before) and not paid_twice(tmp_path / "run")


def test_a_live_run_has_one_writer_and_any_reader_and_a_dead_ones_lock_is_passed(cli, job, server):
    server.faults = iter([None] * 30 + ["hang"] * 100)
    process = Forked("run", *job, "resume=auto")
    assert process.until(lambda: len(server.requests) > 30)
    assert "Another process is writing" in cli("resume", "run", fails=True)
    assert cli("status", "run", "--json")["state"] == "running"
    assert cli("sql", "run", "SELECT count(*) AS n FROM rollouts", "--json")[0]["n"] >= 10
    process.stop(signal.SIGKILL)
    server.faults = iter(())
    assert cli("run", *job, "resume=auto", "--json")["state"] == "finished"
