"""Where the examples are, and how to read and split them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from evoforge.errors import UsageError

SOURCES = ("path", "train", "val", "test")


@dataclass
class DataSettings:
    """The `data.*` keys. A source is a file's path, or a list of dicts, a data frame or DSPy examples.

    Attributes:
        path: One source, to be split three ways.
        train: The source to learn from. A side that is not given is carved from it.
        input: A column name or a list of them. None finds the usual names.
        expected: The column with the right answer. None finds the usual names, and "" says that there is none.
        weight: A column of positive numbers: how much each example counts.
        group: A column whose equal values keep their rows on one side of the split.
        blanks: What to do with a row that lacks its input or its answer: `refuse`, `skip` or `keep`.
        separator: The character between the cells of a CSV file. None works it out.
        sheet: The sheet of a workbook. None takes the one that holds examples.
    """

    path: Any = None
    train: Any = None
    val: Any = None
    test: Any = None
    input: Any = None
    expected: str | None = None
    weight: str | None = None
    group: str | None = None
    split_seed: int = 0
    val_fraction: float = 0.25
    test_fraction: float = 0.25
    blanks: str = "refuse"
    encoding: str = "utf-8"
    separator: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if min(self.val_fraction, self.test_fraction) < 0 or not self.val_fraction + self.test_fraction < 1:
            raise UsageError("data.val_fraction and data.test_fraction must be at least 0 and add up to less than 1.")
        if self.blanks not in ("refuse", "skip", "keep"):
            raise UsageError(f"data.blanks must be refuse, skip or keep, not {self.blanks!r}.")
        if self.separator not in (None, "tab") and len(str(self.separator)) != 1:
            raise UsageError(f"data.separator must be one character or the word tab, not {self.separator!r}.")

    @property
    def input_names(self) -> list[str]:
        if self.input is None:
            return []
        return [str(self.input)] if isinstance(self.input, str | int) else [str(name) for name in self.input]
