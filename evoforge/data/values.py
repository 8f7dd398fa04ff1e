"""The values in users' rows, kept as they were written."""

from __future__ import annotations

import json
import math
from typing import Any, NamedTuple


class Row(NamedTuple):
    """One record of a source: its place for messages, its values by column, and the object that the user gave."""

    place: str
    values: dict[str, Any]
    given: Any


class WrittenFloat(float):
    """A number that remembers its spelling, so that `1.50` in a JSON or YAML file is still `1.50` as text."""

    def __init__(self, spelling: str) -> None:
        self.spelling = spelling

    def __str__(self) -> str:
        return self.spelling


class Assertion(str):
    """An expected answer that names its own kind of check, as promptfoo's `contains: Paris` does."""

    kind = "equals"


def as_text(value: Any) -> str:
    """A value as a model should see it: containers and booleans as JSON, and nothing for a missing one."""
    if isinstance(value, str):
        return str(value)
    if is_blank(value):
        return ""
    if isinstance(value, dict | list | tuple | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))
