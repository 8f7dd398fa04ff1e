"""A GEPA adapter as a task."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any

from evoforge.data.example import Example
from evoforge.errors import CallFailed, EvoforgeError, UsageError
from evoforge.genome import Genome
from evoforge.models.protocol import UNKNOWN
from evoforge.models.redaction import Redactor
from evoforge.models.threads import Caller
from evoforge.tasks.evaluator import checked_score
from evoforge.tasks.protocol import Job, Record, Rollout, Task

_PER_EXAMPLE = ("outputs", "scores", "trajectories", "objective_scores")
_FIRST_TRIES = 5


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
        self._reflective_dataset = forgiving(call, "The adapter's make_reflective_dataset")

    async def run(self, genome: Genome, example: Example) -> Rollout:
        return (await self.run_batch([(genome, example)]))[0]

    async def run_batch(self, jobs: Sequence[Job]) -> list[Rollout]:
        groups: dict[str, list[int]] = {}
        for i, (genome, _) in enumerate(jobs):
            groups.setdefault(genome.id, []).append(i)
        items = [(dict(jobs[group[0]][0].texts), [jobs[i][1].row for i in group]) for group in groups.values()]
        batches = await self._call(lambda: self._evaluate(items))
        if len(batches) != len(items) or not all(hasattr(batch, "scores") for batch in batches):
            raise UsageError("The adapter must give one EvaluationBatch, with outputs and scores, for each candidate.")
        rollouts = {}
        for group, batch in zip(groups.values(), batches, strict=True):
            if len(batch.scores) != len(group):
                raise UsageError(f"The adapter gave {len(batch.scores)} scores for {len(group)} examples.")
            traces = getattr(batch, "trajectories", None)
            aligned = traces is None or len(traces) == len(group)  # some leave out the examples that crashed
            for place, i in enumerate(group):
                output, score, trace, objectives = (_item(batch, field, place) for field in _PER_EXAMPLE)
                rollouts[i] = Rollout(
                    jobs[i][1],
                    checked_score(score, "The adapter"),
                    output,
                    feedback=str(trace.get("feedback", "")) if isinstance(trace, Mapping) else "",
                    usage=UNKNOWN,
                    objectives=objectives,
                    raw=(batch, place) if aligned else None,
                )
        return [rollouts[i] for i in range(len(jobs))]

    def explains(self, rollout: Rollout) -> bool:
        return rollout.raw is not None

    async def records(
        self, genome: Genome, rollouts: Sequence[Rollout], names: Sequence[str]
    ) -> Mapping[str, Sequence[Record]]:
        batch = copy.copy(rollouts[0].raw[0])  # of the adapter's own type
        size = len(batch.scores)
        own = [name for name, value in getattr(batch, "__dict__", {}).items() if _is_list(value, size)]
        fields = {
            field: [_item(r.raw[0], field, r.raw[1]) for r in rollouts]
            for field in {*_PER_EXAMPLE, *own}
            if getattr(batch, field, None) is not None
        }
        if isinstance(batch, tuple):
            batch = batch._replace(**fields)  # type: ignore[attr-defined]
        else:
            for field, values in fields.items():
                object.__setattr__(batch, field, values)
        make = self._adapter.make_reflective_dataset
        records: dict[str, Sequence[Record]] = {name: [] for name in names}
        for name in names:  # one at a time, as GEPA does by default: many adapters handle no more
            with contextlib.suppress(CallFailed):
                found = await self._reflective_dataset(partial(make, dict(genome.texts), batch, [name]))
                records[name] = found.get(name, [])
        return records

    def describe(self) -> dict[str, Any]:
        return {"kind": "adapter", "adapter": type(self._adapter).__name__}

    def _evaluate(self, items: list[tuple[dict[str, str], list[Any]]]) -> list[Any]:
        if together := getattr(self._adapter, "batch_evaluate", None):
            return list(together(items))
        return [self._adapter.evaluate(rows, texts, capture_traces=True) for texts, rows in items]


def forgiving(function: Callable[..., Awaitable[Any]], name: str) -> Callable[..., Awaitable[Any]]:
    """Users' code that gives something for each text. As in GEPA, an exception in it costs only that proposal.

    Code that has never worked stops the run after a few tries, so that its fault is not hidden behind the seed.
    """
    failures, worked = 0, False

    async def call(*arguments: Any) -> Any:
        nonlocal failures, worked
        try:
            result = await function(*arguments)
        except EvoforgeError:
            raise
        except Exception as error:
            failures += 1
            said = Redactor().text(f"{name} raised {type(error).__name__}: {error}")
            raise (CallFailed if worked or failures < _FIRST_TRIES else UsageError)(said) from error
        if not isinstance(result, Mapping):
            raise UsageError(f"{name} returned a {type(result).__name__}. Return a dict by the names of the texts.")
        worked = True
        return result

    return call


def _is_list(value: Any, size: int) -> bool:
    return isinstance(value, list) and len(value) == size


def _item(batch: Any, field: str, place: int) -> Any:
    values = getattr(batch, field, None)
    return values[place] if values is not None and len(values) == len(batch.scores) else None
