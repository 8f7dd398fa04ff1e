"""When another step may begin, and how many children are made at once."""

from __future__ import annotations

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager

from evoforge.search.breeding import FAILURES
from evoforge.search.racing import BLOCK
from evoforge.search.state import State
from evoforge.search.trials import Trials

_AHEAD = 0.12  # the share of the search that children in the making may claim; more would all have the same old parent
_USUAL_EDITS = 5  # that a child counts as until some are made. Too few would start too many at once
_MARGIN = 1.5  # on the time that making a child takes, since that has a heavy tail


class Pace:
    """A step begins whenever a slot is free. Writing a child takes long and fills no slot, so children are begun early
    enough for their rollouts to be due when the slots run dry (Little's law), and no earlier.

    Attributes:
        steps: How many are under way.
        stalled: A step found nothing to do, so the next waits until another has ended.
    """

    def __init__(self, state: State, trials: Trials) -> None:
        self._state, self._trials = state, trials
        self.steps, self.stalled = 0, False
        self._begun: list[float] = []  # when each child in the making was
        self._made = deque[tuple[float, float]](maxlen=32)  # the seconds and the rollouts of each recent one
        self._changed = asyncio.Event()
        state.rollouts.on_room = self._changed.set

    @property
    def has_room(self) -> bool:
        return not self.stalled and self._state.rollouts.load < self._state.rollouts.concurrency

    @property
    def progress(self) -> float:
        """The share of the search that is spent, or is claimed by the children in the making."""
        return self._state.budget.progress + self._claimed / self._state.size

    @property
    def wants_a_child(self) -> bool:
        """Whether too few rollouts are in prospect to keep the slots busy."""
        state, spare = self._state, self._trials.spare
        if self.progress >= 1 or state.budget.left.iterations < 1:
            return False
        if spare < 0 and len(self._begun) * BLOCK < state.rollouts.concurrency:  # they may all be raced
            return True
        ahead = _AHEAD * state.size
        if self._made:
            seconds = sum(took for took, _ in self._made) + sum(time.monotonic() - begun for begun in self._begun)
            ahead = min(ahead, _MARGIN * state.rollouts.rate * seconds / len(self._made))
        # Many children that are written for the same few failures would all say the same.
        return spare + self._claimed < ahead and (
            len(state.used) >= len(state.order) or state.evidence.unshown(state.archive.leader) >= FAILURES
        )

    @property
    def _claimed(self) -> float:
        each = (self._trials.due_to(_USUAL_EDITS) + sum(rollouts for _, rollouts in self._made)) / (1 + len(self._made))
        return len(self._begun) * max(each, BLOCK / 2)

    async def change(self) -> None:
        """Wait until a slot is freed or a step ends."""
        self._changed.clear()
        await self._changed.wait()

    @contextmanager
    def step(self) -> Iterator[None]:
        self.steps += 1
        try:
            yield
        finally:
            self.steps -= 1
            self._changed.set()

    async def timed(self, making: Awaitable[float | None]) -> bool:
        """Await the making of a child, which gives the rollouts that it took and is promised, or None for no child."""
        self._begun.append(begun := time.monotonic())
        rollouts = await making
        self._begun.remove(begun)
        if rollouts is not None:
            self._made.append((time.monotonic() - begun, rollouts))
        return rollouts is not None
