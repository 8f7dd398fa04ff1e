"""Dask workers and Hydra's launchers, in real processes on this machine."""

import json
import os
import subprocess
import sys
from collections import Counter

import pytest
import toy
from distributed import LocalCluster
from forked import paid_twice, recorded
from openai_server import OpenAIServer

import evoforge
from evoforge.tasks.protocol import Rollout, Task

# It holds what cannot be pickled, notes each call, and kills its process on the 15th.
USERS_CODE = """
import os, pathlib, signal, threading
LOCK, LOG = threading.Lock(), pathlib.Path(__file__).with_name("calls")

def note(what):
    with LOCK, LOG.open("a") as log:
        log.write(f"{os.getpid()} {what!r}\\n")
    if len(LOG.read_text().splitlines()) >= 15:
        try:
            LOG.with_name("killed").touch(exist_ok=False)
        except FileExistsError:
            return
        os.kill(os.getpid(), signal.SIGKILL)

def score(output, expected):
    note(output)
    return output == expected

def evaluate(candidate, example):
    note((candidate, example["text"]))
    return example["label"] == "A" or f"say {example['label']}" in candidate, {"usage": {"tokens": 10, "usd": 0}}

def broken(output):
    return 1 / 0

def stuck(output):
    threading.Event().wait()
"""


@pytest.fixture(autouse=True)
def users_code(tmp_path):
    (tmp_path / "mine.py").write_text(USERS_CODE)


@pytest.fixture(scope="module")
def existing():
    """With Dask's own defaults, under which a lost worker's tasks are run again."""
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", protocol="tcp", dashboard_address="127.0.0.1:0"
    ) as cluster:
        yield cluster


def calls(folder):
    return [line.split(" ", 1) for line in (folder / "calls").read_text().splitlines()]


def test_a_local_cluster_loses_a_worker_and_no_rollout(cli, job, server, tmp_path):
    status = cli("run", *job, "metric=mine.py:score", "executor=dask", "dask.workers=2", "--json")
    assert (tmp_path / "killed").exists() and status["state"] == "finished"
    run = evoforge.load("run")
    assert len(list(run.events("rollout"))) == status["spent"]["rollouts"] <= 120
    assert status["spent"]["tokens"] == server.tokens and not paid_twice(tmp_path / "run")
    workers = {int(pid) for pid, _ in calls(tmp_path)}
    assert len(workers) >= 2 and os.getpid() not in workers
    for pid in workers:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)
    assert cli("resume", "run", "executor=local", "budget.rollouts=250", "--json")["spent"]["rollouts"] > 120


def test_an_evaluator_is_never_called_beyond_the_budget_when_a_worker_is_lost(existing, tmp_path):
    options = {"models": {"reflect": [toy.reflector]}, "budget": {"rollouts": 80}, "verbose": False}
    options |= {"executor": "dask", "dask": {"address": existing.scheduler_address, "workers": 2}}
    run = evoforge.evolve(toy.PROMPT, toy.rows(), evaluator=f"{tmp_path}/mine.py:evaluate", **options)
    lost = list(run.events("error"))  # the call that it was in, and perhaps one whose result it had not yet sent
    assert lost and all("worker that ran it was lost" in event["error"] for event in lost) and run.state == "finished"
    assert len(calls(tmp_path)) == run.spent["rollouts"] == len(list(run.events("rollout"))) + len(lost) <= 80
    assert Counter(event["purpose"] for event in run.events("call"))["task"] == run.spent["rollouts"] - len(lost)


def test_a_task_of_ones_own_runs_whole_on_the_workers(existing):
    class Where(Task):
        seed = evoforge.genome.Genome({"prompt": "Any."})

        async def run(self, genome, example):
            return Rollout(example, 1.0, output=os.getpid())

    dask = {"address": existing.scheduler_address}
    run = evoforge.evolve(data=toy.rows(), task=Where(), executor="dask", dask=dask, budget={"rollouts": 60})
    assert run.state == "finished" and os.getpid() not in {event["output"] for event in run.events("rollout")}


def test_a_metrics_error_on_a_worker_reads_as_it_does_here(cli, job, existing):
    dask = ["executor=dask", f"dask.address={existing.scheduler_address}"]
    assert "mine.py:broken raised ZeroDivisionError" in cli("run", *job, *dask, "metric=mine.py:broken", fails=True)
    assert "did not return within 0.1 s" in cli("resume", "run", "metric=mine.py:stuck", "timeout=0.1", fails=True)


def test_what_cannot_run_on_dask_is_refused_before_spending(cli, job, server, tmp_path):
    with OpenAIServer() as gone:
        nowhere = gone.url.replace("http", "tcp").removesuffix("/v1")
    for words, message in [
        (["executor=dask", "metric=judge"], "calls the run's own models"),
        (["executor=dask", f"dask.address={nowhere}", "dask.wait=0.2"], "No Dask scheduler answers"),
        (["dask.workers=2"], "only with executor=dask"),
        (["executor=ray"], "local or dask"),
    ]:
        assert message in cli("run", *job, *words, fails=True)
    assert not server.requests and not (tmp_path / "run").exists()


def test_a_repeated_sweep_goes_on_where_it_was_also_when_it_has_grown(cli, job, server, tmp_path):
    sweep = ["run", "-m", *job, "budget.rollouts=60", "search=default,prompt_only"]
    cli(*sweep, "seed=1,2")
    assert "already holds a sweep" in cli(*sweep, "seed=1,2", fails=True)
    before = {path: recorded(path) for path in sorted(tmp_path.glob("run/0*"))}
    last = list(before)[-1]
    (last / "journal.jsonl").write_bytes(before[last][:-3000])
    before[last] = recorded(last)
    jobs = cli(*sweep, "seed=1,2,3", "resume=auto", "--json")
    assert [job["state"] for job in jobs] == ["finished"] * 6 and len(list(tmp_path.glob("run/0*"))) == 6
    assert [recorded(path) == lines for path, lines in before.items()] == [True, True, True, False]


@pytest.mark.parametrize("launcher", [["joblib", "hydra.launcher.n_jobs=2"], ["submitit_local"]], ids=lambda x: x[0])
def test_a_sweep_runs_on_a_launcher_and_one_failure_stops_no_other(job, tmp_path, launcher):
    key = "secret-0123456789"
    words = [*job, f"models.task=[{{name:openai/small,params:{{api_key:{key}}}}}]", "budget.rollouts=5,60"]
    command = [sys.executable, "-m", "evoforge", "run", "-m", f"hydra/launcher={launcher[0]}", *launcher[1:]]
    done = subprocess.run(
        [*command, *(w for w in words if w != "budget.rollouts=120"), "--json"],
        capture_output=True,
        text=True,
        cwd=tmp_path,
    )
    refused, finished = json.loads(done.stdout)
    assert done.returncode == 1 and "1 of 2 runs failed" in done.stderr and "Traceback" not in done.stderr
    assert "too small" in refused["error"] and evoforge.load(finished["out"]).state == "finished"
    assert not any(key.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
