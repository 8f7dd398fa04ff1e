"""Choosing a parent from the archive."""

from __future__ import annotations

from collections import Counter, defaultdict
from random import Random

from evoforge.search.population import Variant
from evoforge.search.state import State

_FRONTIER, _SPECIALIST = 0.2, 0.1  # the shares of parents that are not simply the leader


def choose_parent(state: State, rng: Random) -> Variant:
    """Mostly the leader; sometimes a strong elite beside empty cells; sometimes one that solves what others fail."""
    archive, draw = state.archive, rng.random()
    if not state.settings.archive or draw >= _FRONTIER + _SPECIALIST:
        return archive.leader
    elites = [entry.variant for entry in archive.elites]
    if draw < _FRONTIER:
        weights = [(1 + archive.empty_neighbours(e.cell)) / rank for rank, e in enumerate(archive.elites, 1)]
    else:
        leads = _leads(state, elites)
        weights = [leads[elite] + 1e-9 * (elite is archive.leader) for elite in elites]
    return rng.choices(elites, weights)[0]


def choose_mate(state: State, parent: Variant, rng: Random) -> Variant | None:
    """A strong elite with another harness or other demos. Elites that differ in text alone are mixed by trials."""
    others = [entry.variant for entry in state.archive.elites if entry.variant is not parent]
    others = [other for other in others if other.setup != parent.setup or not state.settings.together]
    return rng.choices(others, [1 / rank for rank in range(1, len(others) + 1)])[0] if others else None


def _leads(state: State, elites: list[Variant]) -> Counter[Variant]:
    """For each elite, the number of examples on which it alone has the top score."""
    scores: defaultdict[str, dict[Variant, float]] = defaultdict(dict)
    for elite in elites:
        for id, rollout in state.rollouts.of(elite.genome).items():
            if id not in elite.unfair:
                scores[id][elite] = rollout.score
    tops = (
        [elite for elite, score in found.items() if score == max(found.values())]
        for found in scores.values()
        if len(found) > 1
    )
    return Counter(top[0] for top in tops if len(top) == 1)
