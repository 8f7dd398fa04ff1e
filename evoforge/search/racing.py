"""Staged evaluation of one child: a smoke test, then a race that ends as soon as the outcome is clear."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from evoforge.search.population import Variant
from evoforge.search.state import State
from evoforge.tasks.protocol import Rollout

BLOCK = 10
_SHORT, _LONG = 20, 60  # the longest race in a small search, and in any; trials settle what a race leaves open
_SMOKE = 3
_TIE = 0.02  # of the scores' range: two genomes that are surely this close need not be told apart
_LOST, _WON = 0.3, 0.8  # the chances of being better at which a race is decided


async def failures_fixed(state: State, child: Variant, failures: Sequence[Rollout]) -> int | None:
    """The smoke test of a child that was written for these failures. None if it could not be run."""
    before = {rollout.example.id: rollout.score for rollout in failures}
    after = await state.run(child, [rollout.example for rollout in failures], "smoke")
    return sum(rollout.score > before[rollout.example.id] for rollout in after) if after else None


async def keeps_a_pass(state: State, child: Variant, parent: Variant) -> bool:
    """The smoke test of any other child: it must not lose every one of a few examples that the parent did well on."""
    passes = state.evidence.passes(parent, 2 * _SMOKE)
    passes = [rollout for rollout in passes if state.population.is_fair(child, rollout.example.id)][:_SMOKE]
    if len(passes) < _SMOKE:
        return True
    before = {rollout.example.id: rollout.score for rollout in passes}
    after = await state.run(child, [rollout.example for rollout in passes], "smoke")
    halfway = state.estimates.score(parent)
    return not after or any(r.score >= min(before[r.example.id], halfway) for r in after)


async def race(state: State, child: Variant, blocks: int | None = None) -> None:
    """Run blocks of examples until the child clearly wins or loses its cell, and the lead if that is within reach."""
    archive = state.archive
    if state.task.exact:
        await state.run(child, state.order, "race")
        return
    longest = min(max(state.size // 15, _SHORT), _LONG) if state.settings.staging else _LONG
    for _ in range(blocks or longest // BLOCK):
        block = list(islice(state.not_run(child), BLOCK))
        if not await state.run(child, block, "race"):
            return
        if not state.settings.staging:
            continue
        if not archive.can_place(found := state.behaviour(child)):
            continue
        rivals = dict.fromkeys([archive.elite(archive.cell(found)) or archive.leader, archive.leader])
        close = [rival for rival in rivals if rival is not child and _in_doubt(state, child, rival)]
        if not close:
            return
        # A comparison is only as sharp as its less measured side.
        if len(state.rollouts.of(close[0].genome)) < len(state.rollouts.of(child.genome)):
            await state.run(close[0], list(islice(state.not_run(close[0]), BLOCK)), "race")


def _in_doubt(state: State, child: Variant, rival: Variant) -> bool:
    tie = _TIE * state.estimates.span
    return _LOST < state.chance(child, rival) < _WON and state.estimates.gap(child, rival)[1] > tie
