"""Going on with a run from its folder alone."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from evoforge.api.evolve import evolve
from evoforge.errors import UsageError
from evoforge.results import Run, load


def resume(folder: str | os.PathLike[str], **changes: Any) -> Run:
    """Go on with the settings in the run's journal. `changes` are arguments of `evolve`; a dict changes some keys.

    A journal cannot hold Python objects. Give again the data, metric, tools, evaluator or models that were such.
    """
    run = load(folder)
    arguments = dict((run.last("plan") or run.start)["config"])
    for name, value in changes.items():
        both = isinstance(value, Mapping) and isinstance(arguments.get(name), Mapping)
        arguments[name] = {**arguments[name], **value} if both else value
    if "data" not in arguments:
        raise UsageError("This run was started from Python, on a task of its own. Repeat that call to go on with it.")
    entries = [entry for role in ("task", "reflect", "holdout") for entry in _listed(arguments["models"][role])]
    lost = [name for name in ("data", "metric", "tools", "evaluator") if arguments.get(name, "") is None]
    lost += ["models"] * any(
        isinstance(entry, Mapping) and not callable(entry.get("function", len)) for entry in entries
    )
    if lost:
        raise UsageError(
            f"This run's {lost[0]} came from Python, so its journal cannot hold it. "
            f"Go on with evoforge.resume({str(folder)!r}, {lost[0]}=...)."
        )
    texts = run.start["seed"]["texts"]
    arguments.setdefault("prompt", texts if arguments.get("named") else texts["prompt"])
    arguments.pop("named", None)
    return evolve(**{**arguments, "out": folder, "resume": "auto"})


def _listed(entries: Any) -> list[Any]:
    return entries if isinstance(entries, list) else [entries]
