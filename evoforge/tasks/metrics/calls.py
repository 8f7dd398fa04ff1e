"""The tool_call metric: the right tools, with the right arguments."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from evoforge.data import Example, as_text
from evoforge.errors import UsageError
from evoforge.tasks.metrics.parsing import find_json, quoted, same_value, shown_json
from evoforge.tasks.metrics.protocol import Grade, Metric
from evoforge.tasks.metrics.text import CORRECT, require_expected

_FOR_THE_NAME = 0.5
_ABSENT = ""  # among BFCL's accepted values: the argument may be left out


@dataclass(frozen=True)
class Call:
    """`arguments` is None where only the name counts. With `listed`, each argument is a list of accepted values."""

    name: str
    arguments: Mapping[str, Any] | None
    listed: bool = False

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "arguments": _first(self.arguments) if self.listed else self.arguments or {}}


class Fault(NamedTuple):
    """What was wrong, and the tools, or one tool's parameter, that it concerns."""

    cause: str
    feedback: str
    tools: Sequence[str]
    parameter: str | None = None


class ToolCalls(Metric):
    """A call earns half for its name, and half for the share of its arguments that are right.

    Calls are paired in any order, and a missing or extra one earns nothing.
    """

    name = "tool_call"
    form = "json"

    def check(self, example: Example) -> None:
        expected_calls(example)

    def model_answer(self, example: Example) -> str | None:
        calls = expected_calls(example)
        return None if any(call.arguments is None for call in calls) else as_text([call.to_json() for call in calls])

    async def grade(self, output: str, example: Example) -> Grade:
        score, faults = compare(output, example)
        return Grade(score, " ".join(fault.feedback for fault in faults[:20]), faults[0].cause) if faults else CORRECT


def expected_calls(example: Example) -> list[Call]:
    require_expected(ToolCalls(), example)
    value = example.expected
    try:
        if isinstance(value, str):
            value = [Call(value.strip(), None)] if re.fullmatch(r"\s*[\w.-]+\s*", value) else json.loads(value or "[]")
        return _calls(value)
    except ValueError:
        raise UsageError(
            f"The tool_call metric cannot read the expected answer {quoted(as_text(example.expected), 80)}. Give a "
            'tool\'s name, {"name": ..., "arguments": {...}}, a list of those, or BFCL\'s ground truth.'
        ) from None


def compare(output: str, example: Example) -> tuple[float, list[Fault]]:
    from scipy.optimize import linear_sum_assignment

    wanted = expected_calls(example)
    try:
        given = _calls(find_json(output))
    except ValueError:
        given = []
    table = [[_compare_call(call, other) for call in given] for other in wanted]
    pairs = (
        zip(*linear_sum_assignment([[-s for s, _ in row] for row in table]), strict=True) if wanted and given else ()
    )
    paired = {int(row): int(column) for row, column in pairs}
    faults = [
        Fault(f"no call to {call.name}", f"It should have called {_shown(call)}.", [call.name])
        for row, call in enumerate(wanted)
        if row not in paired
    ]
    faults += [fault for row, column in paired.items() for fault in table[row][column][1]]
    faults += [
        Fault(f"needless call to {call.name}", f"The call to {call.name} was not wanted.", [call.name])
        for column, call in enumerate(given)
        if column not in paired.values()
    ]
    return sum(table[row][column][0] for row, column in paired.items()) / max(len(wanted), len(given), 1), faults


def _compare_call(given: Call, wanted: Call) -> tuple[float, list[Fault]]:
    if given.name != wanted.name:
        feedback = f"It called {given.name}, and should have called {_shown(wanted)}."
        return 0.0, [Fault(f"{wanted.name} taken for {given.name:.64}", feedback, [wanted.name, given.name])]
    if wanted.arguments is None:
        return 1.0, []
    made = {name: value for name, value in (given.arguments or {}).items() if value is not None}
    accepted = {name: value if wanted.listed else [value] for name, value in wanted.arguments.items()}
    absent = [_ABSENT, None] if wanted.listed else [None]
    names = [name for name in {**accepted, **made} if name in made or not any(v in absent for v in accepted[name])]
    faults = []
    for name in names:
        right = " or ".join(shown_json(_first_value(v) if wanted.listed else v) for v in accepted.get(name, ()))
        if name not in accepted:
            kind, feedback = "extra", "should be left out"
        elif name not in made:
            kind, feedback = "missing", f"is missing; it should be {right}"
        elif not any(_same(made[name], value, wanted.listed) for value in accepted[name]):
            kind, feedback = "wrong", f"should be {right}, not {shown_json(made[name])}"
        else:
            continue
        faults.append(
            Fault(f"{kind} {wanted.name}.{name}", f"In {wanted.name}, {name} {feedback}.", [wanted.name], name)
        )
    return 1 - (1 - _FOR_THE_NAME) * len(faults) / max(len(names), 1), faults


def _same(given: Any, wanted: Any, listed: bool) -> bool:
    if isinstance(given, dict) and isinstance(wanted, dict):
        return not _compare_call(Call("", given), Call("", wanted, listed and _lists_values(wanted)))[1]
    if isinstance(given, list) and isinstance(wanted, list):
        return len(given) == len(wanted) and all(_same(*pair, listed) for pair in zip(given, wanted, strict=True))
    return same_value(given, wanted)


def _calls(value: Any) -> list[Call]:
    return [item if isinstance(item, Call) else _call(item) for item in (value if isinstance(value, list) else [value])]


def _call(item: Any) -> Call:
    if isinstance(item, str):
        return Call(item, None)
    item = item["function"] if isinstance(item, dict) and isinstance(item.get("function"), dict) else item
    if isinstance(item, dict) and isinstance(item.get("name"), str):
        arguments = next((item[key] for key in ("arguments", "args", "input", "parameters") if key in item), None)
        arguments = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
        if isinstance(arguments, dict) or (arguments is None and len(item) == 1):
            return Call(item["name"], arguments)
    elif isinstance(item, dict) and len(item) == 1 and isinstance(arguments := next(iter(item.values())), dict):
        return Call(next(iter(item)), arguments, _lists_values(arguments))
    raise ValueError("not a call")


def _lists_values(arguments: Mapping[str, Any]) -> bool:
    return all(isinstance(values, list) for values in arguments.values())


def _first(arguments: Any) -> dict[str, Any]:
    """One set of arguments that the lists accept, without those that may be left out."""
    return {name: _first_value(values[0]) for name, values in arguments.items() if values and _ABSENT not in values}


def _first_value(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_first_value, value))
    return _first(value) if isinstance(value, dict) and _lists_values(value) else value


def _shown(call: Call) -> str:
    return call.name if call.arguments is None else f"{call.name} with {shown_json(call.to_json()['arguments'])}"
