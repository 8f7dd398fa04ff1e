"""Rows, as examples."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from typing import Any

from evoforge.data.columns import choose_columns, column_key
from evoforge.data.conventions import carried_tools, flatten, read_expected
from evoforge.data.example import Example
from evoforge.data.settings import DataSettings
from evoforge.data.sources import read_rows, source_name
from evoforge.data.values import Row, as_text, is_blank
from evoforge.errors import UsageError
from evoforge.genome import digest


def read_examples(source: Any, settings: DataSettings | None = None, prompt: str = "") -> list[Example]:
    """The examples of a file, a list of dicts, a data frame or a list of DSPy examples, in their own order.

    Columns that `prompt` names as `{name}` are inputs too.
    """
    settings = settings or DataSettings()
    if isinstance(source, list | tuple) and source and all(isinstance(item, Example) for item in source):
        return list(source)
    rows, name = read_rows(source, settings), source_name(source)
    if not rows:
        raise UsageError(f"There are no examples in {name}. It needs column names and at least one row.")
    flatten(rows)
    tools = carried_tools(rows, kept=[*settings.input_names, settings.expected or ""])
    names = list(dict.fromkeys(column for row in rows for column in row.values))
    columns = choose_columns(names, _with_dspy_inputs(settings, rows[0]), prompt, name)
    ordered = sorted(columns.inputs, key=column_key)

    examples = []
    seen: Counter[str] = Counter()
    for row, carried in zip(rows, tools, strict=True):
        inputs = {column: as_text(row.values.get(column)) for column in columns.inputs}
        expected = read_expected(columns.expected, row.values.get(columns.expected)) if columns.expected else None
        lacks = columns.expected if is_blank(expected) else None
        if all(map(is_blank, inputs.values())):
            lacks = columns.inputs[0]
        if lacks and settings.blanks == "refuse":
            raise UsageError(
                f"{row.place} has nothing under {lacks!r}. Fill it in, or set data.blanks=skip to leave such rows out "
                "or data.blanks=keep if empty is meant."
            )
        if lacks and settings.blanks == "skip":
            continue
        if columns.expected and is_blank(expected):
            expected = ""
        content = digest([[inputs[column] for column in ordered], as_text(expected)])
        seen[content] += 1
        if columns.joined:
            inputs = {columns.inputs[-1]: "\n\n".join(filter(None, inputs.values()))}
        examples.append(
            Example(
                id=content if seen[content] == 1 else f"{content}-{seen[content]}",
                inputs=inputs,
                expected=expected,
                weight=_weight(row, columns.weight),
                group=(as_text(row.values.get(columns.group)) or None) if columns.group else None,
                row=row.given,
                tools=carried,
            )
        )
    if not examples:
        raise UsageError(f"Every row of {name} lacks its input or its answer. Check data.input and data.expected.")
    return examples


def _with_dspy_inputs(settings: DataSettings, first: Row) -> DataSettings:
    """A DSPy example says which of its fields are inputs."""
    declared = getattr(first.given, "_input_keys", None)
    if not declared or settings.input is not None:
        return settings
    labels = [name for name in first.values if name not in (*declared, settings.weight, settings.group)]
    expected = labels[0] if len(labels) == 1 and settings.expected is None else settings.expected
    return replace(settings, input=[name for name in first.values if name in declared], expected=expected)


def _weight(row: Row, column: str | None) -> float:
    if column is None or is_blank(value := row.values.get(column)):
        return 1.0
    try:
        weight = float(as_text(value))
    except ValueError:
        weight = math.nan
    if not 0 < weight < math.inf:
        raise UsageError(f"{row.place}: the weight {value!r} must be a number above 0, written like 2 or 0.5.")
    return weight
