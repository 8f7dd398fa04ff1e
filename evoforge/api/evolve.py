"""`evolve` and `aevolve`: the native way to start a run."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from evoforge.api.blocking import run_blocking
from evoforge.api.launch import Job, launch
from evoforge.api.settings import Settings, read_group
from evoforge.data import DataSettings, Splits, load_splits
from evoforge.data.paths import lasting_path
from evoforge.data.rows import wrap_rows
from evoforge.errors import UsageError
from evoforge.models import Budget, Gateway
from evoforge.models.threads import in_thread
from evoforge.results import Run
from evoforge.tasks.evaluator import Calling, EvaluatorTask, is_async
from evoforge.tasks.loading import load_function
from evoforge.tasks.metrics import make_metric
from evoforge.tasks.prompt import PromptTask
from evoforge.tasks.protocol import Task

Prompt = str | os.PathLike[str] | Mapping[str, str]

_SOURCES = ("path", "train", "val", "test")
_ASYNC_CONCURRENCY = 8


async def aevolve(
    prompt: Prompt | None = None,
    data: Any = None,
    *,
    metric: Any = "exact",
    harness: Mapping[str, Any] | None = None,
    response_format: Mapping[str, Any] | None = None,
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
        evaluator: `evaluator(candidate, example)` runs your own agent and scores it, in place of a model and a metric.
        task: A `Task` of your own, in place of all the above but `data`.
        timeout: The seconds that one call of your metric or evaluator may take.
        **settings: `models`, `budget`, `search`, `archive`, `concurrency`, `seed`, `out` and the rest of `Settings`.
    """
    shared = read_group(Settings, settings)
    if task is not None:
        return await launch(Job(lambda *_: task, _splits(data, "", opaque=False)), shared)
    if prompt is None:
        raise UsageError("Give the prompt to start from.")
    seed = read_prompt(prompt) if isinstance(prompt, os.PathLike) else prompt
    config: dict[str, Any] = {"data": _data_config(data), "timeout": timeout}
    if evaluator is not None:
        if harness or response_format or shared.models.task:
            raise UsageError("An evaluator calls its own model: leave out models.task, harness and response_format.")
        function = load_function(evaluator) if isinstance(evaluator, str) else evaluator
        capped = tuple(unit for unit in ("usd", "tokens") if getattr(shared.budget, unit) is not None)
        calling = Calling(in_thread, timeout, timed=True, capped=capped)
        job = Job(
            lambda _, budget: EvaluatorTask(seed, function, budget, calling),
            _splits(data, "", opaque=True),
            {**config, "evaluator": _reference(evaluator), "named": not isinstance(seed, str)},
            _ASYNC_CONCURRENCY if is_async(function) else 1,
        )
        return await launch(job, shared)
    if not isinstance(seed, str):
        raise UsageError("Several named prompts need an evaluator= that runs them.")
    splits = _splits(data, seed, opaque=False)

    def make_task(gateway: Gateway, _: Budget) -> Task:
        made = PromptTask(seed, splits.train, make_metric(metric, timeout), gateway, harness, response_format)
        made.check([*splits.val, *splits.test])
        return made

    config |= {"metric": _reference(metric), "harness": harness, "response_format": response_format}
    return await launch(Job(make_task, splits, config), shared)


def evolve(prompt: Prompt | None = None, data: Any = None, **options: Any) -> Run:
    """Evolve an agent and return the finished run. It takes the arguments of `aevolve`, and works in a notebook."""
    return run_blocking(lambda _: aevolve(prompt, data, **options))


def read_prompt(path: os.PathLike[str]) -> str:
    try:
        return Path(path).expanduser().read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise UsageError(
            f"There is no prompt file {os.fspath(path)}. Save the prompt in a file, and give its path."
        ) from None
    except UnicodeDecodeError:
        raise UsageError(f"The prompt file {os.fspath(path)} is not UTF-8. Save it as UTF-8.") from None


def _data_settings(data: Any) -> DataSettings:
    if data is None:
        raise UsageError("Give the examples: data= a file, a list of dicts or a data frame.")
    return read_group(DataSettings, data, "data.") if isinstance(data, DataSettings | Mapping) else DataSettings(data)


def _splits(data: Any, prompt: str, *, opaque: bool) -> Splits:
    """With `opaque`, rows that are given in memory with no columns named are for the user's code alone to read."""
    if isinstance(data, Splits):
        return data
    settings = _data_settings(data)
    if opaque and settings.input is None and settings.group is None and settings.weight is None:
        given = {side: getattr(settings, side) for side in _SOURCES}
        rows: dict[str, Any] = {
            side: wrap_rows(x) for side, x in given.items() if not isinstance(x, str | os.PathLike | None)
        }
        settings = replace(settings, **rows)
    return load_splits(settings, prompt)


def _data_config(data: Any) -> dict[str, Any] | None:
    """The data settings with absolute paths, or None if the examples came from memory."""
    settings = {} if isinstance(data, Splits) else dict(vars(_data_settings(data)))
    if not settings or not all(isinstance(settings[side], str | os.PathLike | None) for side in _SOURCES):
        return None
    return settings | {side: lasting_path(settings[side]) for side in _SOURCES if settings[side]}


def _reference(function: Any) -> str | None:
    """A name by which a later process can find the function, if it was given by name."""
    if not isinstance(function, str):
        return None
    where, _, name = function.rpartition(":")
    return f"{Path(where).expanduser().resolve()}:{name}" if where.endswith(".py") else function
