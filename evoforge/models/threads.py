"""Calling users' plain functions without blocking the event loop."""

from __future__ import annotations

import asyncio
import contextvars
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any

Caller = Callable[[Callable[[], Any]], Awaitable[Any]]  # runs a plain function somewhere, as `in_thread` does
Outcome = Future[tuple[Any, BaseException | None]]


async def in_thread(function: Callable[[], Any]) -> Any:
    """Call on a daemon thread. A pool's threads are joined at exit, so a function that hangs would hang the program."""
    outcome = Outcome()
    threading.Thread(target=contextvars.copy_context().run, args=(fulfil, function, outcome), daemon=True).start()
    return await awaited(outcome)


def fulfil(function: Callable[[], Any], outcome: Outcome, catch: type[BaseException] = BaseException) -> None:
    """Call the function here, unless the wait for it has been given up."""
    if outcome.set_running_or_notify_cancel():
        try:
            outcome.set_result((function(), None))
        except catch as error:
            outcome.set_result((None, error))


async def awaited(outcome: Outcome) -> Any:
    result, error = await asyncio.wrap_future(outcome)
    if error is not None:
        raise error
    return result
