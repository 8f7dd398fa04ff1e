"""Examples, and the three sides that they are split into."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Example:
    """One input with its expected answer.

    Attributes:
        id: Unique within a run, and the same in every run on the same data.
        inputs: The input columns by name, as text.
        expected: The right answer, as text or a JSON value; None where the metric needs none.
        weight: How much the example counts in a mean score.
        group: Examples with the same group stay on one side of the split.
        row: What the user gave for this example, untouched. Their own metric, evaluator or adapter receives it.
        tools: The definitions of the tools that come with this example, as JSON.
        workspace: While an agent's answer is being scored, the folder that its tools worked in.
    """

    id: str
    inputs: Mapping[str, str]
    expected: Any = None
    weight: float = 1.0
    group: str | None = None
    row: Any = field(default=None, compare=False, repr=False)
    tools: Sequence[Mapping[str, Any]] = field(default=(), repr=False)
    workspace: Path | None = field(default=None, compare=False, repr=False)

    @property
    def text(self) -> str:
        """The input as one text: a single column as it is, several as `name: value` lines."""
        if len(self.inputs) == 1:
            return next(iter(self.inputs.values()))
        return "\n".join(f"{name}: {value}" for name, value in self.inputs.items())


@dataclass(frozen=True)
class Splits:
    """Mutators read only `train`. Selection also uses `val`. `test` is run once, after every choice is made."""

    train: Sequence[Example]
    val: Sequence[Example] = ()
    test: Sequence[Example] = ()
