"""What a metric is given, and what it gives back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from evoforge.data import Example, as_text


@dataclass(frozen=True)
class Grade:
    """A score from 0 to 1, why it was given, and a short label that failures of one kind share."""

    score: float
    feedback: str = ""
    cause: str = ""


@runtime_checkable
class Metric(Protocol):
    """Scores one output. A plain function is enough for most uses; subclass this to say more::

        class Short(Metric):
            name = "short"

            async def grade(self, output, example):
                return Grade(1.0) if len(output) < 80 else Grade(0.0, "Use under 80 characters.", "too long")

    Attributes:
        form: What any right answer looks like: `text`, `number` or `json`; or `label` where the output must be the
            expected answer, and `mention` where it must hold it.
    """

    name: str
    form: str = "text"

    async def grade(self, output: str, example: Example) -> Grade: ...

    def check(self, example: Example) -> None:
        """Raise `UsageError` if the example cannot be scored, so that a run is refused before it spends."""
        return None

    def model_answer(self, example: Example) -> str | None:
        """The reply to show when the example is a demo, or None if its expected value is not a reply."""
        return None if example.expected is None else as_text(example.expected)

    def describe(self) -> dict[str, Any]:
        """Enough JSON to tell this metric from another."""
        return {"name": self.name}
