"""Calling models outside a run: from ordinary code, a notebook, or any number of threads."""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from functools import cache
from typing import Any, TypeVar

from evoforge.journal import Journal
from evoforge.models import Budget, Gateway, Limits, ModelSettings

T = TypeVar("T")
_STARTING = threading.Lock()


class _Unrecorded(Journal):
    """An agent may serve calls for months, so nothing is kept of them."""

    def write(self, event: str, /, **fields: Any) -> None:
        return


def open_gateway(models: ModelSettings) -> Gateway:
    return Gateway(models, Budget(Limits(), _Unrecorded()))


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    """Start the work on the process's one background loop. A gateway must stay on the loop that first used it."""
    with _STARTING:
        return asyncio.run_coroutine_threadsafe(work, _loop(os.getpid()))


@cache
def _loop(process: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=f"evoforge-agents-{process}", daemon=True).start()
    return loop
