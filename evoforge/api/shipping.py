"""Carrying an async function to another process, and calling it there."""

from __future__ import annotations

import asyncio
import functools
import pickle
import sys
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
from distributed import Event

from evoforge.errors import CallFailed, UsageError
from evoforge.tasks.loading import load_file, loaded_files


@dataclass(frozen=True)
class Parcel:
    """A pickled function. It exists only in transit, and is never stored.

    Attributes:
        files: The user's `.py` files that it comes from. A worker runs them itself, so what they set up at import,
            such as an API client, need not be picklable.
        folders: Where the driver finds its imports.
        id: Makes a worker that outlives a run read the files again for the next.
    """

    function: bytes
    files: tuple[Path, ...]
    folders: tuple[str, ...]
    id: str

    @classmethod
    def of(cls, function: Callable[..., Awaitable[Any]]) -> Parcel:
        data = pack(function, "this task")
        files = tuple(path for module, path in loaded_files.items() if module.encode() in data)
        return cls(data, files, tuple(str(Path(folder).resolve()) for folder in sys.path), uuid.uuid4().hex)


def pack(value: Any, what: str) -> bytes:
    try:
        return bytes(cloudpickle.dumps(value))
    except (TypeError, ValueError, AttributeError, pickle.PicklingError) as error:
        raise UsageError(
            f"executor=dask cannot send {what} to another process: {error}. "
            "Use executor=local, or see docs/long-runs.md for what can be sent."
        ) from None


def deliver(parcel: Parcel, arguments: bytes, claim: str | None) -> bytes:
    """On a worker: call the function, and pack its result and its error.

    Dask runs a lost worker's tasks again. A `claim` is a flag on the scheduler that lets only the first attempt begin.
    """
    try:
        function = _unpack(parcel)
        if claim is not None:
            if Event(claim).is_set():
                raise CallFailed("The Dask worker that ran it was lost.")
            Event(claim).set()
        return pack((asyncio.run(function(*pickle.loads(arguments))), None), "a rollout's result")
    except Exception as error:  # noqa: BLE001 - users' code; the driver raises it again
        error.__cause__ = error.__context__ = None  # these may hold anything, such as an open connection
        return pack((None, error), f"the error {error!r}")


@functools.lru_cache(maxsize=8)
def _unpack(parcel: Parcel) -> Any:
    sys.path += [folder for folder in parcel.folders if folder not in sys.path]
    try:
        for path in parcel.files:
            load_file(path)
        return pickle.loads(parcel.function)
    except Exception as error:  # noqa: BLE001 - importing runs users' code
        raise UsageError(
            f"A Dask worker cannot load your code: {type(error).__name__}: {error}. "
            "Give the workers the same packages as this process, and your files at the same paths."
        ) from None
