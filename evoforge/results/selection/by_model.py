"""Having a model read a phrase that the rules cannot."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

from evoforge.errors import CallFailed, ModelUnavailable
from evoforge.models import ModelSettings, ModelSpec, Request
from evoforge.results.calling import open_gateway, submit
from evoforge.results.selection.phrases import NotUnderstood
from evoforge.results.selection.priority import KEYWORDS, Limit, Priority
from evoforge.tasks.metrics.parsing import find_json

_INSTRUCTIONS = """\
A user is choosing between AI agents that differ in accuracy, cost, latency and tokens used. Say how much each of \
these matters to the user, from 0 to 1. Reply with JSON only, like this:
{"accuracy": 0.3, "cost": 1, "latency": 0, "tokens": 0, "verbose": false, "limits": {}}
"verbose" is true if the user wants more tokens rather than fewer. "limits" holds only bounds that the user states: \
"accuracy" (the lowest score), "cost" (the most dollars for one call), "latency" (the most seconds) and "tokens".
If the message says nothing about such wishes, reply {}."""


def reader_settings(stored: Mapping[str, Any], model: Any) -> ModelSettings | None:
    """The given model, or a run's first hosted reflection model. Embedded ones are too small to be trusted unasked."""
    entries = [entry for role in ("reflect", "task", "holdout") for entry in stored[role]]
    specs = [ModelSpec(entry) if isinstance(entry, str) else ModelSpec(**entry) for entry in entries]
    if model is None:
        own = [spec for spec in specs[: len(stored["reflect"])] if spec.kind == "hosted"]
    else:
        own = [spec for spec in specs if spec.name == model and spec.kind != "callable"]
    if own:
        return ModelSettings(reflect=[replace(own[0], wait=0)], price=stored["price"])
    return None if model is None else ModelSettings(reflect=[model])


def read_with_model(phrase: str, models: ModelSettings) -> Priority:
    """One call to the first reflection model."""
    messages = [{"role": "system", "content": _INSTRUCTIONS}, {"role": "user", "content": phrase}]
    with closing(open_gateway(models)) as gateway:
        name = gateway.reflect[0]
        try:
            reply = submit(gateway.complete(name, Request(messages, 200), "select")).result()
        except (CallFailed, ModelUnavailable) as error:
            raise NotUnderstood(phrase, f"{name} could not be asked: {error}") from None
    try:
        said = find_json(reply.text)
        wishes = {axis: _number(said[axis]) for axis in KEYWORDS if axis in said}
        bounds = {axis: _number(value) for axis, value in (said.get("limits") or {}).items() if value is not None}
        if not bounds.keys() <= KEYWORDS.keys() or not (bounds or any(wishes.values())):
            raise ValueError(said)
    except (ValueError, TypeError, AttributeError):
        raise NotUnderstood(phrase, f"{name} found no priority in it either.") from None
    limits = tuple(Limit(axis, value, axis == "accuracy") for axis, value in bounds.items())
    return Priority(wishes, limits, said.get("verbose") is True, name)


def _number(value: Any) -> float:
    if not 0 <= (number := float(value)) < math.inf:
        raise ValueError(value)
    return number
