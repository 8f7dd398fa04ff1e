"""`executor=dask`: the workers that run users' code for the one search loop.

The run's own models are called only on the driver, which holds the budget and the journal. What goes to a worker is
the part of a rollout that needs neither (see `Task.offloaded`).
"""

from __future__ import annotations

import asyncio
import logging
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import CancelledError
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any

from dask.system import CPU_COUNT
from distributed import Client, Event, KilledWorker, Scheduler
from distributed.utils import silence_logging_cmgr

from evoforge.api.settings import DaskSettings
from evoforge.api.shipping import Parcel, deliver, pack
from evoforge.errors import CallFailed, EvoforgeError
from evoforge.models.threads import in_thread

_HOST = "127.0.0.1"  # Dask runs any code that it is sent, so a local cluster listens nowhere else
_STARTING, _STOPPING = 120.0, 3.0  # seconds that local workers get
_KEPT_CLAIMS = 256  # Dask may still rerun a call whose result has just come, if its worker is lost at that moment
_ATTEMPTS = 3
_WORKER_CONFIG = {"DASK_LOGGING__DISTRIBUTED": "critical", "DASK_DISTRIBUTED__WORKER__DAEMON": "False"}


class Cluster:
    """A local or an existing Dask cluster. Functions can be sent to it once `connect` has returned."""

    def __init__(self, settings: DaskSettings) -> None:
        self._settings, self._next_check = settings, 0.0
        self._wait = settings.wait if settings.address else max(settings.wait, _STARTING)
        self._claims: list[str] = []

    def remote(self, function: Callable[..., Awaitable[Any]], *, repeatable: bool) -> Callable[..., Awaitable[Any]]:
        return partial(self._call, Parcel.of(function), repeatable)

    async def connect(self, stack: AsyncExitStack) -> int:
        """Stay connected until the stack closes. Returns how many calls the workers can run at once."""
        settings, count = self._settings, self._settings.workers or (1 if self._settings.address else CPU_COUNT)
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
        address = settings.address or await stack.enter_async_context(_local_cluster(count))
        try:
            self._client = await stack.enter_async_context(
                Client(address, asynchronous=True, set_as_default=False, timeout=self._wait)
            )
        except (OSError, ValueError) as error:
            raise EvoforgeError(
                f"No Dask scheduler answers at {address}: {error}. Check dask.address, or raise dask.wait."
            ) from None
        return await self._threads(count)

    async def _call(self, parcel: Parcel, repeatable: bool, *arguments: Any) -> Any:
        claim, packed = None if repeatable else f"evoforge-{uuid.uuid4().hex}", pack(arguments, "an example")
        try:
            outcome = await self._outcome(partial(deliver, parcel, packed, claim))
            if claim is not None:
                self._claims.append(claim)
            if len(self._claims) > _KEPT_CLAIMS:
                await Event(self._claims.pop(0), self._client).clear()
        except (OSError, CancelledError):
            raise self._lost() from None
        result, error = pickle.loads(outcome)
        if error is not None:
            raise error
        return result

    async def _outcome(self, work: Callable[[], bytes]) -> bytes:
        """A lost worker fails what was only queued on it too, so that is sent again."""
        for _ in range(_ATTEMPTS):
            if self._client.status != "running":
                raise self._lost()
            future = self._client.submit(work, key=f"evoforge-{uuid.uuid4().hex}")
            answer = asyncio.ensure_future(future.result())
            try:
                while not (await asyncio.wait([answer], timeout=1))[0]:
                    if time.monotonic() > self._next_check:  # one check serves all the calls that wait
                        self._next_check = time.monotonic() + 1
                        await self._threads(1)
                if answer.cancelled():
                    raise self._lost()
                with suppress(KilledWorker):
                    return bytes(answer.result())
            finally:
                answer.cancel()
                future.release()  # Dask would compute a held result again if its worker were lost
        raise CallFailed(f"{_ATTEMPTS} Dask workers in a row were lost while they held it.")

    async def _threads(self, workers: int) -> int:
        """Wait until there are this many workers, and count their threads."""
        deadline = time.monotonic() + self._wait
        while True:
            if self._client.status != "running":
                raise self._lost()
            if len(found := await self._client.nthreads()) >= workers:
                return int(sum(found.values()))
            if time.monotonic() > deadline:
                raise EvoforgeError(
                    f"The Dask cluster has {len(found)} workers after {self._wait:g} s, and needs {workers}. "
                    "Start them, or raise dask.wait if they are still queued."
                )
            await asyncio.sleep(0.1)

    def _lost(self) -> EvoforgeError:
        return EvoforgeError("The Dask scheduler was lost. Start it again, or go on with executor=local.")


@asynccontextmanager
async def _local_cluster(count: int) -> AsyncIterator[str]:
    """Its address. `LocalCluster` is not used, because each of its workers would run the user's script again."""
    loopback: dict[str, Any] = {"host": _HOST, "dashboard_address": f"{_HOST}:0"}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        scheduler = await Scheduler(**loopback, port=0, protocol="tcp", dashboard=False, allowed_failures=0)
        options = {**loopback, "nworkers": count, "nthreads": 1, "memory_limit": 0, "local_directory": scratch}
        command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.address, "--no-dashboard"]
        command += [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        workers = subprocess.Popen(
            [*command, f"--death-timeout={_STARTING}"],
            env=_WORKER_CONFIG | dict(os.environ),
            stdin=subprocess.DEVNULL,
            stdout=2,  # what users' code prints is not the run's result
            start_new_session=True,  # Ctrl-C is the driver's to handle
        )
        try:
            yield scheduler.address
        finally:
            try:
                workers.terminate()
                with suppress(subprocess.TimeoutExpired):
                    await in_thread(partial(workers.wait, _STOPPING))
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(workers.pid, signal.SIGKILL)
                workers.wait()
                await scheduler.close()
