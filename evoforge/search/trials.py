"""Testing many changes at once: each rollout of a trial genome says something about every open edit and dial."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import islice

import numpy as np

from evoforge.data import Example
from evoforge.mutation import Scope
from evoforge.search.assembly import Assembler
from evoforge.search.population import Origin, Variant
from evoforge.search.state import State
from evoforge.tasks.protocol import Job

_PAIRS, _EXAMPLES = 4, 4  # a round is at least this many pairs of genomes, each on this many examples
_MOST_PAIRS = 24
_ROUND = 2 * _PAIRS * _EXAMPLES
_FRESH = 0.45  # the share of examples that no genome has run; the rest are those that tell genomes apart best
_DRAWS = 6
_SETTLED = 0.002  # a doubt about less than this share of the scores' range is not worth a rollout
_DUE = 7  # rollouts for each edit that enters the trials, in a search of 1,000; it grows with the square root
_FEWEST_EDITS = 2.7  # that a child counts as
_DUE_TO_DIALS = 24  # rollouts for each child that is raced
_CHECKING = 0.75  # the share of the search after which a lead over the seed that is in doubt comes first
_HOPELESS, _SURE = 0.05, 0.97


class Trials:
    """Draws two opposite beliefs about every effect, and runs the best genome under each on the same examples.

    Where the evidence is clear the two agree, so rollouts go only to the edits and the rivals still in doubt.

    Attributes:
        owed: Rollouts that are due to the children made so far.
    """

    def __init__(self, state: State, scope: Scope) -> None:
        self._state, self.assembler = state, Assembler(state, scope)
        self._rng = np.random.default_rng(state.rng.getrandbits(64))
        self.owed = 0.0
        self._begun = False
        self._credited: dict[str, float] = {}

    @property
    def spare(self) -> float:
        """The rollouts owed beyond those that a round waits for: several children's, as one rollout tests them all."""
        return self.owed - (_ROUND if self._begun else min(3 * _ROUND, self._state.size / 8))

    @property
    def due(self) -> bool:
        return self.spare >= 0 or (self.owed > 0 and self._state.budget.left.iterations < 1)

    def admit(self, child: Variant, price: float = 0.0) -> float:
        """Open the child's new edits to trials, and return the rollouts that they are due.

        A child that was dear to write, at this price in rollouts, is tested for as much before the next is written.
        """
        due = max(self.due_to(self.assembler.admit(child)), min(price, self._state.size / 12))
        self.owed += due
        return due

    def follow_up(self, child: Variant) -> int | None:
        """The blocks of a short race, if trials can turn the child's dials. They are then due the rest of its race."""
        if not (self._state.settings.staging and self.assembler.dials.can_turn(child)):
            return None
        self.owed += _DUE_TO_DIALS
        return 1 if child.setup == self._state.archive.leader.setup else 2

    def due_to(self, edits: int) -> float:
        return _DUE * max(edits, _FEWEST_EDITS) * math.sqrt(min(self._state.size, 20_000) / 1000)

    async def round(self) -> bool:
        """Run one round. False if nothing is in doubt, or no example is left to settle it."""
        state = self._state
        if state.task.exact:
            return False
        state.estimates.fit()
        jobs = self._check() or self._draws()
        self._begun, self.owed = True, max(0.0, self.owed - len(jobs)) if jobs else 0.0
        return any(await state.rollouts.run(jobs, "trial"))

    async def assemble(self) -> None:
        """Make a candidate of the edits and dials that the evidence now favours."""
        state = self._state
        state.refresh()
        leader = state.archive.leader
        bases = [base for base in self.assembler.bases() if base.setup == leader.setup]
        varied = self.assembler.open or self.assembler.dials.can_turn(leader)
        best, base = self.assembler.best(bases, state.estimates.appeal) if varied else (leader, leader)
        if best.edits == leader.edits and best.genome.harness == leader.genome.harness:
            self._credit(leader)
            return
        if best.id not in state.population.candidates:
            state.population.add_candidate(best, Origin("assemble", [base.id], reasoning=_favoured(best, base)))
        state.population.reached(best.id, "archive", "it holds what trials favour")
        if not state.archive.can_place(state.behaviour(best)):
            await state.run(best, state.fresh(_EXAMPLES) or list(islice(state.not_run(best), _EXAMPLES)), "race")
        if state.archive.can_place(state.behaviour(best)):
            state.refresh(best)
            state.report(best)
            self._credit(best)

    def report(self) -> None:
        """Journal what each edit that has been run is worth to the leader."""
        state = self._state
        for id in state.population.ideas:
            if id in state.estimates.effects:
                state.journal.write("worth", edit=id, **state.estimates.worth(id, state.archive.leader)._asdict())

    def _credit(self, best: Variant) -> None:
        """Reward the authors of the kept edits, once for each gain in what an edit is fairly surely worth."""
        state = self._state
        for id in sorted(best.edits & self.assembler.open.keys()):
            mean, low, _ = state.estimates.worth(id, best)
            if (gain := (2 * mean + low) / 3 - self._credited.get(id, 0.0)) > 0.003:
                self._credited[id] = self._credited.get(id, 0.0) + gain
                state.credit(state.population.ideas[id].arms, gain, 0.0)

    def _check(self) -> list[Job]:
        """The leader against the seed on fresh examples, while that is the doubt that matters."""
        state, leader = self._state, self._state.archive.leader
        if state.budget.progress < _CHECKING or leader is state.seed:
            return []
        examples = state.fresh(_ROUND // 2) if _HOPELESS < state.beats_seed(leader) < _SURE else []
        return [(variant.genome, example) for variant in (state.seed, leader) for example in examples]

    def _draws(self) -> list[Job]:
        state, jobs = self._state, list[Job]()
        bases = state.could_win(self.assembler.bases())
        pairs = max(_PAIRS, min(_MOST_PAIRS, int(state.budget.spent.rollouts) // 300))  # so that refits stay rare
        drawn = [pair for _ in range(pairs) if (pair := self._pair(bases))]
        examples = self._examples(len(drawn) * _EXAMPLES) if drawn else []
        for i, pair in enumerate(drawn):
            for variant in pair:
                done = state.rollouts.of(variant.genome)
                block = [e for e in examples[i * _EXAMPLES : (i + 1) * _EXAMPLES] if e.id not in done]
                jobs += [(variant.genome, e) for e in block or islice(state.not_run(variant), _EXAMPLES)]
        return jobs

    def _pair(self, bases: Sequence[Variant]) -> list[Variant]:
        """Two genomes that are worth telling apart. Beliefs are drawn more boldly until they disagree."""
        estimates, population = self._state.estimates, self._state.population
        for attempt in range(_DRAWS):
            pair = [self.assembler.best(bases, effects) for effects in estimates.draw(self._rng, 1.3**attempt)]
            if estimates.gap(pair[0][0], pair[1][0])[1] > _SETTLED * estimates.span:
                for variant, base in pair:
                    population.add_trial(variant, base)
                return [population.variants[variant.id] for variant, _ in pair]
        return []

    def _examples(self, count: int) -> list[Example]:
        state = self._state
        examples = state.fresh(int(count * _FRESH + self._rng.random()))
        shown = set().union(*(state.population.ideas[id].shown for id in self.assembler.open))
        known = {id: w for id, w in state.estimates.informative(state.archive.leader).items() if id in state.examples}
        weights = np.array([weight * (1e-6 if id in shown else 1) + 1e-30 for id, weight in known.items()])
        if ids := list(known):  # there are none if a long race on val has filled the estimates' window
            drawn = self._rng.choice(len(ids), min(len(ids), count - len(examples)), False, weights / weights.sum())
            examples += [state.examples[ids[i]] for i in drawn]
        state.rng.shuffle(examples)
        return examples


def _favoured(best: Variant, base: Variant) -> str:
    gained, lost, before = len(best.edits - base.edits), len(base.edits - best.edits), vars(base.genome.harness)
    changes = [f"{gene}={value}" for gene, value in vars(best.genome.harness).items() if value != before[gene]]
    if gained or lost or not changes:
        changes.insert(0, f"putting in {gained} edits and taking out {lost}")
    return f"Trials favour {', '.join(changes)}."
