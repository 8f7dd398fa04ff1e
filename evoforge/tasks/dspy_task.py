"""A DSPy program as a task: each predictor's instructions are a named text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

import dspy
import httpx
from dspy.utils.exceptions import AdapterParseError, ContextWindowExceededError

from evoforge.data import Example, as_text
from evoforge.errors import CallFailed, UsageError
from evoforge.genome import Genome
from evoforge.models.redaction import Redactor
from evoforge.tasks.dspy_demos import Demos
from evoforge.tasks.dspy_meter import Meter, uncached
from evoforge.tasks.dspy_metric import DspyMetric
from evoforge.tasks.dspy_programs import as_json, build
from evoforge.tasks.protocol import Record, Rollout, Task

_PROGRAMS_KEPT = 16
_MOST_CRASHES = 5  # before any rollout has been scored, after which the fault is taken to be in the user's code
_OUTAGES = (ConnectionError, TimeoutError, httpx.TransportError)  # of a retriever or a tool


@dataclass(frozen=True)
class _Scored:
    """What the metric needs to give feedback on one predictor, and the feedback that it has given."""

    prediction: Any
    trace: list[Any]
    last_steps: Mapping[str, Any]
    feedback: dict[str, str] = field(default_factory=dict)


class DspyTask(Task):
    """Only instructions and fixed demos evolve: a saved program keeps no sampling settings, and retrieves no demos."""

    def __init__(
        self, student: Any, metric: DspyMetric, meter: Meter, demos: Demos, most_demos: int, failure_score: float
    ) -> None:
        self.seed = Genome({name: predictor.signature.instructions for name, predictor in student.named_predictors()})
        if most_demos and demos.possible:
            self.genes = {"demo_count": sorted({0, *(min(count, most_demos) for count in (2, 4, 8, 16, most_demos))})}
        self._student, self._metric, self._meter, self._demos = student, metric, meter, demos
        self._failure_score = failure_score
        self._program = lru_cache(_PROGRAMS_KEPT)(self._build)
        self._crashes, self._works = 0, False

    async def run(self, genome: Genome, example: Example) -> Rollout:
        program, trace = self._program_for(genome, example), list[Any]()

        def predict() -> Any:
            with dspy.context(trace=trace):
                return program(**example.row.inputs())

        prediction, usage = await self._meter.run(predict, "task")
        named = _named_steps(program, trace)
        if isinstance(prediction, Exception):
            rollout = self._failed(example, prediction, "program")
        else:
            result, _ = await self._meter.run(partial(self._metric.score, example.row, prediction, trace), "metric")
            if isinstance(result, Exception):
                rollout = self._failed(example, result, "metric")
            else:
                self._works = True
                scored = _Scored(prediction, trace, dict(named))
                rollout = Rollout(example, result[0], feedback=result[1], objectives=result[2], raw=scored)
            fields = prediction if hasattr(prediction, "items") else {"output": prediction}
            rollout = replace(rollout, output=as_json(fields))
        steps = [{"predictor": name, "inputs": as_json(step[1]), "outputs": as_json(step[2])} for name, step in named]
        return replace(rollout, trace=self._demos.trace(genome.demos, example, rollout.score, steps), usage=usage)

    async def records(
        self, genome: Genome, rollouts: Sequence[Rollout], names: Sequence[str]
    ) -> Mapping[str, Sequence[Record]]:
        """Each predictor's last step in each rollout, under the keys that `dspy.GEPA` gives a proposer."""
        records: dict[str, list[Record]] = {name: [] for name in names}
        for rollout in rollouts:
            steps = {step["predictor"]: step for step in rollout.trace["steps"]}
            for name in names:
                if name in steps or rollout.cause or not steps:  # it may be the predictor that failed
                    step = steps.get(name, {"inputs": dict(rollout.example.inputs), "outputs": "none"})
                    shown = {"Inputs": step["inputs"], "Generated Outputs": step["outputs"]}
                    records[name].append({**shown, "Feedback": await self._feedback(rollout, name)})
        return records

    def placeholders(self, text: str) -> set[str]:
        return set()  # DSPy fills nothing into instructions

    def objection(self, genome: Genome) -> str:
        idle = genome.demos and not self._demos.show_something(genome.demos)
        return "its demos have neither a successful rollout nor labels that fit a predictor" if idle else ""

    def describe(self) -> dict[str, Any]:
        predictors = {
            name: {
                "fields": predictor.signature.signature,
                "lm": getattr(predictor.lm or dspy.settings.lm, "model", ""),
            }
            for name, predictor in self._student.named_predictors()
        }
        return {"kind": "dspy", "predictors": predictors, "metric": self._metric.describe()}

    def _program_for(self, genome: Genome, example: Example) -> Any:
        """The genome's program, without any demo that is this example."""
        inputs = as_json(example.row.inputs())
        own = tuple(
            (name, place)
            for name, predictor in self._student.named_predictors()
            for place, demo in enumerate(predictor.demos)
            if as_json({key: demo.get(key) for key in inputs}) == inputs
        )
        return self._program(tuple(genome.texts.items()), genome.demos, self._demos.same_as(genome.demos, example), own)

    def _build(
        self,
        texts: tuple[tuple[str, str], ...],
        demos: tuple[str, ...],
        without: tuple[str, ...],
        without_own: tuple[tuple[str, int], ...],
    ) -> Any:
        program = build(self._student, dict(texts), self._demos.fix(demos, without), uncached)
        predictors = dict(program.named_predictors())
        for name, place in reversed(without_own):
            del predictors[name].demos[place]
        return program

    def _failed(self, example: Example, error: Exception, source: str) -> Rollout:
        said = Redactor().text(f"The {source} raised {type(error).__name__}: {error}".strip())
        unusable = isinstance(error, AdapterParseError | ContextWindowExceededError)
        if isinstance(error, _OUTAGES) or (unusable and source == "metric"):  # a judge's failure is not the genome's
            raise CallFailed(said) from error
        self._crashes += not unusable
        if self._crashes >= _MOST_CRASHES and not self._works:
            raise UsageError(f"{said}\nNo example could be scored. Check that the {source} works on one.") from error
        return Rollout(example, self._failure_score, feedback=said, cause=type(error).__name__)

    async def _feedback(self, rollout: Rollout, name: str) -> str:
        scored, feedback = rollout.raw, ""
        if scored is not None and self._metric.per_predictor and name in scored.last_steps:
            if name not in scored.feedback:
                arguments = rollout.example.row, scored.prediction, scored.trace, name, scored.last_steps[name]
                said, _ = await self._meter.run(partial(self._metric.feedback, *arguments), "metric")
                if isinstance(said, Exception):
                    raise UsageError(f"Asked for feedback on {name}, the metric raised {said!r}.") from said
                scored.feedback[name] = said
            feedback = scored.feedback[name]
        labels = f" The example's labels are {as_text(rollout.example.expected)}." if rollout.example.expected else ""
        return feedback or rollout.feedback or f"The program scored {rollout.score:g}.{labels}"


def _named_steps(program: Any, trace: Sequence[Any]) -> list[tuple[str, Any]]:
    """The steps of predictors that evolve. `BestOfN` and `Refine` run copies, which keep their original's `stage`."""
    names = {key: name for name, predictor in program.named_predictors() for key in (id(predictor), predictor.stage)}
    found = ((names.get(id(step[0])) or names.get(getattr(step[0], "stage", None)), step) for step in trace)
    return [(name, step) for name, step in found if name is not None]
