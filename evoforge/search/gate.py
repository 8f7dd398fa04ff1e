"""The gate: what a child must pass before any rollout is spent on it."""

from __future__ import annotations

from dataclasses import dataclass

from evoforge.genome import Edit, Genome, apply_edits, edits_between
from evoforge.mutation import Proposal, Scope
from evoforge.mutation.guards import copies_example, objection
from evoforge.search.population import Variant
from evoforge.search.state import State


@dataclass(frozen=True)
class Rejection:
    stage: str
    reason: str


@dataclass(frozen=True)
class Passed:
    """The child, less any edits that did not pass, and the edits that lead to it from its parent."""

    genome: Genome
    edits: list[Edit]


def gate(state: State, scope: Scope, parent: Variant, proposal: Proposal) -> Passed | Rejection:
    """Guards, then novelty. An edit that copies an example or repeats another is dropped, and the rest go on."""
    child = proposal.genome
    if child is None:
        return Rejection("guard", proposal.problem)
    if reason := objection(scope, parent.genome, child, state.settings.max_chars):
        return Rejection("guard", reason)
    if child == parent.genome:
        return Rejection("novelty", "nothing was changed")
    edits = edits_between(parent.genome, child, divisible=proposal.divisible and state.settings.together)
    sound = [edit for edit in edits if not copies_example(edit, proposal.shown)]
    if edits and not sound:
        return Rejection("guard", "it copies a training example")
    # Crossover exists to reuse edits, and taking an edit back is never a repeat.
    checked = state.settings.novelty and proposal.mate is None
    kept = [edit for edit in sound if not checked or edit.inverse.id in parent.edits or not state.novelty.twin(edit)]
    if kept != edits:
        child, kept = apply_edits(child.with_texts(parent.genome.texts), kept)
        if child == parent.genome:
            return Rejection("novelty", f"it repeats the edit {state.novelty.twin(sound[0])}")
        if reason := objection(scope, parent.genome, child, state.settings.max_chars):
            return Rejection("guard", reason)
    if child.id in state.population.candidates:
        return Rejection("novelty", f"it is the same genome as {child.id}")
    return Passed(child, kept)
