"""When another step may begin, and how many children are made at once."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager

from evoforge.search.breeding import FAILURES
from evoforge.search.racing import BLOCK
from evoforge.search.state import State
from evoforge.search.trials import Trials

_AHEAD = 0.12  # the share of the search that may be in prospect; with more, too many children have the same old parent
_SLOW = 25  # rollouts that one slot may do in the time that it takes to write a child
_USUAL_EDITS = 5  # that a child counts as until some are made. Too few would start too many at once


class Pace:
    """A step may begin whenever a slot is free. Writing a child takes long and fills no slot, so children are begun
    before the slots run dry. No clock is read, so a task that answers in the same order gives the same run.

    Attributes:
        steps: How many are under way.
        stalled: A step found nothing to do, so the next waits until another has ended.
    """

    def __init__(self, state: State, trials: Trials) -> None:
        self._state, self._trials = state, trials
        self.steps, self.stalled = 0, False
        self._making = 0
        self._made = deque([trials.due_to(_USUAL_EDITS)], maxlen=32)  # the rollouts of each recent child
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
        state, spare, slots = self._state, self._trials.spare, self._state.rollouts.concurrency
        if self.progress >= 1 or state.budget.left.iterations < 1:
            return False
        if spare < 0 and self._making * BLOCK < slots:  # they may all be raced
            return True
        # Many children that are written for the same few failures would all say the same.
        return spare + self._claimed < min(_AHEAD * state.size, _SLOW * slots) and (
            len(state.used) >= len(state.order) or state.evidence.unshown(state.archive.leader) >= FAILURES
        )

    @property
    def _claimed(self) -> float:
        return self._making * max(sum(self._made) / len(self._made), BLOCK / 2)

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

    async def counted(self, making: Awaitable[float | None]) -> bool:
        """Await the making of a child, which gives the rollouts that it took and is promised, or None for no child."""
        self._making += 1
        rollouts = await making
        self._making -= 1
        if rollouts is not None:
            self._made.append(rollouts)
        return rollouts is not None
