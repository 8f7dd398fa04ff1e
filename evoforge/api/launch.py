"""Wiring a task to the engine. Every way of starting a run ends up here."""

from __future__ import annotations

import asyncio
import contextlib
import shlex
import sys
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evoforge.api.job import Job
from evoforge.api.settings import Settings
from evoforge.data import Splits, fingerprint
from evoforge.errors import EvoforgeError, UsageError
from evoforge.journal import FILE_NAME, FORMAT, Journal, parse_events
from evoforge.models import Budget, Gateway, Limits
from evoforge.models.threads import in_thread
from evoforge.mutation import Scope
from evoforge.results import Run
from evoforge.results.progress import Progress
from evoforge.results.spend import keep_tally, spent
from evoforge.search.loop import Search
from evoforge.search.memory import Memory
from evoforge.search.plan import Plan, make_plan
from evoforge.search.restore import is_same_job, restore
from evoforge.search.state import State
from evoforge.search.verdict import detectable_gain

if TYPE_CHECKING:
    from evoforge.api.cluster import Cluster

DEFAULT_ROLLOUTS = 1000  # where no limit at all is given
DEFAULT_USD = 5.0  # where a model costs money and no dollar limit is given


async def launch(job: Job, settings: Settings) -> Run:
    """Run the search to its verdict. A mistake in the settings is refused before anything is written or spent."""
    journal = Journal()
    budget = Budget(replace(settings.budget), journal)
    gateway = Gateway(settings.models, budget, settings.concurrency or 0)
    async with contextlib.AsyncExitStack() as stack:
        stack.callback(gateway.close)
        stack.callback(journal.close)
        if budget.limits == Limits():
            budget.limits.rollouts = DEFAULT_ROLLOUTS
        if gateway.paid and budget.limits.usd is None:
            budget.limits.usd = DEFAULT_USD
        task = job.make_task(gateway, budget)
        if gateway.holdout and task.seed.harness.model is None:
            raise UsageError("This task calls its own model, so it cannot run on a held-out one. Empty models.holdout.")
        memory = Memory(settings.search.memory)
        splits = memory.without_seen_test_rows(job.splits)
        scope = Scope.pinning(task, gateway, splits.train, settings.search.pin)
        plan = make_plan(splits, budget.limits, settings.search, len(gateway.holdout), task)
        concurrency = job.concurrency
        if settings.executor == "dask":
            cluster = _cluster(settings)
            task = task.offloaded(cluster.remote)
            concurrency = max(concurrency, 2 * await cluster.connect(stack))  # so that no thread waits for its next
        state = State(
            task,
            splits,
            budget,
            journal,
            settings.search,
            settings.archive,
            plan=plan,
            concurrency=settings.concurrency or concurrency,
            seed=settings.seed,
        )
        search = Search(state, scope, plan, memory, settings.operators)
        identity = {"task": task.describe(), "seed": task.seed.to_json(), "data": fingerprint(job.splits)}
        told = {"config": {**job.config, **settings.to_json()}, "withheld": settings.withheld()}
        if settings.out is not None:
            journal.attach(settings.out, resume=settings.resume == "auto")
        if _begin(search, identity, told):
            _write_examples(journal, splits)
            keep_tally(journal)
            if settings.verbose:
                journal.listeners.append(Progress())
            await _run(search, plan, told, identity)
        elif settings.verbose:
            print("This run is finished. To extend it, raise a limit of its budget.", file=sys.stderr)
    run = Run(journal.lines, settings.out)
    if settings.out is not None and not _has_report(settings.out):
        await in_thread(run.report)
    return run


def _cluster(settings: Settings) -> Cluster:
    try:
        from evoforge.api.cluster import Cluster
    except ModuleNotFoundError as error:
        raise UsageError(f"executor=dask needs {error.name}. Install evoforge with its `dask` extra.") from None
    return Cluster(settings.dask)


