"""One writer a run. The lock is the operating system's, so it dies with its holder."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from evoforge.errors import UsageError

if TYPE_CHECKING:
    from filelock import BaseFileLock

_LOCK_NAME = ".lock"


def hold(folder: Path) -> BaseFileLock:
    from filelock import FileLock, Timeout

    lock = FileLock(folder / _LOCK_NAME, thread_local=False)
    try:
        lock.acquire(timeout=1)  # a reader may be looking at the lock for a moment
    except Timeout:
        raise UsageError(f"Another process is writing to {folder}. Wait for it, or choose another out=.") from None
    return lock


def is_being_written(folder: Path) -> bool:
    from filelock import FileLock, Timeout

    if not (folder / _LOCK_NAME).exists():
        return False
    try:
        with FileLock(folder / _LOCK_NAME, timeout=0):
            return False
    except Timeout:
        return True
    except OSError:  # a folder that cannot be written to
        return False
