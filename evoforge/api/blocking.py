"""Running the asynchronous engine from ordinary code, in a notebook too."""

from __future__ import annotations

import asyncio
import contextvars
import queue
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from evoforge.models.threads import Caller, Outcome, awaited, fulfil

T = TypeVar("T")

_WINDING_DOWN = 10.0  # seconds that an interrupted engine gets to journal its end


def run_blocking(work: Callable[[Caller], Coroutine[Any, Any, T]]) -> T:
    """Run the work on an event loop in another thread, and wait.

    The work is handed a `Caller` that runs functions on the waiting thread. Users' code then stays on the thread
    that they called from, with no event loop of ours in its way.
    """
    requests: queue.SimpleQueue[tuple[Callable[[], Any], Outcome] | None] = queue.SimpleQueue()
    outcome: Future[T] = Future()
    stop: Future[None] = Future()

    async def call(function: Callable[[], Any]) -> Any:
        requests.put((function, answer := Outcome()))
        return await awaited(answer)

    async def main() -> T:
        task = asyncio.ensure_future(work(call))
        asyncio.wrap_future(stop).add_done_callback(lambda _: task.cancel())
        return await task

    def engine() -> None:
        try:
            outcome.set_result(asyncio.run(main()))
        except BaseException as error:  # noqa: BLE001 - raised again on the waiting thread
            outcome.set_exception(error)
        requests.put(None)

    thread = threading.Thread(target=contextvars.copy_context().run, args=(engine,), name="evoforge", daemon=True)
    thread.start()
    try:
        while request := requests.get():
            fulfil(*request, catch=Exception)
    except BaseException:
        stop.set_result(None)
        thread.join(_WINDING_DOWN)
        raise
    return outcome.result()
