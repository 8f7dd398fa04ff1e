"""A public set in the form that `evolve` takes."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evoforge.datasets.originals import cache_folder, write_whole
from evoforge.genome import digest

Rows = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Dataset:
    """Rows with an `input` and an `expected`, and a plain seed prompt.

    Attributes:
        test: The published test rows. Where there are none, the test is carved from `train`.
        tools: The definitions of the tools that every row shares.
        metric: The name of the built-in metric that scores it.
        name: Begins the name of its folder in the cache, by which a sweep's report tells sets apart.
    """

    prompt: str
    train: Rows
    test: Rows = ()
    tools: Rows = ()
    metric: str = "exact"
    name: str = "set"

    def save(self) -> dict[str, Any]:
        """Write it to the cache, and return the arguments of `evolve` that run it.

        A run on files can be resumed from its folder alone. They are named by content, so they never change under it.
        """
        parts = {"prompt.md": self.prompt, "tools.json": json.dumps(self.tools) if self.tools else ""}
        for side, rows in (("train", self.train), ("test", self.test)):
            parts[f"{side}.jsonl"] = "".join(json.dumps(row) + "\n" for row in rows)
        folder = cache_folder() / "prepared" / f"{self.name}-{digest(parts)}"
        paths = {Path(name).stem: folder / name for name, text in parts.items() if text}
        for path in paths.values():
            write_whole(path, parts[path.name].encode())
        data = {side: paths.get(side) for side in ("train", "test")}
        return {"prompt": paths["prompt"], "data": data, "tools": paths.get("tools"), "metric": self.metric}
