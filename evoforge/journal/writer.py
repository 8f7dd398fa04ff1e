"""Appending events to a run's journal."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from evoforge.errors import UsageError

FORMAT = 1
FILE_NAME = "journal.jsonl"
Event = dict[str, Any]


class Journal:
    """The append-only record of a run, one JSON object a line. Without a folder it is kept in memory.

    Every line starts with its `event` key, so that a reader can skip a kind of event without parsing it.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self.lines: list[str] = []
        self.listeners: list[Callable[[Event], None]] = []
        self._started = time.monotonic()
        self._file = None
        if folder is not None:
            folder.mkdir(parents=True, exist_ok=True)
            try:
                self._file = (folder / FILE_NAME).open("x", encoding="utf-8", buffering=1)
            except FileExistsError:
                raise UsageError(f"{folder} already holds a run. Choose another folder with out=.") from None

    def write(self, event: str, /, **fields: Any) -> None:
        """Record one event. It has reached the operating system when this returns."""
        record = {"event": event, "time": round(time.monotonic() - self._started, 3), **fields}
        line = _ENCODER.encode(record) + "\n"
        if self._file is None:
            self.lines.append(line)
        else:
            self._file.write(line)
        for listener in self.listeners:
            listener(record)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()


_ENCODER = json.JSONEncoder(separators=(",", ":"), default=str)
