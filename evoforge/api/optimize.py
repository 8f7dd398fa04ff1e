"""`optimize`: GEPA's entry point, on evoforge's engine."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from evoforge.api.blocking import run_blocking
from evoforge.api.gepa_arguments import gepa_splits, read_gepa_arguments, warn_of_default_cap
from evoforge.api.gepa_result import OptimizeResult
from evoforge.api.job import Job
from evoforge.api.launch import launch
from evoforge.api.settings import Settings, read_group
from evoforge.errors import UsageError
from evoforge.models import Budget, Gateway, Limits
from evoforge.models.threads import Caller, in_thread
from evoforge.tasks.adapter import AdapterTask, forgiving
from evoforge.tasks.evaluator import Calling, EvaluatorTask, named_texts
from evoforge.tasks.protocol import Task
from evoforge.tasks.system_prompt import SystemPromptTask

_HOSTED_CONCURRENCY = 10


def optimize(
    seed_candidate: str | Mapping[str, str],
    trainset: Any,
    valset: Any = None,
    adapter: Any = None,
    task_lm: Any = None,
    evaluator: Callable[..., Any] | None = None,
    reflection_lm: Any = None,
    *,
    max_metric_calls: int | None = None,
    seed: int = 0,
    testset: Any = None,
    run_dir: str | os.PathLike[str] | None = None,
    **options: Any,
) -> OptimizeResult:
    """Improve the texts in `seed_candidate`, as `gepa.optimize` does (see docs/gepa-and-dspy.md).

    Give a GEPA `adapter`; or a `task_lm`, with GEPA's `evaluator(row, reply)` if you like; or only an
    `evaluator(candidate, example=row)`. Your code is called on this thread unless `concurrency` is above 1.

    Args:
        max_metric_calls: The exact limit on rollouts, the final checks included.
        testset: A sealed test set. Without one the verdict is `untested`, and none is carved out.
        run_dir: Where the journal goes. A run that is already there goes on. With None nothing is written.
        **options: More of GEPA's arguments, and evoforge's `budget`, `search`, `archive`, `models` and `concurrency`.
    """
    if (adapter is None) == (task_lm is None and evaluator is None):
        raise UsageError("Give either adapter=, or task_lm= or evaluator=, so that candidates can be run.")
    texts = named_texts(seed_candidate)
    gepa, options = read_gepa_arguments(options)
    settings = read_group(
        Settings, {"verbose": gepa.display_progress_bar, "resume": "auto", "seed": seed, "out": run_dir, **options}
    )
    capped = tuple(unit for unit in ("usd", "tokens") if getattr(settings.budget, unit) is not None)
    if capped and adapter is not None:
        raise UsageError(f"An adapter reports no usage, so budget.{capped[0]} cannot be kept. Use max_metric_calls.")
    gepa.apply(settings, max_metric_calls, task_lm, reflection_lm)
    if settings.budget == Limits():
        raise UsageError("Give max_metric_calls, so that the run has an end.")
    proposer = gepa.custom_candidate_proposer or getattr(adapter, "propose_new_texts", None)
    if not (settings.models.reflect or proposer or settings.operators):
        raise UsageError("Give reflection_lm, or an adapter with propose_new_texts, so that new texts can be written.")
    if settings.concurrency is None and settings.executor == "local":
        settings = replace(settings, concurrency=_HOSTED_CONCURRENCY if isinstance(task_lm, str) else 1)
    splits = gepa_splits(trainset, valset, testset)

    def job(on_this_thread: Caller) -> Job:
        call = in_thread if task_lm is None and settings.concurrency != 1 else on_this_thread

        def make_task(gateway: Gateway, budget: Budget) -> Task:
            task: Task
            if adapter is not None:
                task = AdapterTask(texts, adapter, call)
            elif task_lm is not None:
                task = SystemPromptTask(texts, gateway, evaluator, call)
            else:
                assert evaluator is not None
                task = EvaluatorTask(seed_candidate, evaluator, budget, Calling(call, capped=capped))
            if proposer is not None:
                task.propose = forgiving(
                    lambda genome, records: call(lambda: proposer(dict(genome.texts), records, list(records))),
                    "The proposer",
                )
            return task

        return Job(make_task, splits)

    run = run_blocking(lambda call: launch(job(call), settings))
    warn_of_default_cap(run, settings)
    return OptimizeResult(run, splits, settings.seed, single_text=isinstance(seed_candidate, str))
