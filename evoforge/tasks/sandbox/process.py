"""One process with a limit on its time and output."""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

_DRAINING = 1.0  # seconds to wait for the last output, once the process has gone


@dataclass(frozen=True)
class Finished:
    """How a command ended.

    Attributes:
        code: Its exit status, or None if it was killed at the time limit.
        output: Standard output and error together. Past the limit, the middle is left out.
    """

    code: int | None
    output: str
    seconds: float

    @property
    def timed_out(self) -> bool:
        return self.code is None


class _Collector(asyncio.SubprocessProtocol):
    """Keeps the start and the end of the output, so that an endless one takes no memory."""

    def __init__(self, limit: int) -> None:
        self.exited, self.drained = asyncio.Event(), asyncio.Event()
        self._half, self._kept, self._dropped = max(1, limit // 2), bytearray(), 0

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._kept += data
        if (excess := len(self._kept) - 2 * self._half) > 0:
            del self._kept[self._half : self._half + excess]
            self._dropped += excess

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()

    @property
    def text(self) -> str:
        gap = f"\n[{self._dropped} bytes left out]\n".encode() if self._dropped else b""
        return (self._kept[: self._half] + gap + self._kept[self._half :]).decode(errors="replace")


async def run_process(
    arguments: Sequence[str], folder: Path, env: Mapping[str, str], stdin: str, seconds: float, output_bytes: int
) -> Finished:
    """Its process group is killed when it ends, runs out of time, or the caller is cancelled."""
    started = time.monotonic()
    with tempfile.TemporaryFile() as given:
        given.write(stdin.encode(errors="replace"))
        given.seek(0)
        process, collector = await asyncio.get_running_loop().subprocess_exec(
            lambda: _Collector(output_bytes),
            *arguments,
            cwd=folder,
            env=env,
            stdin=given,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    with contextlib.closing(process):
        try:
            await _wait(collector.exited, seconds)
            code = process.get_returncode()
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.get_pid(), signal.SIGKILL)
        await _wait(collector.exited, _DRAINING)
        await _wait(collector.drained, _DRAINING)
    return Finished(code, collector.text, time.monotonic() - started)


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
