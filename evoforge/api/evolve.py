"""`evolve` and `aevolve`: the native way to start a run."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

from evoforge.api.answering import Answering
from evoforge.api.blocking import run_blocking
from evoforge.api.inputs import data_config, read_prompt, read_splits, reference
from evoforge.api.job import Job
from evoforge.api.launch import launch
from evoforge.api.settings import Settings, read_group
from evoforge.errors import UsageError
from evoforge.models.threads import in_thread
from evoforge.results import Run
from evoforge.tasks.evaluator import Calling, EvaluatorTask, is_async
from evoforge.tasks.loading import load_function
from evoforge.tasks.protocol import Task

__all__ = ["aevolve", "evolve", "read_prompt"]

Prompt = str | os.PathLike[str] | Mapping[str, str]

_ASYNC_CONCURRENCY = 8


async def aevolve(
    prompt: Prompt | None = None,
    data: Any = None,
    *,
    metric: Any = "exact",
    harness: Mapping[str, Any] | None = None,
    response_format: Mapping[str, Any] | None = None,
    tools: Any = None,
    agent: Any = None,
    sandbox: Any = None,
    judge: Any = None,
    confirm: Callable[[str], bool] | None = None,
    evaluator: Callable[..., Any] | str | None = None,
    task: Task | None = None,
    timeout: float = 300.0,
    **settings: Any,
) -> Run:
    """Evolve an agent on the caller's event loop, and return the finished run.

    Args:
        prompt: The seed: a text, or a `Path` to one. With an evaluator, it may be a dict of texts by name.
        data: A file, a list of rows, a data frame, a dict of `data.*` settings, or `Splits`.
        metric: The name of a built-in metric, or a function of the output and the expected answer.
        harness: The seed's genes, where they differ from the defaults.
        response_format: Passed on with every request.
        tools: Functions, files of tools, MCP servers or the names of built-in tools (see docs/agents.md).
        agent, sandbox, judge: Dicts of the `agent.*`, `sandbox.*` and `judge.*` settings.
        confirm: At permission level 2, says whether an agent may take an action. None asks at the terminal.
        evaluator: `evaluator(candidate, example)` runs your own agent and scores it, in place of a model and a metric.
        task: A `Task` of your own, in place of all the above but `data`.
        timeout: The seconds that one call of your metric or evaluator may take.
        **settings: `models`, `budget`, `search`, `archive`, `concurrency`, `seed`, `out` and the rest of `Settings`.
    """
    shared = read_group(Settings, settings)
    if task is not None:
        return await launch(Job(lambda *_: task, read_splits(data, "", opaque=False)), shared)
    seed = read_prompt(prompt) if isinstance(prompt, os.PathLike) else prompt
    if evaluator is not None:
        if seed is None:
            raise UsageError("Give the prompt to start from.")
        if harness or response_format or tools or shared.models.task:
            raise UsageError(
                "An evaluator calls its own model: leave out models.task, harness, tools and response_format."
            )
        return await launch(_evaluator_job(seed, data, evaluator, timeout, shared), shared)
    if not isinstance(seed, str | None):
        raise UsageError("Several named prompts need an evaluator= that runs them.")
    answering = Answering(metric, harness, response_format, tools, agent, sandbox, judge, confirm, timeout)
    with ExitStack() as servers:
        return await launch(answering.job(seed, data, shared, servers), shared)


def evolve(prompt: Prompt | None = None, data: Any = None, **options: Any) -> Run:
    """Evolve an agent and return the finished run. It takes the arguments of `aevolve`, and works in a notebook."""
    return run_blocking(lambda _: aevolve(prompt, data, **options))


def _evaluator_job(seed: str | Mapping[str, str], data: Any, evaluator: Any, timeout: float, shared: Settings) -> Job:
    function = load_function(evaluator) if isinstance(evaluator, str) else evaluator
    capped = tuple(unit for unit in ("usd", "tokens") if getattr(shared.budget, unit) is not None)
    calling = Calling(in_thread, timeout, timed=True, capped=capped)
    config = {"data": data_config(data), "timeout": timeout, "evaluator": reference(evaluator)}
    return Job(
        lambda _, budget: EvaluatorTask(seed, function, budget, calling),
        read_splits(data, "", opaque=True),
        {**config, "named": not isinstance(seed, str)},
        _ASYNC_CONCURRENCY if is_async(function) else 1,
    )