def _begin(search: Search, identity: Mapping[str, Any], told: Mapping[str, Any]) -> bool:
    """Start the journal, or take up what it holds. False if the run is finished."""
    journal, started = search.state.journal, datetime.now(UTC).isoformat(timespec="seconds")
    start = {"format": FORMAT, "version": version("evoforge"), "started": started, **identity, **told}
    if not journal.lines:
        journal.write("run", **start)
        return True
    if not is_same_job(journal.lines, identity):
        journal.begin_again(start, "start", "reserve", "call")
    return restore(search, journal.lines)


def _has_report(folder: Path) -> bool:
    """Whether a whole report has been written since the journal's last line."""
    report = folder / "report.html"
    fresh = report.exists() and report.stat().st_mtime_ns > (folder / FILE_NAME).stat().st_mtime_ns
    return fresh and report.read_bytes().rstrip().endswith(b"</html>")


async def _run(search: Search, plan: Plan, told: Mapping[str, Any], identity: Mapping[str, Any]) -> None:
    journal = search.state.journal
    ending = {"state": "failed", "reason": "An unexpected error stopped it."}
    try:
        _write_plan(search, plan, told)
        await search.run(identity)
        _write_shortfalls(journal, plan)
        ending = {"state": "finished", "reason": ""}
    except asyncio.CancelledError:
        ending = {"state": "interrupted", "reason": ""}
        raise
    except EvoforgeError as error:
        ending["reason"] = str(error)
        raise
    finally:
        if ending["state"] != "finished" and journal.folder is not None:
            journal.write("notice", text=f"Stopped. Go on with: evoforge resume {shlex.quote(str(journal.folder))}")
        journal.write("end", **ending, spent=spent(journal.lines))


def _write_shortfalls(journal: Journal, plan: Plan) -> None:
    """Say what outages and crashes have cost, since they are in no score."""
    if errors := list(parse_events(journal.lines, "error")):
        said = f"Rollouts that failed, and count against the budget without a score: {len(errors)}."
        journal.write("notice", text=f"{said} The last: {errors[-1]['error']}")
    if (rows := next(parse_events(reversed(journal.lines), "verdict"))["test_rows"]) < plan.test_rows:
        journal.write("notice", text=f"Only {rows} of the {plan.test_rows} planned test rows could be scored.")


def _write_examples(journal: Journal, splits: Splits) -> None:
    """The journal holds the examples, so that an elite's demos and failures can be had without the user's files."""
    written = sum(1 for _ in parse_events(journal.lines, "example"))
    for side, example in [(side, example) for side, examples in vars(splits).items() for example in examples][written:]:
        content = {name: getattr(example, name) for name in ("inputs", "expected", "weight", "group", "tools")}
        journal.write("example", id=example.id, split=side, **content)


def _write_plan(search: Search, plan: Plan, told: Mapping[str, Any]) -> None:
    state, gateway = search.state, search.scope.gateway
    models = gateway.describe()
    state.journal.write(
        "plan",
        **told,
        models=models,
        notional=bool(models) and any(model["notional"] for model in models.values()) and not gateway.paid,
        splits={side: len(examples) for side, examples in vars(state.splits).items()},
        budget=vars(state.budget.limits),
        spent=vars(state.budget.spent),
        **vars(plan),
        detectable_gain=detectable_gain(plan.test_rows) if plan.test_rows and not plan.exact else None,
        estimated_usd=_estimated_usd(search, plan),
    )


def _estimated_usd(search: Search, plan: Plan) -> tuple[float, float] | None:
    """From the cost if every genome is like the seed, to the cost if they grow four times as dear."""
    each, gateway, cap = search.state.task.forecast(), search.scope.gateway, search.state.budget.limits.usd
    if each is None or each.usd is None or plan.rollouts is None:
        return None
    tokens = (each.input_tokens or 0, each.output_tokens or 0)
    reflection = max((gateway.estimate(name, 400 + 4 * tokens[0], 300) or 0.0 for name in gateway.reflect), default=0)
    holdout = sum(gateway.estimate(name, *tokens) or 0.0 for name in gateway.holdout) * 2 * plan.holdout_rows
    rollouts = each.usd * plan.rollouts + holdout
    low, high = (rollouts * growth + reflection * plan.rollouts / 40 for growth in (1, 4))
    return (low, high) if cap is None else (min(low, cap), min(high, cap))
