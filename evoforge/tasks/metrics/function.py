"""The user's own function as a metric."""

from __future__ import annotations

import asyncio
import functools
import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any

from evoforge.data import Example, as_text
from evoforge.errors import EvoforgeError, UsageError
from evoforge.genome import digest
from evoforge.models.threads import in_thread
from evoforge.tasks.metrics.parsing import quoted
from evoforge.tasks.metrics.protocol import Grade, Metric
from evoforge.tasks.metrics.text import require_expected

_ROLES = {
    **dict.fromkeys(("output", "prediction", "pred", "predicted", "response", "reply", "actual", "y_pred"), "output"),
    **dict.fromkeys(("expected", "gold", "label", "target", "reference", "ideal", "truth", "y_true"), "expected"),
    **{name: name for name in ("row", "input", "inputs", "example", "workspace")},
}


class FunctionMetric(Metric):
    """Calls a plain or async function.

    Parameters are filled by name (`output`, `expected`, `input`, `inputs`, `row`, `example`, `workspace`), and those
    with other names get the output, the expected answer and the row, in that order.
    """

    def __init__(self, function: Callable[..., Any], timeout: float, name: str | None = None) -> None:
        self.name = name or getattr(function, "__name__", type(function).__name__)
        self._function = function
        self._timeout = timeout
        self._positional, self._keywords = _roles(function, self.name)

    def check(self, example: Example) -> None:
        # A function that can only learn the answer from `expected` would fail every output if its column were missed.
        roles = {*self._positional, *self._keywords.values()}
        unread = isinstance(example.row, Mapping) and len(example.row) > len(example.inputs)
        if unread and "expected" in self._positional and roles.isdisjoint(("row", "example")):
            require_expected(self, example)

    async def grade(self, output: str, example: Example) -> Grade:
        values = {
            "output": output,
            "expected": example.expected,
            "input": example.text,
            "inputs": dict(example.inputs),
            "row": example.row,
            "example": example,
            "workspace": example.workspace,
        }
        call = functools.partial(
            self._function,
            *(values[role] for role in self._positional),
            **{name: values[role] for name, role in self._keywords.items()},
        )
        case = f"on the output {quoted(output, 80)} for the input {quoted(example.text, 80)}"
        try:
            async with asyncio.timeout(self._timeout) as limit:
                result = await in_thread(call)
                if inspect.isawaitable(result):
                    result = await result
        except EvoforgeError:
            raise
        except (Exception, SystemExit) as error:
            if limit.expired():
                raise UsageError(
                    f"The metric {self.name} did not return within {self._timeout:g} s {case}. "
                    "Make it return, or allow it longer with timeout=SECONDS."
                ) from None
            raise UsageError(
                f"The metric {self.name} raised {type(error).__name__}: {error}, {case}. "
                "It must score any output: return 0 for one that it cannot read."
            ) from error
        grade = _as_grade(result)
        if grade is None:
            raise UsageError(
                f"The metric {self.name} returned {result!r:.80} {case}. "
                "Return a number from 0 to 1, or (score, feedback)."
            )
        if grade.feedback or grade.score == 1 or example.expected is None:
            return grade
        return Grade(grade.score, f"The expected answer is {quoted(as_text(example.expected), 1000)}.", grade.cause)

    def describe(self) -> dict[str, Any]:
        return {"name": self.name, "source": source_digest(self._function)}


def source_digest(function: Callable[..., Any]) -> str | None:
    """A hash of a function's source and its helpers' in that module, by which a resumed run notices a change."""
    function = getattr(function, "func", function)
    found = [function if inspect.isroutine(function) else type(function)]
    try:
        for each in found:
            names = getattr(each, "__globals__", {})
            for name in re.findall(r"\w+", inspect.getsource(each)):
                helper = names.get(name)
                if inspect.isfunction(helper) and helper.__globals__ is names and helper not in found:
                    found.append(helper)
        return digest("".join(map(inspect.getsource, found)))
    except (OSError, TypeError):  # typed at a prompt, or compiled
        return None


def _roles(function: Callable[..., Any], name: str) -> tuple[list[str], dict[str, str]]:
    """What to pass by position, and what by keyword."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:
        return ["output", "expected"], {}
    named = {_ROLES.get(parameter.name) for parameter in parameters}
    spare = [role for role in ("output", "expected", "row") if role not in named]
    positional: list[str] = []
    keywords: dict[str, str] = {}
    for parameter in parameters:
        if parameter.kind is parameter.VAR_POSITIONAL and not positional:
            positional += spare[:2]
        variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        required = parameter.default is parameter.empty
        if variadic or not (required or parameter.name in _ROLES):
            continue
        if parameter.name not in _ROLES and not spare:
            raise UsageError(
                f"Nothing can be passed as {parameter.name!r} to the metric {name}. "
                "Name its parameters from: output, expected, input, inputs, row, example, workspace."
            )
        role = _ROLES.get(parameter.name) or spare.pop(0)
        if required and parameter.kind is not parameter.KEYWORD_ONLY:
            positional.append(role)
        else:
            keywords[parameter.name] = role
    if {"output", "workspace"}.isdisjoint((*positional, *keywords.values())):
        raise UsageError(f"The metric {name} never sees the model's reply. Give it a parameter named output.")
    return positional, keywords


def _as_grade(result: Any) -> Grade | None:
    names = ("score", "feedback", "cause")
    parts: list[Any]
    if isinstance(result, Mapping):
        parts = [result.get(name) for name in names]
    elif hasattr(result, "score"):
        parts = [getattr(result, name, None) for name in names]
    else:
        parts = list(result) if isinstance(result, tuple | list) and len(result) in (2, 3) else [result]
    score, feedback, cause = [*parts, "", ""][:3]
    try:
        valid = not isinstance(score, str | bytes) and -1e-6 <= float(score) <= 1 + 1e-6  # rounding may overshoot
    except (TypeError, ValueError):
        return None
    return Grade(min(max(float(score), 0.0), 1.0), as_text(feedback), as_text(cause)) if valid else None
