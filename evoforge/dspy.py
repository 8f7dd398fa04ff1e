"""`EvoForge`: a DSPy optimiser on evoforge's engine (see docs/gepa-and-dspy.md)."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from evoforge.errors import UsageError

try:
    import dspy
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("evoforge.dspy needs DSPy. Install evoforge with its `dspy` extra.") from error

from dspy.teleprompt.gepa.gepa import AUTO_RUN_SETTINGS

from evoforge.api.blocking import run_blocking
from evoforge.api.dspy_result import DspyResult, to_program
from evoforge.api.gepa_arguments import gepa_splits, pricing, read_gepa_arguments, warn_of_default_cap
from evoforge.api.job import Job
from evoforge.api.launch import DEFAULT_USD, launch
from evoforge.api.settings import Settings, read_group
from evoforge.data import Example, Splits
from evoforge.journal import journal_lines, parse_events
from evoforge.models import Budget, Gateway, Limits
from evoforge.models.threads import Caller, in_thread
from evoforge.tasks.adapter import forgiving
from evoforge.tasks.dspy_demos import Demos
from evoforge.tasks.dspy_meter import Meter, uncached
from evoforge.tasks.dspy_metric import DspyMetric
from evoforge.tasks.dspy_programs import as_json, build, lms_in
from evoforge.tasks.dspy_task import DspyTask
from evoforge.tasks.protocol import Proposer, Task

__all__ = ["EvoForge", "to_program"]


class EvoForge(dspy.teleprompt.Teleprompter):  # type: ignore[misc]
    """Evolves the instructions and demos of a program's predictors. It takes `dspy.GEPA`'s arguments.

    Args:
        metric: `metric(gold, pred)`, with `trace`, `pred_name` and `pred_trace` if it likes. It returns a score, or
            a `dspy.Prediction` with `score` and `feedback`.
        auto, max_full_evals, max_metric_calls: The limit on rollouts, worked out as `dspy.GEPA` does. Give one.
        reflection_lm: A DSPy LM, a model's name or a function. None is the LM that the program runs on.
        max_demos: The most demos that are added to a predictor. With 0 only instructions evolve.
        failure_score: The score where a reply cannot be parsed, or the program or the metric raises.
        log_dir: Where the journal goes. A run that is already there goes on. With None nothing is written.
        **options: More of `dspy.GEPA`'s arguments, and evoforge's `budget`, `search`, `archive`, `models`, `verbose`.
    """

    def __init__(
        self,
        metric: Callable[..., Any],
        *,
        auto: str | None = None,
        max_full_evals: float | None = None,
        max_metric_calls: int | None = None,
        reflection_lm: Any = None,
        instruction_proposer: Callable[..., Any] | None = None,
        max_demos: int = 8,
        num_threads: int | None = None,
        failure_score: float = 0.0,
        log_dir: str | os.PathLike[str] | None = None,
        seed: int | None = 0,
        **options: Any,
    ) -> None:
        super().__init__()
        options.pop("track_stats", None)  # `detailed_results` is always there
        self._gepa, options = read_gepa_arguments({**(options.pop("gepa_kwargs", None) or {}), **options})
        self._settings = read_group(Settings, {"resume": "auto", "seed": seed or 0, "out": log_dir, **options})
        limits = sum(limit is not None for limit in (auto, max_full_evals, max_metric_calls))
        if limits > 1 or (not limits and self._settings.budget == Limits()):
            raise UsageError("Give exactly one of auto, max_full_evals and max_metric_calls, or a budget.")
        if auto is not None and auto not in AUTO_RUN_SETTINGS:
            raise UsageError(f"auto must be one of {', '.join(AUTO_RUN_SETTINGS)}, not {auto!r}.")
        if not isinstance(max_demos, int) or max_demos < 0:
            raise UsageError(f"max_demos must be a whole number of 0 or more, not {max_demos!r}.")
        self._metric = DspyMetric(metric)
        self.auto, self.max_full_evals, self.max_metric_calls = auto, max_full_evals, max_metric_calls
        self.reflection_lm, self.instruction_proposer = reflection_lm, instruction_proposer
        self.max_demos, self.num_threads, self.failure_score = max_demos, num_threads, failure_score

    def compile(
        self,
        student: Any,
        *,
        trainset: Sequence[Any],
        teacher: Any = None,
        valset: Sequence[Any] | None = None,
        testset: Sequence[Any] | None = None,
    ) -> Any:
        """The best program, as a copy of the student. Its `detailed_results` has the `run`, and `program(elite)`."""
        if teacher is not None:
            raise UsageError("EvoForge takes no teacher: demos come from the student's own successes and from labels.")
        if not isinstance(student, dspy.Module) or not (predictors := student.predictors()):
            raise UsageError("The student must be an instance of a dspy.Module, with at least one predictor.")
        lms = [lm for lm in (*lms_in(student), dspy.settings.lm) if isinstance(lm, dspy.BaseLM)]
        splits = Splits(*([*map(_labelled, side)] for side in vars(gepa_splits(trainset, valset, testset)).values()))
        settings = replace(self._settings)
        settings.concurrency = self.num_threads or settings.concurrency or dspy.settings.num_threads
        reflection_lm = self.reflection_lm or settings.models.reflect or (lms[-1] if lms else None)
        rollouts = self._rollouts(len(predictors), len(splits.train), len(splits.val) if valset else 0)
        self._gepa.apply(settings, rollouts, None, reflection_lm)
        prices = pricing(settings)
        used = [predictor.lm or dspy.settings.lm for predictor in predictors]
        paid = [price for lm in used if isinstance(lm, dspy.BaseLM) and (price := prices.of(lm)) and not price.free]
        demos = Demos(student, splits.train, settings.search.perfect_score)
        if settings.out is not None and settings.resume == "auto":
            demos.restore(_earlier_rollouts(settings))

        def job(on_this_thread: Caller) -> Job:
            def make_task(_: Gateway, budget: Budget) -> Task:
                if paid and budget.limits.usd is None:
                    budget.limits.usd = DEFAULT_USD
                meter = Meter(budget, on_this_thread if settings.concurrency == 1 else in_thread, prices)
                most_demos = min(self.max_demos, len(splits.train) // 2)
                task = DspyTask(student, self._metric, meter, demos, most_demos, self.failure_score)
                if self.instruction_proposer is not None:
                    task.propose = _proposer(self.instruction_proposer, meter, reflection_lm)
                return task

            return Job(make_task, splits)

        run = run_blocking(lambda call: launch(job(call), settings))
        warn_of_default_cap(run, settings)
        as_it_was = build(student, run.start["seed"]["texts"], {})
        program = to_program(student, run)
        program.detailed_results = DspyResult(run, splits, settings.seed, as_it_was)
        return program

    def _rollouts(self, predictors: int, train_rows: int, val_rows: int) -> int | None:
        if self.auto is not None:
            candidates = AUTO_RUN_SETTINGS[self.auto]["n"]
            return int(dspy.GEPA.auto_budget(self, predictors, candidates, val_rows or train_rows))
        if self.max_full_evals is not None:
            return int(self.max_full_evals * (train_rows + val_rows))
        return self.max_metric_calls


def _labelled(example: Example) -> Example:
    """The example with its inputs and its labels apart."""
    try:
        inputs, labels = as_json(example.row.inputs()), as_json(example.row.labels())
    except (AttributeError, ValueError):
        raise UsageError("Each example must be a dspy.Example with its inputs named by .with_inputs(...).") from None
    return replace(example, inputs={name: example.inputs[name] for name in inputs}, expected=labels or None)


def _earlier_rollouts(settings: Settings) -> list[Any]:
    assert settings.out is not None
    try:
        lines = list(journal_lines(settings.out))
    except UsageError:  # no run is there yet
        return []
    ours = any(event["task"]["kind"] == "dspy" for event in parse_events(lines[:1], "run"))
    return list(parse_events(lines, "rollout")) if ours else []


def _proposer(function: Callable[..., Any], meter: Meter, reflection_lm: Any) -> Proposer:
    """An `instruction_proposer` runs with the reflection LM as DSPy's default, and on the budget."""
    lm = dspy.LM(reflection_lm) if isinstance(reflection_lm, str) else reflection_lm
    lm = uncached(lm) if isinstance(lm, dspy.BaseLM) else None

    async def propose(genome: Any, records: Any) -> Any:
        arguments = {"candidate": dict(genome.texts), "reflective_dataset": records, "components_to_update": [*records]}
        texts, _ = await meter.run(lambda: function(**arguments), "reflect", lm)
        if isinstance(texts, Exception):
            raise texts
        return texts

    return forgiving(propose, "The instruction_proposer")
