"""Appending events to a run's journal."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from evoforge.errors import EvoforgeError, UsageError
from evoforge.journal.lock import hold
from evoforge.journal.reader import FILE_NAME, Event, journal_lines, parse_events


class Journal:
    """The append-only record of a run, one JSON object a line. Until it is attached it is only in memory.

    Every line starts with its `event` key, so that a reader can skip a kind of event without parsing it.

    Attributes:
        lines: Everything in the journal, what an earlier process wrote included.
    """

    def __init__(self) -> None:
        self.folder: Path | None = None
        self.lines: list[str] = []
        self.listeners: list[Callable[[Event], None]] = []
        self._open = ExitStack()
        self._file: BinaryIO | None = None
        self._silent, self._broken = False, ""
        self._started = time.monotonic()

    def attach(self, folder: Path, *, resume: bool = False) -> None:
        """Write to this folder, as its only writer. Call it before the first event."""
        folder.mkdir(parents=True, exist_ok=True)
        self._open.callback(hold(folder).release)
        self.folder, path = folder, folder / FILE_NAME
        self.lines = list(journal_lines(folder)) if path.exists() else []
        if self.lines and not resume:
            raise UsageError(f"{folder} already holds a run. Choose another out=, or go on: evoforge resume {folder}")
        self._started -= next(parse_events(self.lines[-1:]), {"time": 0})["time"]
        self._file = self._open.enter_context(path.open("ab", buffering=0))
        if (whole := sum(len(line.encode(errors="surrogateescape")) for line in self.lines)) < path.stat().st_size:
            self._file.truncate(whole)  # a line that a crash tore never happened

    def begin_again(self, start: Event, *kinds: str) -> None:
        """In one step, replace the journal by a new `run` event and its events of these kinds."""
        assert self.folder is not None
        path, draft = self.folder / FILE_NAME, self.folder / f".{FILE_NAME}"
        events = [{"event": "run", "time": 0.0, **start}, *parse_events(self.lines, *kinds)]
        self.lines = [_encode(event) + "\n" for event in events]
        draft.write_bytes("".join(self.lines).encode())
        draft.replace(path)
        self._file = self._open.enter_context(path.open("ab", buffering=0))

    def write(self, event: str, /, **fields: Any) -> None:
        """Record one event. It has reached the operating system when this returns."""
        if self._silent:
            return
        record = {"event": event, "time": round(time.monotonic() - self._started, 3), **fields}
        line = _encode(record) + "\n"
        if self._file is not None:
            self._append(line.encode())
        self.lines.append(line)
        for listener in self.listeners:
            listener(record)

    @contextmanager
    def replaying(self) -> Iterator[None]:
        """Write nothing, while the run's state is rebuilt by the code that first made it."""
        self._silent = True
        try:
            yield
        finally:
            self._silent = False

    def close(self) -> None:
        self._open.close()

    def _append(self, data: bytes) -> None:
        assert self._file is not None
        try:
            while data and not self._broken:
                data = data[self._file.write(data) :]
        except OSError as error:
            self._broken = error.strerror or "an error"  # nothing may follow half a line
        if self._broken:
            raise EvoforgeError(
                f"The journal cannot be written ({self._broken}). Free some space, then: evoforge resume {self.folder}"
            )


def _encode(record: Event) -> str:
    """Users' outputs and traces may hold anything. What JSON cannot, such as NaN or a cycle, is kept as its text."""
    try:
        return _ENCODER.encode(record)
    except (TypeError, ValueError, RecursionError):
        return _ENCODER.encode({key: value if _is_json(value) else repr(value) for key, value in record.items()})


def _is_json(value: Any) -> bool:
    try:
        return bool(_ENCODER.encode(value))
    except (TypeError, ValueError, RecursionError):
        return False


_ENCODER = json.JSONEncoder(separators=(",", ":"), default=str, allow_nan=False)
