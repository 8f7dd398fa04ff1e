"""The ledger and the stored contents, and changing users' files all at once or not at all.

A change first writes its intent, then replaces the files, then adds its entry to the ledger. That entry is the point
of no return: whoever finds an intent without it puts the files back.
"""

from __future__ import annotations

import contextlib
import json
import logging
import os
import stat
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from evoforge.errors import UsageError
from evoforge.review.folder import Place, StateFolder, append, content_id, entries
from evoforge.review.item import History, Swap

logger = logging.getLogger(__name__)

_PATIENCE = 30  # seconds to wait for another command


class Store(StateFolder):
    """Read and write inside `with store.open() as history:`."""

    def __init__(self, root: Place = ".") -> None:
        super().__init__(root)
        self._ledger, self._intent = self.path / "ledger.jsonl", self.path / "intent.json"

    @contextlib.contextmanager
    def open(self, *, create: bool = False) -> Iterator[History]:
        """Keep other commands out, and undo any change that a crash left half made."""
        if not create and not self.path.is_dir():
            yield History()
            return
        try:
            held = FileLock(self.make() / "lock").acquire(timeout=_PATIENCE)
        except Timeout:
            raise UsageError(f"Another command is holding {self.path}. Try again when it has ended.") from None
        with held:
            if self._settle():
                logger.warning("A change to your files was interrupted, and has been undone. Repeat its command.")
            yield self.history()

    def history(self) -> History:
        return History.replay(entries(self._ledger))

    def write(self, event: str, **fields: Any) -> None:
        append(self._ledger, {"event": event, **fields}, durable=True)

    def keep(self, content: bytes) -> str:
        id = content_id(content)
        replace_file(self.make("contents") / id, content)
        return id

    def content(self, id: str | None) -> bytes:
        path = self.path / "contents" / str(id)
        if id is not None and not (path.is_file() and content_id(path.read_bytes()) == id):
            raise UsageError(f"The stored content {path} is missing or damaged, so it cannot be used.")
        return path.read_bytes() if id else b""

    def current(self, name: str) -> str | None:
        """The id of what the file holds now. One that has become a link or a folder matches no content."""
        path = self.root / name
        if path.resolve() != path or (path.exists() and not path.is_file()):
            return "not a plain file"
        return content_id(path.read_bytes()) if path.exists() else None

    def change(self, targets: Sequence[tuple[str, str | None, int | None]], event: str, **fields: Any) -> None:
        """Snapshot the files, and give each (name, content, mode) target its content. A mode of None is kept."""
        swaps = []
        for name, after, mode in targets:
            path = self.root / name
            if self.current(name) == "not a plain file":
                raise UsageError(f"{name} is now a link or a folder, so nothing was changed. Put the file back first.")
            before, old_mode = None, None
            if path.exists():
                before, old_mode = self.keep(path.read_bytes()), stat.S_IMODE(path.stat().st_mode)
            swaps.append(Swap(name, before, after, old_mode, old_mode if mode is None else mode))
        entry = {**fields, "files": list(map(asdict, swaps))}
        replace_file(self._intent, json.dumps(entry).encode())
        try:
            for swap in swaps:
                self._swap(swap)
            self.write(event, **entry)
        finally:
            self._settle()

    def _settle(self) -> bool:
        """Close the open intent. True if that took undoing it. A file that was edited since keeps its edit."""
        if not self._intent.exists():
            return False
        intent = json.loads(self._intent.read_bytes())
        undo = intent["snapshot"] not in self.history().snapshots
        for swap in (Swap(**swap) for swap in intent["files"] if undo):
            if (staged := _staged(self.root / swap.path)).exists():
                staged.unlink()
            if self.current(swap.path) == swap.after:
                self._swap(swap.inverse)
        self._intent.unlink()
        _sync(self.path)
        return undo

    def _swap(self, swap: Swap) -> None:
        path = self.root / swap.path
        if swap.after is None:
            path.unlink(missing_ok=True)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            replace_file(path, self.content(swap.after), swap.new_mode)


def replace_file(path: Path, content: bytes, mode: int | None = None) -> None:
    """Replace the file in one step that survives a power cut. It keeps its owner, where that is allowed."""
    staged = _staged(path)
    staged.unlink(missing_ok=True)
    with open(staged, "xb", opener=lambda name, flags: os.open(name, flags, 0o666 if mode is None else 0o600)) as file:
        file.write(content)
        file.flush()
        with contextlib.suppress(OSError, AttributeError):
            os.chown(staged, path.stat().st_uid, path.stat().st_gid)
        if mode is not None:
            staged.chmod(mode)
        os.fsync(file.fileno())
    os.replace(staged, path)
    _sync(path.parent)


def _staged(path: Path) -> Path:
    return path.with_name(f".evoforge-{content_id(os.fsencode(path.name))[:12]}")


def _sync(folder: Path) -> None:
    with contextlib.suppress(OSError):  # not every system can sync a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
