"""What `improve`, `watch` and `repair` share: runs within one overall budget, which end as review items."""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

from evoforge.api.job import Job
from evoforge.api.launch import launch
from evoforge.api.settings import Settings, read_group
from evoforge.errors import BudgetExhausted, UsageError
from evoforge.journal import FILE_NAME, journal_lines, parse_events
from evoforge.models import Budget, Gateway, Limits
from evoforge.results import Run
from evoforge.results.spend import spent
from evoforge.review import Change, Review, Reviews, ReviewSettings
from evoforge.review.folder import Place, stamp
from evoforge.tasks.protocol import Task

_NO_ITERATION = ("seed", "assemble", "memory")  # the makers of candidates that take none


@dataclass(frozen=True)
class Outcome:
    """What came of one attempt to improve a file or repair a project.

    Attributes:
        verdict: None for a dry run.
        report: The evidence, for a person. `details` holds it as JSON.
        review: The item that it left in the queue, if it had a change to offer.
        branch: The git branch that the change was committed to, on request.
        notes: What else the user should know, such as why the item was not approved automatically.
    """

    verdict: str | None
    report: str
    details: Mapping[str, Any] = field(default_factory=dict)
    run: Run | None = None
    review: Review | None = None
    branch: str | None = None
    notes: Sequence[str] = ()


class Proposer:
    """Starts runs one after another, each with what the earlier ones left of the budget, and queues their results.

    Args:
        several: Whether there may be more than one run. Then `out` is a folder of runs.
    """

    def __init__(self, kind: str, settings: Settings, review: Any, root: Place, *, several: bool = False) -> None:
        self.kind, self.settings, self.reviews = kind, settings, Reviews(root)
        self._review, self._several = read_group(ReviewSettings, review, "review."), several
        self._left, self._test_is_fresh, self.runs = replace(settings.budget), False, 0

    def no_room(self) -> str:
        """Why the queue can take no more, or the empty string."""
        if (waiting := len(self.reviews.waiting())) < self._review.limit:
            return ""
        return f"The review queue is full, with {waiting} pending. Decide some, or raise review.limit."

    def check_room(self) -> None:
        if reason := self.no_room():
            raise UsageError(reason)

    async def run(self, job: Job, settings: Settings, seen: Collection[str], sealed: Collection[str]) -> Run:
        """Launch the job, and keep it in the ledger however it ends.

        `settings.budget` is this run's own share. `seen` and `sealed` are keys of the cases that it searches on and
        that it is tested on, which tell later runs whether their test set is fresh.
        """
        self.check_room()
        store = self.reviews.store
        limits = {unit: _least(limit, getattr(self._left, unit)) for unit, limit in vars(settings.budget).items()}
        if self.runs and (
            gone := [unit for unit, limit in limits.items() if limit == 0 != getattr(self.settings.budget, unit)]
        ):
            raise BudgetExhausted(f"The overall budget.{gone[0]} is spent.")
        with store.open(create=True) as history:
            started = stamp(time.time(), f"%Y-%m-%d-%H%M%S-{self.kind}")
            id = next(id for n in count(1) if (id := started if n == 1 else f"{started}-{n}") not in history.runs)
            out = settings.out / id if settings.out and self._several else settings.out or store.make("runs") / id
            used = {key for run in history.runs.values() if run.get("spent") != {} for key in run["cases"]}
            self._test_is_fresh = bool(sealed) and used.isdisjoint(sealed)
            store.write("started", run=id, kind=self.kind, folder=store.name(out.absolute()), cases=[*seen, *sealed])

        def make_task(gateway: Gateway, budget: Budget) -> Task:
            if limits["usd"] is not None:  # as `launch` sets a default cap: late, so that it refuses no callable model
                budget.limits.usd = limits["usd"]
            return job.make_task(gateway, budget)

        asked = Limits(**limits | ({"usd": None} if self.settings.budget.usd is None else {}))
        verdict, earlier = None, _spent(out)
        try:
            run = await launch(replace(job, make_task=make_task), replace(settings, budget=asked, out=out))
            verdict = run.verdict
            return run
        except UsageError as error:
            if self.runs and "budget" in str(error):
                raise BudgetExhausted("What is left of the overall budget is too little for another run.") from None
            raise
        finally:
            took = {unit: amount and amount - (earlier.get(unit) or 0) for unit, amount in _spent(out).items()}
            took = took if any(took.values()) else {}
            with store.open():
                store.write("ended", run=id, verdict=verdict, spent=took)
            if took:
                self._deduct(out, took)

    def offer(self, outcome: Outcome, changes: Sequence[Change], title: str, gain: float | None) -> Outcome:
        """Queue the last run's change, and approve it if the settings and the evidence allow."""
        assert outcome.verdict is not None and outcome.run is not None and outcome.run.folder is not None
        review = self.reviews.propose(
            changes,
            kind=self.kind,
            title=title,
            verdict=outcome.verdict,
            gain=gain,
            evidence=outcome.report,
            run=self.reviews.store.name(outcome.run.folder.absolute()),
            settings=self._review,
        )
        notes = list(outcome.notes)
        threshold = self._review.auto_approve
        if threshold is not None and (reason := self.reviews.auto_approve(review.id, threshold, self._test_is_fresh)):
            notes.append(f"It was not approved automatically, because {reason}.")
        return replace(outcome, review=self.reviews.get(review.id), notes=notes)

    def _deduct(self, out: Path, took: Mapping[str, float | None]) -> None:
        """A dollar cap that the first run was given by default is the overall one too."""
        events = list(parse_events(journal_lines(out), "plan", "candidate"))
        if self._left.usd is None and events:
            self._left.usd = events[0]["budget"]["usd"]
        children = sum(event["event"] == "candidate" and event["operator"] not in _NO_ITERATION for event in events)
        for unit, amount in {**took, "iterations": children}.items():
            if (limit := getattr(self._left, unit)) is not None and amount:
                setattr(self._left, unit, max(0, limit - amount))
        self.runs += 1


def _spent(out: Path) -> dict[str, float | None]:
    lines = list(journal_lines(out)) if (out / FILE_NAME).exists() else []
    return spent(lines) if lines else {}


def _least(first: float | None, second: float | None) -> Any:
    return min((limit for limit in (first, second) if limit is not None), default=None)
