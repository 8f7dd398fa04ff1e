"""Putting together the best genome under some belief about what each edit is worth."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence

from evoforge.mutation import Scope
from evoforge.mutation.guards import objection
from evoforge.search.dials import Dials
from evoforge.search.population import Variant
from evoforge.search.state import State

_RECENT = 30  # children that stay available as bases
_MOST_OPEN = 400  # edits; beyond it the least appealing that the leader lacks are closed for good
_IN_REACH = 0.01  # the chance of beating the leader that a contender needs to be a base


class Assembler:
    """An edit that only adds text is free: it can go into any genome. One that replaces text is tied to what it
    replaces, and to its rivals for the same place. So a base is chosen for its setup and its tied edits, and then
    every open edit that fits is put in or taken out.

    Attributes:
        open: The edits that may be put in and taken out.
    """

    def __init__(self, state: State, scope: Scope) -> None:
        self._state, self._scope, self.dials = state, scope, Dials(state, scope)
        self.open: dict[str, None] = {}
        self._admitted: set[str] = set()
        self._free: set[str] = set()
        self._adder: dict[tuple[str, str], str] = {}  # the free edit that added each piece of each text
        self._children = deque[Variant](maxlen=_RECENT)

    def admit(self, child: Variant) -> int:
        """Open the child's edits, and return how many are new."""
        state, new = self._state, sorted(child.edits - self._admitted)
        state.estimates.features(child)
        for id in new:
            edit = state.population.ideas[id].edit
            if not edit.removed:
                self._free.add(id)
                self._adder |= {(edit.target, piece): id for piece in edit.added}
        for edit in (state.population.ideas[id].edit for id in new):
            self._free -= {self._adder.get((edit.target, piece)) for piece in edit.removed}
        self._admitted.update(new)
        self.open.update(dict.fromkeys(new))
        if not self._free.issuperset(new):
            self._children.append(child)
        if len(self.open) > _MOST_OPEN:
            spare = (id for id in self.open if id not in child.edits and state.estimates.appeal[id] < 0)
            for id in sorted(spare, key=state.estimates.appeal.__getitem__)[: len(self.open) - _MOST_OPEN]:
                del self.open[id]
        return len(new)

    def loose_pieces(self, variant: Variant) -> frozenset[str]:
        """The pieces of its texts that trials can take out one by one."""
        ideas = self._state.population.ideas
        return frozenset(piece for id in variant.edits & self._free for piece in ideas[id].edit.added)

    def bases(self) -> list[Variant]:
        state, leader = self._state, self._state.archive.leader
        rivals = (entry.variant for entry in state.archive.contenders)
        near = [rival for rival in rivals if rival.setup == leader.setup or state.chance(rival, leader) > _IN_REACH]
        return [*near, *(child for child in self._children if child.setup == leader.setup)]

    def best(self, bases: Sequence[Variant], effects: Mapping[str, float]) -> tuple[Variant, Variant]:
        """The best genome if these are the effects, and the base that it was made from."""
        state = self._state

        def tied_level(base: Variant) -> float:
            return round(sum(effects[name] for name in state.estimates.features(base) if name not in self._free), 9)

        base = max(bases, key=tied_level)
        out = [id for id in self.open if id in base.edits and effects[id] <= 0]
        into = sorted((id for id in self.open if id not in base.edits and effects[id] > 0), key=lambda id: -effects[id])
        while True:  # together they may pass a limit that each keeps alone: then the better half is tried
            variant = state.population.toggled(base, [*out, *into])
            if not objection(self._scope, base.genome, variant.genome, state.settings.max_chars):
                return state.population.turned(variant, self.dials.best(base, effects)), base
            if not into:
                return base, base
            del into[len(into) // 2 :]
