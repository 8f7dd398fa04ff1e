"""The values in users' rows, kept as they were written."""

from __future__ import annotations

import json
import math
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

# Full-width letters, and the quotes and dashes that word processors put in. NFKC would go too far: it makes 2² into 22.
_AS_TYPED = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--"
)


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


def fold(text: str) -> str:
    """The text without differences of case, spacing or typography."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_AS_TYPED)
    return " ".join(text.casefold().split())


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def listed(given: Any) -> list[Any]:
    """A setting that takes a list, and may have been given one value or none."""
    if isinstance(given, Sequence) and not isinstance(given, str):
        return list(given)
    return [] if given is None or given == "" else [given]
