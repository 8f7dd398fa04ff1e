"""Going on with a run from its folder alone."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from evoforge.api.evolve import evolve
from evoforge.api.settings import read_group
from evoforge.data.values import listed
from evoforge.errors import UsageError
from evoforge.models import ModelSettings
from evoforge.models.settings import ROLES
from evoforge.results import Run, load


def resume(folder: str | os.PathLike[str], **changes: Any) -> Run:
    """Go on with the settings in the run's journal. `changes` are arguments of `evolve`; a dict changes some keys.

    A journal cannot hold Python objects. Give again the data, metric, tools, evaluator or models that were such.
    """
    if "out" in changes:
        raise UsageError("A run goes on in its own folder. Leave out out=, or copy the folder and resume the copy.")
    run = load(folder)
    arguments = dict(run.config)
    if changes.get("executor") == "local":
        arguments.pop("dask", None)
    for name, value in changes.items():
        if isinstance(value, Mapping) and isinstance(arguments.get(name), Mapping):
            value = _models(arguments[name], value) if name == "models" else {**arguments[name], **value}
        arguments[name] = value
    arguments["models"] = vars(read_group(ModelSettings, arguments["models"], "models."))
    if isinstance(given := changes.get("models", {}), Mapping):
        _check_nothing_withheld((run.last("plan") or run.start).get("withheld", ()), arguments["models"], given)
    if "data" not in arguments:
        raise UsageError("This run was started from Python, on a task of its own. Repeat that call to go on with it.")
    entries = [entry for role in ROLES for entry in listed(arguments["models"][role])]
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


def _models(stored: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A journal repeats each model's settings, the shared address among them, in every role. A change reaches all."""
    models = {**stored, **changes}
    own = {
        _name(entry): {key: value for key, value in entry.items() if (key, value) != ("api_base", stored["api_base"])}
        for role in ROLES
        for entry in stored[role]
        if isinstance(entry, Mapping) and _name(entry) not in _with_settings(changes)
    }
    if "reflect" not in changes and stored["reflect"] == stored["task"][:1]:  # as it is when left unset
        models["reflect"] = [_name(entry) or entry for entry in listed(models["task"])[:1]]
    for role in ROLES:
        entries = listed(models[role]) if role in changes else [_name(entry) or entry for entry in models[role]]
        models[role] = [own.get(entry, entry) if isinstance(entry, str) else entry for entry in entries]
    return models


def _check_nothing_withheld(withheld: Sequence[str], models: Mapping[str, Any], changes: Mapping[str, Any]) -> None:
    needed = {"api_base", *(_name(entry) for role in ROLES for entry in listed(models[role]))}
    for name in withheld:
        if name in needed and name not in (*changes, *_with_settings(changes)):
            what = "models.api_base" if name == "api_base" else f"the settings of {name}"
            raise UsageError(
                f"There was a key, a header or a URL's query in {what}, and a journal never keeps one. "
                f"Give {what} again, or repeat the first command with resume=auto."
            )


def _with_settings(models: Mapping[str, Any]) -> list[str | None]:
    return [_name(entry) for role in ROLES for entry in listed(models.get(role)) if not isinstance(entry, str)]


def _name(entry: Any) -> str | None:
    if isinstance(entry, str):
        return entry
    if callable(entry):
        return ModelSettings(task=[entry]).resolve()[0]["task"][0]
    return entry.get("name") if isinstance(entry, Mapping) else getattr(entry, "name", None)
