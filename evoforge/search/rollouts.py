"""The only place where a genome is run: cached, within the budget, and journalled."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import TypeVar

from evoforge.data import Example, Splits
from evoforge.errors import BudgetExhausted, CallFailed, ModelUnavailable
from evoforge.genome import Genome
from evoforge.journal import Journal
from evoforge.models import Budget
from evoforge.tasks.protocol import Job, Rollout, Task

_MOST_FAILURES = 30  # in a row, after which the task counts as down
T = TypeVar("T")


class Rollouts:
    """Runs (genome, example) jobs. One whose result is held is not run again.

    Attributes:
        results: Every rollout so far, by genome id and then example id.
        on_result: Told of each new rollout, with its genome's id and purpose.
        load: The jobs that are running or waiting for a slot. `on_room` is called whenever it has fallen.
        exhausted: A job was left out because it did not fit in the budget.
    """

    def __init__(self, task: Task, splits: Splits, budget: Budget, journal: Journal, concurrency: int) -> None:
        self.results: dict[str, dict[str, Rollout]] = {}
        self.on_result: Callable[[str, Rollout, str], None] = lambda *_: None
        self.on_room: Callable[[], None] = lambda: None
        self.load = 0
        self.exhausted = False
        self.last_error = ""
        self.examples = {example.id: example for examples in vars(splits).values() for example in examples}
        self.side = {example.id: side for side, examples in vars(splits).items() for example in examples}
        self._task, self._budget, self._journal = task, budget, journal
        self._slots = asyncio.Semaphore(concurrency)
        self.concurrency = concurrency
        self._running: dict[tuple[str, str], asyncio.Event] = {}
        self._failures = 0
        self._busy, self._busy_since, self._timed = 0.0, 0.0, 0

    @property
    def seconds_each(self) -> float:
        """The time for which rollouts have been running, shared among them. Waiting for a reflector is left out."""
        return (self._busy + (time.monotonic() - self._busy_since) * bool(self._running)) / max(self._timed, 1)

    @property
    def in_flight(self) -> set[str]:
        """The ids of the genomes that have jobs under way."""
        return {genome for genome, _ in self._running}

    def of(self, genome: Genome) -> dict[str, Rollout]:
        return self.results.get(genome.id, {})

    async def run(self, jobs: Sequence[Job], purpose: str) -> list[Rollout | None]:
        """The rollout of each job, or None where the budget ran out or the provider failed."""
        keyed = {(genome.id, example.id): (genome, example) for genome, example in jobs}
        others = {self._running[key] for key in keyed if key in self._running}
        new = {key: job for key, job in keyed.items() if key not in self._running and key[1] not in self.of(job[0])}
        done = asyncio.Event()
        if not self._running:
            self._busy_since = time.monotonic()
        self._running.update(dict.fromkeys(new, done))
        self.load += len(new)
        try:
            todo = list(new.values())
            size = max(1, min(self._task.batch_size, -(-len(todo) // self.concurrency)))
            await together(self._in_a_slot(todo[i : i + size], purpose) for i in range(0, len(todo), size))
        finally:
            for key in new:
                del self._running[key]
            if new and not self._running:
                self._busy += time.monotonic() - self._busy_since
            done.set()
        for other in others:
            await other.wait()
        return [self.of(genome).get(example.id) for genome, example in jobs]

    def forget_unexplained(self, genome: Genome) -> list[Example]:
        """After a resume, a few of its worst train examples whose traces the task needs and a journal cannot hold."""
        done = self.of(genome)
        train = [rollout for id, rollout in done.items() if self.side[id] == "train"]
        if any(map(self._task.explains, train)):
            return []
        return [done.pop(rollout.example.id).example for rollout in sorted(train, key=lambda r: r.score)[:3]]

    def remember(self, genome: str, rollout: Rollout, purpose: str) -> None:
        self.results.setdefault(genome, {})[rollout.example.id] = rollout
        self.on_result(genome, rollout, purpose)

    async def _in_a_slot(self, jobs: list[Job], purpose: str) -> None:
        async with self._slots:
            await self._run_batch(jobs, purpose)
        self.load -= len(jobs)
        self.on_room()

    async def _run_batch(self, jobs: list[Job], purpose: str) -> None:
        granted = self._budget.take_rollouts(len(jobs))
        self.exhausted |= granted < len(jobs)
        if not granted:
            return
        self._journal.write("start", rollouts=granted)  # so that work in flight at a crash still counts
        try:
            rollouts = await self._task.run_batch(jobs[:granted])
        except BudgetExhausted:
            self.exhausted = True
            self._budget.return_rollouts(granted)
            self._journal.write("start", rollouts=-granted)
            return
        except CallFailed as error:
            self._failures += 1
            self.last_error = str(error)
            self._journal.write("error", genome=jobs[0][0].id, example=jobs[0][1].id, error=str(error))
            if self._failures >= _MOST_FAILURES:
                raise ModelUnavailable(f"{self._failures} rollouts in a row failed. The last: {error}") from error
            return
        self._failures = 0
        self._timed += len(rollouts)
        for (genome, example), rollout in zip(jobs, rollouts, strict=False):
            self._journal.write(
                "rollout",
                genome=genome.id,
                example=example.id,
                split=self.side[example.id],
                purpose=purpose,
                model=genome.harness.model,
                **{name: getattr(rollout, name) for name in ("score", "output", "feedback", "cause")},
                **{name: value for name in ("trace", "objectives") if (value := getattr(rollout, name)) is not None},
                **vars(rollout.usage),
            )
            self.remember(genome.id, rollout, purpose)


async def together(work: Iterable[Awaitable[T]]) -> list[T]:
    """Await all at once. The first error cancels the rest, and is raised as it is."""
    pieces = list(work)
    if len(pieces) == 1:
        return [await pieces[0]]
    tasks = [asyncio.ensure_future(piece) for piece in pieces]
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise
