"""Testing many edits at once: each rollout of a trial genome says something about every open edit."""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import islice

import numpy as np

from evoforge.data import Example
from evoforge.mutation import Scope
from evoforge.mutation.guards import objection
from evoforge.search.population import Origin, Variant
from evoforge.search.state import State
from evoforge.tasks.protocol import Job

_PAIRS, _EXAMPLES = 4, 4  # a round is this many pairs of genomes, each on this many examples
_MOST_PAIRS = 24
_FRESH = 0.45  # the share of examples that no genome has run; the rest are those that tell genomes apart best
_DRAWS = 5
_SETTLED = 0.002  # a doubt about less than this share of the scores' range is not worth a rollout
_DUE = 7  # rollouts for each edit that enters the trials, in a search of 1,000; it grows with the square root


class Trials:
    """Draws two opposite beliefs about every effect, and runs the best genome under each on the same examples.

    Where the evidence is clear the two agree, so rollouts go only to the edits and the rivals still in doubt.

    Attributes:
        open: The edits that trials may put in and take out.
        owed: Rollouts that are due to the edits admitted so far.
    """

    def __init__(self, state: State, scope: Scope) -> None:
        self._state, self._scope = state, scope
        self._rng = np.random.default_rng(state.rng.getrandbits(64))
        self.open: dict[str, None] = {}
        self.owed = 0.0
        self._rounds = 0
        self._credited: dict[str, float] = {}

    @property
    def due(self) -> bool:
        """Trials wait for several children's edits, because one rollout tests them all."""
        return self.owed >= 2 * _PAIRS * _EXAMPLES * (1 if self._rounds else 3) or (
            self.owed > 0 and self._state.budget.left.iterations < 1
        )

    def admit(self, child: Variant) -> float:
        """Open the child's new edits to trials, and return the rollouts that they are due."""
        new = sorted(child.edits - self.open.keys())
        self._state.estimates.features(child)
        self.open.update(dict.fromkeys(new))
        due = _DUE * len(new) * math.sqrt(min(max(self._state.size, 100), 20_000) / 1000)
        self.owed += due
        return due

    def report(self) -> None:
        """Journal what each edit that has been run is worth to the leader."""
        estimates, leader = self._state.estimates, self._state.archive.leader
        for id in self._state.population.ideas:
            if id in estimates.effects:
                mean, low, high = estimates.worth(id, leader)
                self._state.journal.write("worth", edit=id, mean=mean, low=low, high=high)

    async def round(self) -> bool:
        """Run one round. False if nothing is in doubt, or no example is left to settle it."""
        state = self._state
        if state.task.exact:
            return False
        self._rounds += 1
        state.estimates.fit()
        pairs = max(_PAIRS, min(_MOST_PAIRS, int(state.budget.spent.rollouts) // 300))  # so that refits stay rare
        examples, jobs = self._examples(pairs * _EXAMPLES), list[Job]()
        for start in range(0, len(examples), _EXAMPLES):
            for variant in self._pair():
                done = state.rollouts.of(variant.genome)
                block = [e for e in examples[start : start + _EXAMPLES] if e.id not in done]
                jobs += [(variant.genome, e) for e in block or islice(state.not_run(variant), _EXAMPLES)]
        found = await state.rollouts.run(jobs, "trial")
        self.owed = max(0.0, self.owed - len(jobs)) if any(found) else 0.0
        return any(found)

    async def assemble(self) -> None:
        """Make a candidate of the edits that the evidence now favours."""
        state = self._state
        state.refresh()
        leader = state.archive.leader
        best = self._with_best_edits(leader, state.estimates.appeal)
        if best is leader:
            return
        if best.id not in state.population.candidates:
            gained, lost = len(best.edits - leader.edits), len(leader.edits - best.edits)
            reasoning = f"Trials favour putting in {gained} edits and taking out {lost}."
            state.population.add_candidate(best, Origin("assemble", [leader.id], reasoning=reasoning))
            state.population.reached(best.id, "archive", "it holds the edits that trials favour")
        if not state.archive.can_place(state.behaviour(best)):
            await state.run(best, state.fresh(_EXAMPLES) or list(islice(state.not_run(best), _EXAMPLES)), "race")
        if state.archive.can_place(state.behaviour(best)):
            state.refresh(best)
            self._credit(best)

    def _credit(self, best: Variant) -> None:
        """Reward the authors of the kept edits, once for each gain in what an edit is surely worth."""
        state = self._state
        for id in sorted(best.edits & self.open.keys()):
            mean, low, _ = state.estimates.worth(id, best)
            if (gain := (2 * mean + low) / 3 - self._credited.get(id, 0.0)) > 0.003:
                self._credited[id] = self._credited.get(id, 0.0) + gain
                state.credit(state.population.ideas[id].arms, gain, 0.0)

    def _pair(self) -> list[Variant]:
        estimates = self._state.estimates
        for attempt in range(_DRAWS):
            pair = [self._best_under(effects) for effects in estimates.draw(self._rng, 1.3**attempt)]
            if estimates.gap(pair[0][0], pair[1][0])[1] > _SETTLED * (estimates.highest - estimates.lowest):
                for variant, base in pair:
                    self._state.population.add_trial(variant, base)
                return [self._state.population.variants[variant.id] for variant, _ in pair]
        return []

    def _best_under(self, effects: Mapping[str, float]) -> tuple[Variant, Variant]:
        state = self._state
        base = max(
            (entry.variant for entry in state.archive.contenders), key=lambda v: state.estimates.level(v, effects)
        )
        return self._with_best_edits(base, effects), base

    def _with_best_edits(self, base: Variant, effects: Mapping[str, float]) -> Variant:
        toggles = [id for id in self.open if (effects[id] > 0) != (id in base.edits)]
        variant = self._state.population.toggled(base, toggles)
        return base if objection(self._scope, base.genome, variant.genome, self._state.settings.max_chars) else variant

    def _examples(self, count: int) -> list[Example]:
        state = self._state
        examples = state.fresh(int(count * _FRESH + self._rng.random()))
        shown = set().union(*(state.population.ideas[id].shown for id in self.open))
        known = {id: w for id, w in state.estimates.informative(state.archive.leader).items() if id in state.examples}
        weights = np.array([weight * (1e-6 if id in shown else 1) + 1e-30 for id, weight in known.items()])
        size, ids = min(len(known), count - len(examples)), list(known)
        examples += [state.examples[ids[i]] for i in self._rng.choice(len(ids), size, False, weights / weights.sum())]
        state.rng.shuffle(examples)
        return examples
