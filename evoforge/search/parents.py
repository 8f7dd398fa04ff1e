"""Choosing a parent from the archive."""

from __future__ import annotations

from collections import Counter, defaultdict
from random import Random

from evoforge.search.archive import Entry
from evoforge.search.population import Variant
from evoforge.search.state import State

_FRONTIER, _SPECIALIST = 0.2, 0.1  # the shares of parents that are not simply the leader


def choose_parent(state: State, rng: Random) -> Variant:
    """Mostly the leader; sometimes a strong elite beside empty cells; sometimes one that solves what others fail."""
    archive, draw = state.archive, rng.random()
    entries = [archive.elites[0], *_unlike(state, archive.leader)]
    elites = [entry.variant for entry in entries]
    if not state.settings.archive or draw >= _FRONTIER + _SPECIALIST or len(elites) == 1:
        return archive.leader
    if draw < _FRONTIER:
        weights = [(1 + archive.empty_neighbours(entry.cell)) / rank for rank, entry in enumerate(entries, 1)]
    else:
        leads = _leads(state, elites)
        weights = [leads[elite] + 1e-9 * (elite is archive.leader) for elite in elites]
    return rng.choices(elites, weights)[0]


def choose_mate(state: State, parent: Variant, rng: Random) -> Variant | None:
    """Another elite, more likely a strong one."""
    others = [entry.variant for entry in _unlike(state, parent)]
    return rng.choices(others, [1 / rank for rank in range(1, len(others) + 1)])[0] if others else None


def _unlike(state: State, variant: Variant) -> list[Entry]:
    """The other elites, less those of its own setup if trials are mixing their edits and dials anyway."""
    others = [entry for entry in state.archive.elites if entry.variant is not variant]
    return [entry for entry in others if entry.variant.setup != variant.setup or not state.settings.together]


def _leads(state: State, elites: list[Variant]) -> Counter[Variant]:
    """For each elite, the number of examples on which it alone has the top score."""
    scores: defaultdict[str, dict[Variant, float]] = defaultdict(dict)
    for elite in elites:
        for id, rollout in state.rollouts.of(elite.genome).items():
            if state.population.is_fair(elite, id):
                scores[id][elite] = rollout.score
    tops = (
        [elite for elite, score in found.items() if score == max(found.values())]
        for found in scores.values()
        if len(found) > 1
    )
    return Counter(top[0] for top in tops if len(top) == 1)
