"""Paths that may name a file shipped with evoforge, as `pkg://quickstart/messages.csv` does."""

from __future__ import annotations

import os
from importlib.resources import files
from pathlib import Path

PACKAGED = "pkg://"


def packaged_path(path: str | os.PathLike[str]) -> Path:
    """The user's path, or for `pkg://NAME` that file among the packaged configs."""
    if isinstance(path, str) and path.startswith(PACKAGED):
        return Path(str(files("evoforge.configs") / path.removeprefix(PACKAGED)))
    return Path(path).expanduser()


def lasting_path(path: str | os.PathLike[str]) -> str:
    """A name that finds the file from any folder, and a packaged file in any installation."""
    found, package = packaged_path(path).resolve(), packaged_path(PACKAGED).resolve()
    return PACKAGED + found.relative_to(package).as_posix() if found.is_relative_to(package) else str(found)
