"""A GEPA adapter as a task."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from evoforge.data.example import Example
from evoforge.errors import UsageError
from evoforge.genome import Genome
from evoforge.models import Usage
from evoforge.models.threads import Caller
from evoforge.tasks.evaluator import checked_score
from evoforge.tasks.protocol import Job, Record, Rollout, Task

_PER_EXAMPLE = ("outputs", "scores", "trajectories", "objective_scores")
_UNKNOWN = Usage(None, None, None)


class AdapterTask(Task):
    """Runs `evaluate` (or `batch_evaluate`) and `make_reflective_dataset`, through `call`.

    An adapter says nothing of cost, latency or tokens, so the archive bins its genomes by length.
    """

    batch_size = 64

    def __init__(self, texts: Mapping[str, str], adapter: Any, call: Caller) -> None:
        for method in ("evaluate", "make_reflective_dataset"):
            if not callable(getattr(adapter, method, None)):
                raise UsageError(f"The adapter has no `{method}` method. Add it, or pass evaluator= instead.")
        self.seed = Genome(dict(texts))
        self._adapter, self._call = adapter, call

    async def run(self, genome: Genome, example: Example) -> Rollout:
        return (await self.run_batch([(genome, example)]))[0]

    async def run_batch(self, jobs: Sequence[Job]) -> list[Rollout]:
        groups: dict[str, list[int]] = {}
        for i, (genome, _) in enumerate(jobs):
            groups.setdefault(genome.id, []).append(i)
        items = [(dict(jobs[group[0]][0].texts), [jobs[i][1].row for i in group]) for group in groups.values()]
        batches = await self._call(lambda: self._evaluate(items))
        rollouts = {}
        for group, batch in zip(groups.values(), batches, strict=True):
            if len(batch.scores) != len(group):
                raise UsageError(f"The adapter gave {len(batch.scores)} scores for {len(group)} examples.")
            for place, i in enumerate(group):
                output, score, trace, objectives = (_item(batch, field, place) for field in _PER_EXAMPLE)
                rollouts[i] = Rollout(
                    jobs[i][1],
                    checked_score(score, "The adapter"),
                    output,
                    feedback=str(trace.get("feedback", "")) if isinstance(trace, Mapping) else "",
                    usage=_UNKNOWN,
                    objectives=objectives,
                    raw=(batch, place),
                )
        return [rollouts[i] for i in range(len(jobs))]

    def explains(self, rollout: Rollout) -> bool:
        return rollout.raw is not None

    async def records(
        self, genome: Genome, rollouts: Sequence[Rollout], names: Sequence[str]
    ) -> Mapping[str, Sequence[Record]]:
        batch = copy.copy(rollouts[0].raw[0])  # of the adapter's own type
        for field in _PER_EXAMPLE:
            if getattr(batch, field, None) is not None:
                object.__setattr__(batch, field, [_item(r.raw[0], field, r.raw[1]) for r in rollouts])
        make = self._adapter.make_reflective_dataset
        # One name at a time, as GEPA does by default: many adapters handle no more.
        records: dict[str, Sequence[Record]] = await self._call(
            lambda: {name: make(dict(genome.texts), batch, [name]).get(name, []) for name in names}
        )
        return records

    def describe(self) -> dict[str, Any]:
        return {"kind": "adapter", "adapter": type(self._adapter).__name__}

    def _evaluate(self, items: list[tuple[dict[str, str], list[Any]]]) -> list[Any]:
        if together := getattr(self._adapter, "batch_evaluate", None):
            return list(together(items))
        return [self._adapter.evaluate(rows, texts, capture_traces=True) for texts, rows in items]


def _item(batch: Any, field: str, place: int) -> Any:
    values = getattr(batch, field, None)
    return values[place] if values is not None and place < len(values) else None
