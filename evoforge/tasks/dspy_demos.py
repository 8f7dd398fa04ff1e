"""What a genome's demos, which are ids of train examples, show to each predictor of a DSPy program."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args

import dspy

from evoforge.data import Example
from evoforge.journal import Event
from evoforge.tasks.dspy_programs import Fields, as_json

Shown = dict[str, dict[str, Fields]]  # by example id, then by predictor


class Demos:
    """An example shows each predictor its step of a successful rollout or, with none yet, the labelled fields.

    What a set of demos shows is fixed when it is first run, and journalled in the trace of its first rollout.
    """

    def __init__(self, student: Any, train: Sequence[Example], perfect_score: float) -> None:
        self._train, self._perfect = {example.id: example for example in train}, perfect_score
        self._signatures = {
            name: predictor.signature
            for name, predictor in student.named_predictors()
            if not any(_is_conversation(field.annotation) for field in predictor.signature.fields.values())
        }
        self._successes: Shown = {}
        self._fixed: dict[tuple[str, ...], Shown] = {}
        self._journalled: set[tuple[str, ...]] = {()}

    @property
    def possible(self) -> bool:
        return bool(self._signatures)

    def show_something(self, ids: tuple[str, ...]) -> bool:
        return any(self._shown(ids).values())

    def fix(self, ids: tuple[str, ...], without: Sequence[str] = ()) -> dict[str, list[Fields]]:
        """Each predictor's demos, which from now on are the same for these ids."""
        shown = self._fixed[ids] = self._shown(ids)
        return by_predictor({id: demos for id, demos in shown.items() if id not in without})

    def same_as(self, ids: tuple[str, ...], example: Example) -> tuple[str, ...]:
        """Those of the demos that have the example's input."""
        return tuple(id for id in ids if self._train[id].inputs == example.inputs)

    def trace(self, ids: tuple[str, ...], example: Example, score: float, steps: list[Fields]) -> Fields:
        """Learn from a finished rollout, and give what the journal should keep of it."""
        self._learn(example.id, score, steps)
        first = ids not in self._journalled
        self._journalled.add(ids)
        return {"steps": steps, **({"demos": self._fixed[ids]} if first else {})}

    def restore(self, rollouts: Sequence[Event]) -> None:
        self._fixed = journalled_demos(rollouts)
        self._journalled.update(self._fixed)
        for rollout in rollouts:
            self._learn(rollout["example"], rollout["score"], rollout["trace"]["steps"])

    def _learn(self, id: str, score: float, steps: Sequence[Fields]) -> None:
        if id in self._train and score >= self._perfect and steps and id not in self._successes:
            self._successes[id] = {
                step["predictor"]: {**step["inputs"], **step["outputs"]}
                for step in steps
                if step["predictor"] in self._signatures
            }

    def _shown(self, ids: tuple[str, ...]) -> Shown:
        return self._fixed.get(ids) or {id: self._successes.get(id) or self._labelled(id) for id in ids}

    def _labelled(self, id: str) -> dict[str, Fields]:
        row = as_json(self._train[id].row)
        return {
            name: {field: row[field] for field in signature.fields if field in row}
            for name, signature in self._signatures.items()
            if row.keys() & signature.input_fields.keys() and row.keys() & signature.output_fields.keys()
        }


def journalled_demos(rollouts: Iterable[Event]) -> dict[tuple[str, ...], Shown]:
    """What each set of demos showed, from a run's `rollout` events."""
    return {tuple(shown): shown for rollout in rollouts if (shown := rollout["trace"].get("demos"))}


def by_predictor(shown: Mapping[str, Mapping[str, Fields]]) -> dict[str, list[Fields]]:
    demos = defaultdict(list)
    for example in shown.values():
        for name, fields in example.items():
            demos[name].append(fields)
    return demos


def _is_conversation(annotation: Any) -> bool:
    """Histories and tools do not come back from a saved demo as what they were."""
    return annotation in (dspy.History, dspy.Tool, dspy.ToolCalls) or any(map(_is_conversation, get_args(annotation)))
