"""What a repair aims at, and how far a version of the project is from it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from evoforge.models import Gateway
from evoforge.tasks.repair.bench import Results


@dataclass(frozen=True)
class Problem:
    """Something to put right: failures that share a cause, a flaw in the code, or an unmet criterion.

    Attributes:
        detail: What a model is told about it.
        files: Where to look, likeliest first. `places` are (file, line) pairs, innermost last.
        error: The line that names the exception, if there is one.
    """

    cause: str
    detail: str
    files: Sequence[str]
    places: Sequence[tuple[str, int]] = ()
    tests: Sequence[str] = ()
    error: str = ""


@dataclass(frozen=True)
class Standing:
    """`gain` is counted from the untouched project, and `achieved` says it in words."""

    gain: float
    achieved: str
    problems: Sequence[Problem]


class Goal(Protocol):
    """One thing to achieve without breaking a test.

    Attributes:
        files: The files that the search may edit.
        judged: Whether a model's opinion is part of the measure, so that no test can confirm it.
    """

    title: str
    files: Sequence[str]
    judged: bool = False

    async def measure(self, texts: Mapping[str, str], results: Results, gateway: Gateway | None) -> Standing:
        """`gateway` is None only for the untouched project."""
        ...

    def objection(self, texts: Mapping[str, str]) -> str:
        """Why these texts would improve the measure without meeting the goal, or the empty string."""
        return ""
