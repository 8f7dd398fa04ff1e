"""`.evoforge/`, the state in a working folder, and its logs. The hook loads this, so it imports little."""

from __future__ import annotations

import hashlib
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evoforge.errors import UsageError

FORMAT = 1
DAY = 86_400

Entry = dict[str, Any]
Place = str | os.PathLike[str]


class StateFolder:
    """Reading creates nothing.

    Attributes:
        root: The working folder. `path` is the state in it.
    """

    def __init__(self, root: Place = ".") -> None:
        self.root = Path(root).expanduser().resolve()
        self.path = self.root / ".evoforge"
        marker = self.path / "format"
        found = marker.read_text(encoding="utf-8").strip() if marker.exists() else ""
        if found and not (found.isdecimal() and int(found) <= FORMAT):
            raise UsageError(f"{self.path} has format {found:.20}, from a newer evoforge. Upgrade to use it.")
        self._marked = bool(found)

    def make(self, name: str = "") -> Path:
        """This folder of the state, made if need be. Only its owner can read the state, and git ignores it."""
        if not (self._marked and self.path.is_dir()):
            self.path.mkdir(mode=0o700, exist_ok=True)
            (self.path / ".gitignore").write_text("*\n", encoding="utf-8")
            (self.path / "format").write_text(f"{FORMAT}\n", encoding="utf-8")
            self._marked = True
        (self.path / name).mkdir(exist_ok=True)
        return self.path / name

    def name(self, path: Place) -> str:
        """How a file is recorded: links followed, and relative if it is inside, so that a project can be moved."""
        real = (self.root / Path(path).expanduser()).resolve()
        return (real.relative_to(self.root) if real.is_relative_to(self.root) else real).as_posix()


def content_id(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def append(log: Path, entry: Entry, *, durable: bool = False) -> None:
    """Add one line in one write, so that writers need no lock. A line that a crash tore is closed first."""
    with log.open("a+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        torn = size > 0 and file.seek(size - 1) >= 0 and file.read(1) != b"\n"
        line = b"\n" * torn + json.dumps({"time": time.time(), **entry}).encode() + b"\n"
        if file.write(line) != len(line):
            raise OSError(f"{log} cannot be written. Free some disk space.")
        if durable:
            os.fsync(file.fileno())


def entries(log: Path) -> Iterator[Entry]:
    """The log's entries in order, without torn ones."""
    for line in log.read_bytes().splitlines() if log.exists() else ():
        try:
            yield json.loads(line)
        except ValueError:
            continue


def stamp(seconds: float, form: str = "%Y-%m-%d %H:%M") -> str:
    return time.strftime(form, time.localtime(seconds))
