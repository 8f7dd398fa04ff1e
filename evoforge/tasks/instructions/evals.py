"""Evals: a prompt, and the checks that its answer must pass."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from evoforge.data import DataSettings, Example, Splits, as_text, load_splits, read_examples
from evoforge.data.columns import column_key
from evoforge.data.sources import read_rows, source_name
from evoforge.data.values import fold
from evoforge.errors import UsageError

NAMED_CHECKS = ("has_function", "handles_edge_cases", "uses_async", "bug_fixed", "explains_fix")
FEWEST_TO_SPLIT = 20
_CHECK_COLUMNS = ("expected", "expected_checks", "checks", "expected_behavior", "expected_behaviour")
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}

Checks = dict[str, bool | str]


def load_evals(settings: DataSettings) -> Splits:
    """The evals, with `Checks` as what they expect. A few cannot spare any for val or test, so all are train."""
    source = settings.train if settings.path is None else settings.path
    if source is None:
        raise UsageError("Give the evals: data.path=evals.jsonl, with a prompt and its expected checks on each line.")
    columns = {column_key(name): name for row in read_rows(source, settings) for name in row.values}
    settings = replace(
        settings,
        input=settings.input or columns.get("prompt"),
        expected=settings.expected or next((columns[key] for key in _CHECK_COLUMNS if key in columns), None),
        weight=settings.weight or columns.get("weight"),
    )
    few = settings.val is None and len(read_examples(source, settings)) < FEWEST_TO_SPLIT
    splits = load_splits(replace(settings, val_fraction=0, test_fraction=0) if few else settings)
    train, val, test = (
        [replace(example, expected=_checks(example, source_name(source))) for example in side]
        for side in (splits.train, splits.val, splits.test)
    )
    return Splits(train, val, test)


def label(example: Example) -> str:
    """The eval's own id, or the start of its prompt."""
    fields = example.row if isinstance(example.row, Mapping) else {}
    own = next((as_text(value) for key, value in fields.items() if column_key(key) == "id"), "")
    return " ".join((own or example.text).split())[:40]


def _checks(example: Example, source: str) -> Checks:
    given = example.expected
    if isinstance(given, str) and given.lstrip().startswith(("{", "[")):  # as a spreadsheet's cell holds them
        try:
            given = json.loads(given)
        except ValueError as error:
            raise UsageError(f"{source}: the checks of the eval {label(example)} are not JSON: {error}.") from None
    checks: Checks = {}
    for item in given if isinstance(given, list) else [given]:
        for key, value in item.items() if isinstance(item, Mapping) else [(as_text(item), True)]:
            checks |= _check(str(key), value, f"{source}: in the eval {label(example)}, {key!r}")
    if not checks or "" in checks:
        raise UsageError(
            f"{source}: the eval {label(example)} has no checks, or an empty one. "
            'Give it some, such as "expected": {"has_function": true, "pathlib": true}.'
        )
    return checks


def _check(key: str, value: Any, place: str) -> Checks:
    name = column_key(key) if column_key(key) in NAMED_CHECKS else key
    if (truth := _TRUTHS.get(fold(as_text(value)))) is not None:
        if name not in NAMED_CHECKS and isinstance(value, str) and fold(value) not in ("true", "false"):
            raise UsageError(
                f"{place} is {value!r}, which may be a truth value or the text to look for. "
                f"Write {as_text(truth)}, or {as_text([value])} for the text."
            )
        return {name: truth}
    if name in NAMED_CHECKS and isinstance(value, str) and value.strip():
        return {name: value}
    if name not in NAMED_CHECKS and isinstance(value, str | list) and value:  # the key is then only a label
        return {as_text(text): True for text in (value if isinstance(value, list) else [value])}
    raise UsageError(f"{place} is {value!r}. Give true, false or a text.")
