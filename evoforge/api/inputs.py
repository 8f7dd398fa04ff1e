"""The user's prompt and data: read for a run, and named so that a later process can find them again."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from evoforge.api.settings import read_group
from evoforge.data import DataSettings, Splits, load_splits
from evoforge.data.paths import lasting_path
from evoforge.data.rows import wrap_rows
from evoforge.data.settings import SOURCES
from evoforge.errors import UsageError


def read_prompt(path: os.PathLike[str], kind: str = "prompt") -> str:
    try:
        return Path(path).expanduser().read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise UsageError(
            f"There is no {kind} file {os.fspath(path)}. Save the {kind} in a file, and give its path."
        ) from None
    except UnicodeDecodeError:
        raise UsageError(f"The {kind} file {os.fspath(path)} is not UTF-8. Save it as UTF-8.") from None


def _data_settings(data: Any) -> DataSettings:
    if data is None:
        raise UsageError("Give the examples: data= a file, a list of dicts or a data frame.")
    return read_group(DataSettings, data, "data.") if isinstance(data, DataSettings | Mapping) else DataSettings(data)


def read_splits(data: Any, prompt: str, *, opaque: bool) -> Splits:
    """With `opaque`, rows that are given in memory with no columns named are for the user's code alone to read."""
    if isinstance(data, Splits):
        return data
    settings = _data_settings(data)
    if opaque and settings.input is None and settings.group is None and settings.weight is None:
        given = {side: getattr(settings, side) for side in SOURCES}
        rows: dict[str, Any] = {
            side: wrap_rows(x) for side, x in given.items() if not isinstance(x, str | os.PathLike | None)
        }
        settings = replace(settings, **rows)
    return load_splits(settings, prompt)


def data_config(data: Any) -> dict[str, Any] | None:
    """The data settings with absolute paths, or None if the examples came from memory."""
    settings = {} if isinstance(data, Splits) else dict(vars(_data_settings(data)))
    if not settings or not all(isinstance(settings[side], str | os.PathLike | None) for side in SOURCES):
        return None
    return settings | {side: lasting_path(settings[side]) for side in SOURCES if settings[side]}


def reference(function: Any) -> str | None:
    """A name by which a later process can find the function, if it was given by name."""
    if not isinstance(function, str):
        return None
    where, _, name = function.rpartition(":")
    return f"{Path(where).expanduser().resolve()}:{name}" if where.endswith(".py") else function
