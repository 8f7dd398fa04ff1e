"""The json metric: the share of fields that are right."""

from __future__ import annotations

import json
from typing import Any

from evoforge.data import Example, as_text
from evoforge.errors import UsageError
from evoforge.tasks.metrics.parsing import find_json, quoted, same_value, shown_json
from evoforge.tasks.metrics.protocol import Grade, Metric
from evoforge.tasks.metrics.text import CORRECT, require_expected

Path = tuple[str | int, ...]


class JsonFields(Metric):
    """Fields are the leaves of either value. A null one may be left out, and an unexpected one is wrong."""

    name = "json"
    form = "json"

    def check(self, example: Example) -> None:
        self._expected(example)

    async def grade(self, output: str, example: Example) -> Grade:
        expected = self._expected(example)
        try:
            given = _leaves(find_json(output))
        except ValueError as error:
            return Grade(0.0, f"The reply is not JSON ({error}). It should be {shown_json(expected)}", "not JSON")
        wanted = _leaves(expected)
        paths = [*wanted, *(path for path in given if path not in wanted and given[path] is not None)]
        faults = []
        for path in paths:
            if same_value(given.get(path), wanted.get(path)):
                continue
            name = ".".join(map(str, path)) or "the value"
            kind = ".".join(part for part in path if isinstance(part, str)) or "value"
            if path not in given:
                faults.append((f"missing {kind}", f"{name} is missing; it should be {shown_json(wanted[path])}."))
            elif path not in wanted:
                faults.append((f"extra {kind}", f"{name} should not be there."))
            else:
                faults.append(
                    (f"wrong {kind}", f"{name} should be {shown_json(wanted[path])}, not {shown_json(given[path])}.")
                )
        if not faults:
            return CORRECT
        return Grade(1 - len(faults) / len(paths), " ".join(text for _, text in faults[:20]), faults[0][0])

    def _expected(self, example: Example) -> Any:
        require_expected(self, example)
        try:
            return json.loads(as_text(example.expected))
        except ValueError as error:
            raise UsageError(
                f"The json metric needs JSON as each expected answer, not {quoted(as_text(example.expected), 60)} "
                f"({error}). Correct it, or choose another metric."
            ) from None


def _leaves(value: Any) -> dict[Path, Any]:
    leaves: dict[Path, Any] = {}
    pending: list[tuple[Path, Any]] = [((), value)]
    while pending:
        path, value = pending.pop()
        if value and isinstance(value, dict | list):
            parts = value.items() if isinstance(value, dict) else enumerate(value)
            pending += reversed([((*path, key), part) for key, part in parts])
        else:
            leaves[path] = value
    return leaves
