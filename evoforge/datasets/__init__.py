"""Public sets of examples, ready to run (see docs/data.md). None ships with evoforge, and the search knows of none."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from evoforge.datasets import loaders
from evoforge.datasets.dataset import Dataset
from evoforge.datasets.originals import Originals
from evoforge.errors import UsageError

__all__ = ["Dataset", "load"]

_LOADERS: dict[str, Callable[..., Dataset]] = {
    name: getattr(loaders, name)
    for name in ("snips", "snips_tools", "banking10", "banking77", "clinc150", "gsm8k", "bbh", "bfcl")
}
_WITH_SUBSETS = ("clinc150", "bbh")


def load(name: str, subset: str | None = None, folder: str | os.PathLike[str] | None = None) -> Dataset:
    """The named set, from its pinned addresses or from a folder of its published files."""
    if name not in _LOADERS:
        raise UsageError(f"dataset.name must be one of {', '.join(_LOADERS)}, not {name!r}.")
    if subset is not None and name not in _WITH_SUBSETS:
        raise UsageError(f"{name} has no subsets. Leave out dataset.subset.")
    originals = Originals(None if folder is None else Path(folder).expanduser())
    subsets = [] if subset is None else [subset]
    return replace(_LOADERS[name](originals, *subsets), name="-".join([name, *subsets]))
