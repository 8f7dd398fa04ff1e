"""One iteration: parent, evidence, mutation, gate, smoke test, and then a race or a place in the trials."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from evoforge.errors import BudgetExhausted, CallFailed, ContextOverflow, ModelUnavailable
from evoforge.models import Usage
from evoforge.mutation import Brief, Operator, Proposal, Scope
from evoforge.search.gate import Passed, Rejection, gate
from evoforge.search.parents import choose_mate, choose_parent
from evoforge.search.population import Idea, Origin, Variant
from evoforge.search.racing import failures_fixed, keeps_a_pass, race
from evoforge.search.state import State
from evoforge.search.trials import Trials

FAILURES, _TRIED = 3, 5  # shown to a mutator
_USUAL_WRITING = 6.0  # the price of a proposal in rollouts, where nothing says what it took
_SMOKE_PAYS = 0.4  # the share of children that the smoke test must stop for it to be run on all
_NEW_CELL = 0.004  # the progress that filling an empty cell counts as


class Breeder:
    """Makes children and finds out what they are worth."""

    def __init__(self, state: State, scope: Scope, operators: Sequence[Operator], trials: Trials) -> None:
        self._state, self._scope, self._trials = state, scope, trials
        self.operators = {operator.name: operator for operator in operators}
        self._smoked = deque([True], maxlen=12)  # whether each recent smoke test stopped its child
        self.reflectors = list(scope.gateway.reflect)

    def can_start(self) -> bool:
        """Whether any operator can make a child of the seed."""
        brief = self._brief(self._state.seed)
        return any(operator.reads_failures or operator.applies(brief) for operator in self.operators.values())

    async def iterate(self) -> float | None:
        """Make and judge one child, and return the rollouts that it took and is promised.

        None if no operator has anything to work on, or no iteration is left.
        """
        state, rng = self._state, self._state.rng
        parent = choose_parent(state, rng)
        brief = self._brief(parent)
        usable = [op for op in self.operators.values() if op.applies(brief) and (self.reflectors or not op.needs_model)]
        if not usable or not state.budget.take_iteration():
            return None
        operator = self.operators[state.bandits["operator"].choose({op.name: op.promise for op in usable})]
        arms: tuple[str, ...] = (operator.name,)
        if operator.needs_model:
            brief = replace(brief, reflector=state.bandits["reflector"].choose(dict.fromkeys(self.reflectors, 1.0)))
            arms += (str(brief.reflector),)
        if operator.reads_failures:
            state.evidence.mark_shown([rollout.example.id for rollout in brief.failures])
        proposal = await self._mutate(operator, brief)
        parents = [parent.id, *([proposal.mate.id] if proposal.mate else [])]
        shown = [rollout.example.id for rollout in proposal.shown]
        origin = Origin(operator.name, parents, brief.reflector, proposal.reasoning, shown)
        progress, rollouts, spend = 0.0, 0.0, self._writing_price(proposal, brief.reflector)
        if isinstance(outcome := gate(state, self._scope, parent, proposal), Rejection):
            state.population.reject(proposal.genome, origin, outcome.stage, outcome.reason)
        else:
            child = self.admit(parent, outcome, origin, arms, brief.rate)
            progress, rollouts = await self.judge(child, parent, proposal, brief.reflector)
            spend += rollouts * self._dearness(child)
        state.credit(arms, progress, spend)
        return rollouts

    def admit(self, parent: Variant, passed: Passed, origin: Origin, arms: tuple[str, ...], rate: float) -> Variant:
        population, edits = self._state.population, set(parent.edits)
        for edit in passed.edits:
            if edit.inverse.id in edits:
                edits.remove(edit.inverse.id)
            else:
                population.add_idea(Idea(edit, frozenset(origin.shown), arms), passed.genome.id)
                self._state.novelty.add(edit)
                edits.add(edit.id)
        child = population.variant(passed.genome, edits)
        child.rate = rate
        population.add_candidate(child, origin)
        return child

    async def judge(
        self, child: Variant, parent: Variant, proposal: Proposal, reflector: str | None = None, *, whole: bool = False
    ) -> tuple[float, float]:
        """Evaluate a child in stages. Returns the archive's progress, and the rollouts spent or promised."""
        state = self._state

        def spent() -> int:
            return len(state.rollouts.of(child.genome))

        fixed = None
        if state.settings.staging and self._worth_smoking(proposal):
            if proposal.shown:
                fixed = await failures_fixed(state, child, proposal.shown)
                self._smoked.append(fixed == 0)
            if fixed == 0:
                state.population.reached(
                    child.id, "smoke", "it fixes none of the failures that it was written for", rollouts=spent()
                )
                return 0.0, spent()
            if not proposal.shown and not await keeps_a_pass(state, child, parent):
                state.population.reached(
                    child.id, "smoke", "it fails examples that its parent passed", rollouts=spent()
                )
                return 0.0, spent()
        in_text_alone = child.setup == parent.setup == state.archive.leader.setup and child.edits - parent.edits
        if state.settings.together and in_text_alone and not whole:
            due = self._trials.admit(child, self._writing_price(proposal, reflector))
            state.population.reached(child.id, "trials", "its edits are tested together with others", rollouts=spent())
            if fixed == len(proposal.shown):  # it may be a leap, which the next children should build on
                await race(state, child, blocks=1)
                if state.archive.can_place(state.behaviour(child)):
                    state.refresh(child)
            return 0.0, spent() + due
        await race(state, child, blocks=self._trials.follow_up(child))
        return self._enter(child), spent()

    def _worth_smoking(self, proposal: Proposal) -> bool:
        """A test that seldom stops a child costs more than it saves, so it is run less often as children pass it."""
        stopped = (sum(self._smoked) + 0.5) / (len(self._smoked) + 1)
        return not proposal.shown or self._state.rng.random() < (stopped / _SMOKE_PAYS) ** 2

    def _enter(self, child: Variant) -> float:
        """Offer a raced child to the archive, and return the progress that it makes."""
        state, archive = self._state, self._state.archive
        counted = sum(state.population.is_fair(child, id) for id in state.rollouts.of(child.genome))
        if counted < (len(state.order) if state.task.exact else 1) or not archive.can_place(state.behaviour(child)):
            state.population.reached(child.id, "race", "it could not be measured")
            return 0.0
        cell = archive.cell(state.behaviour(child))
        holder, leader = archive.elite(cell), archive.leader
        state.refresh(child)
        state.report(child, cell)
        if archive.elite(cell) is not child:
            state.population.reached(child.id, "race", "it lost its cell")
            return 0.0
        state.population.reached(child.id, "archive", "it won its cell" if holder else "it filled an empty cell")

        def lead_over(rival: Variant) -> float:
            return max(0.0, state.objective(child) - state.objective(rival)) * state.chance(child, rival) ** 2

        # A cell is worth filling only with something that no other elite matches for less.
        cheaper = (entry for entry in archive.elites if state.price(entry.variant) < state.price(child))
        if any(entry.objective >= state.objective(child) - _NEW_CELL for entry in cheaper):
            return lead_over(leader)
        return max(lead_over(leader), lead_over(holder) / 4 if holder else _NEW_CELL)

    def _brief(self, parent: Variant) -> Brief:
        state, rng = self._state, self._state.rng
        failures = state.evidence.failures(parent, FAILURES, state.estimates.ease, rng)
        effects, ideas = state.estimates.effects, state.population.ideas
        tried = [
            ideas[id].edit for id in list(ideas)[-8 * _TRIED :] if id not in parent.edits and effects.get(id, -1) < 0
        ]
        loose = self._trials.assembler.loose_pieces(parent)
        mate = choose_mate(state, parent, rng)
        rate = min(0.7, max(0.05, parent.rate * math.exp(rng.gauss(0, 0.3))))
        return Brief(parent.genome, failures, tried[-_TRIED:], mate.genome if mate else None, rate, rng, loose=loose)

    async def _mutate(self, operator: Operator, brief: Brief) -> Proposal:
        try:
            return await operator.mutate(brief)
        except (CallFailed, ContextOverflow) as error:
            return Proposal(None, problem=str(error))
        except BudgetExhausted as error:
            self._drop(brief.reflector, error)
            return Proposal(None, problem=str(error))
        except ModelUnavailable as error:
            if self.reflectors in ([], [brief.reflector]) or brief.reflector is None:
                raise
            self._drop(brief.reflector, error)
            return Proposal(None, problem=str(error))

    def _drop(self, reflector: str | None, error: Exception) -> None:
        if reflector in self.reflectors:
            self.reflectors.remove(reflector)
            self._state.journal.write("notice", text=f"Going on without the reflection model {reflector}. {error}")

    def _dearness(self, child: Variant) -> float:
        """What a rollout of the child takes, in rollouts of the leader."""
        ours, usual = self._state.price(child), self._state.price(self._state.archive.leader)
        return min(4.0, max(0.5, ours / usual)) if ours and usual else 1.0

    def _writing_price(self, proposal: Proposal, reflector: str | None) -> float:
        """What the proposal took, in rollouts of the leader."""
        if proposal.usage == Usage():
            return _USUAL_WRITING if proposal.shown or reflector else 1.0
        rollout, usage = self._state.behaviour(self._state.archive.leader), proposal.usage
        units = [(usage.usd, rollout["cost"]), (usage.tokens, rollout["tokens"])]
        if reflector and self._scope.gateway.is_embedded(reflector):
            units.insert(0, (usage.seconds, rollout["latency"]))
        return next((took / each for took, each in units if took and each), _USUAL_WRITING)
