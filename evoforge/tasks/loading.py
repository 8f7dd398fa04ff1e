"""Finding the user's function from its name."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from evoforge.errors import UsageError
from evoforge.genome import digest

loaded_files: dict[str, Path] = {}  # by the name of the module that each became


def load_function(reference: str) -> Callable[..., Any]:
    """The callable that `package.module:function` or `file.py:function` names."""
    where, _, name = reference.rpartition(":")
    try:
        found: Any = load_file(Path(where).expanduser().resolve()) if where.endswith(".py") else _import(where)
    except (Exception, SystemExit) as error:
        raise UsageError(f"Cannot load {reference}: {type(error).__name__}: {error}") from error
    for part in name.split("."):
        found = getattr(found, part, None)
    if not callable(found):
        raise UsageError(f"{where} has no function named {name!r}. Check the name after the colon.")
    function: Callable[..., Any] = found
    return function


def _import(name: str) -> ModuleType:
    _search_in(Path.cwd())
    return importlib.import_module(name)


def load_file(path: Path) -> ModuleType:
    _search_in(path.parent)
    spec = importlib.util.spec_from_file_location(f"{path.stem}_{digest(str(path))}", path)
    assert spec is not None and spec.loader is not None, "a .py file always has a loader"
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    loaded_files[spec.name] = path
    return module


def _search_in(folder: Path) -> None:
    """Let the user's code import its neighbours, as it could if it were run as a script."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
