"""The one thread that computes for every embedded model. Two at once would slow each other several times over."""

from __future__ import annotations

import atexit
import threading
import time

from evoforge.models.embedded.engine import Engine
from evoforge.models.embedded.generation import Generation

EXIT_WAIT = 10.0
LARGEST_LEAD = 1.0


class Worker:
    """Gives each step to the busy model that has had the least time."""

    def __init__(self) -> None:
        self._served: dict[Engine, float] = {}
        self._wake = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="evoforge-embedded", daemon=True)
        self._stopping = False

    def submit(self, engine: Engine, generation: Generation) -> None:
        with self._wake:
            engine.arrivals.append(generation)
            self._served.setdefault(engine, min(self._served.values(), default=0.0))
            if self._thread.ident is None:
                self._thread.start()
                atexit.register(self._stop)
            self._wake.notify()

    def _run(self) -> None:
        while True:
            with self._wake:
                self._wake.wait_for(lambda: self._served or self._stopping)
            if self._stopping:
                return
            self._take_turn()

    def _take_turn(self) -> None:
        with self._wake:
            engine = min(self._served, key=self._served.__getitem__)
        started = time.perf_counter()
        engine.advance()
        with self._wake:
            self._served[engine] += min(time.perf_counter() - started, LARGEST_LEAD)  # loading is not held against it
            if not engine.busy:
                del self._served[engine]

    def _stop(self) -> None:
        """Let the current step end: the process aborts if Python shuts down in the middle of a torch operation."""
        with self._wake:
            self._stopping = True
            self._wake.notify()
        self._thread.join(EXIT_WAIT)


WORKER = Worker()
