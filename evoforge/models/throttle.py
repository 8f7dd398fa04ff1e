"""How many calls one model has in flight."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Throttle:
    """Admits calls in order. Its limit halves when the provider is overloaded, and grows back as calls succeed."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._limit = float(most)
        self._active = 0
        self._paused_until = 0.0
        self._halved_at = 0.0
        self._turn = asyncio.Lock()
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        async with self._turn:
            while (pause := self._paused_until - time.monotonic()) > 0 or self._active >= int(self._limit):
                self._freed.clear()
                await (asyncio.sleep(pause) if pause > 0 else self._freed.wait())
            self._active += 1
        try:
            yield
        finally:
            self._active -= 1
            self._freed.set()

    def succeeded(self) -> None:
        self._limit = min(self._most, self._limit + 1 / self._limit)

    def overloaded(self, sent_at: float, pause: float) -> None:
        """Send nothing for `pause` seconds, and halve the limit once for all the calls that were in flight together."""
        now = time.monotonic()
        self._paused_until = max(self._paused_until, now + pause)
        if sent_at >= self._halved_at:
            self._limit, self._halved_at = max(1.0, self._limit / 2), now
