"""The one search loop."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from statistics import fmean
from typing import Any

from evoforge.errors import ModelUnavailable, UsageError
from evoforge.models import Spend, Usage
from evoforge.mutation import Operator, Proposal, Scope, built_in_operators
from evoforge.search.archive import import_grid
from evoforge.search.breeding import Breeder
from evoforge.search.finals import CONFIDENT, Finals
from evoforge.search.memory import Memory
from evoforge.search.meta import Meta
from evoforge.search.pace import Pace
from evoforge.search.plan import Plan
from evoforge.search.population import Origin, Variant
from evoforge.search.racing import BLOCK
from evoforge.search.rollouts import together
from evoforge.search.state import CHEAPER, State
from evoforge.search.trials import Trials

_BREEDING = 0.65  # the share of the search after which it settles its doubts before it makes new children
_FIRST_FAILURES, _LONGEST_BASELINE = 6, 200
_GAIN = 0.002  # of the scores' range: the least that counts as a better leader
_NEARLY = 0.01  # of the same, by which a target may be missed: no estimate ever reaches a perfect score
_IDLE = 30  # steps in a row that run nothing, after which there is nothing left to try
_STALL, _LONGEST_STALL = 6, 3000  # rollouts without progress, for each example and at most, that end a search


class Search:
    """Steps breed children and run trials side by side, as `Pace` allows. There are no generations.

    Attributes:
        frozen: The choice of winner, if an earlier process made it and did not finish the test.
        test_uses: How many winners the test set will have seen, this one included.
        unjudged: Children, with their parents, that an earlier process made and did not finish judging.
    """

    def __init__(
        self,
        state: State,
        scope: Scope,
        plan: Plan,
        memory: Memory,
        extra: Sequence[Callable[[Scope], Operator]] = (),
    ) -> None:
        self.state, self.scope, self._plan, self._memory = state, scope, plan, memory
        operators = [*built_in_operators(scope, state.settings.operator_names), *(make(scope) for make in extra)]
        self.trials = Trials(state, scope)
        self.breeder = Breeder(state, scope, operators, self.trials)
        self.meta = Meta(state, scope, self.breeder)
        self.frozen: Mapping[str, Any] | None = None
        self.test_uses = 1
        self.unjudged: list[tuple[Variant, Variant]] = []
        self._pace, self._turn = Pace(state, self.trials), asyncio.Lock()
        self._idle = 0
        # At the last progress: the rollouts spent, the leader, and the lowest price at which its score could be had.
        self._record: tuple[float, Variant, float] | None = None
        self._stop = ""

    async def run(self, identity: Mapping[str, Any]) -> None:
        """Search until the budget, the data or the target ends it, then journal the verdict."""
        state, finals = self.state, Finals(self.state, self._plan, self.scope.gateway.holdout)
        choice = self.frozen
        if choice is None:
            skipped = await self._search(identity)
            self._keep_back(2 * self._plan.test_rows)
            choice = {**await finals.choose(), "stopped": self._stop, "skipped": skipped}
            self.trials.report()
            state.journal.write("winner", **choice)
        state.budget.keep_back(Spend())
        result = await finals.test(state.population.candidates[choice["winner"]], choice["val_gain"])
        result["verdict"] = choice["skipped"] or result["verdict"]
        state.journal.write("verdict", **result, test_uses=self.test_uses)

    async def _search(self, identity: Mapping[str, Any]) -> str | None:
        """Returns the verdict of a search that was skipped."""
        state = self.state
        state.budget.keep_back(Spend(self._plan.final_rollouts))
        if not state.population.candidates:
            state.population.add_candidate(state.seed, Origin("seed"))
            state.population.reached(state.seed.id, "archive", "it is the seed")
        self._memory.recall(state, self.meta, identity)
        if len(state.population.candidates) == 1 and (skipped := await self._measure_seed()):
            return skipped
        for child, parent in self.unjudged:
            self._keep_back(self._plan.final_rollouts)
            await self.breeder.judge(child, parent, Proposal(child.genome))
        await self._memory.race_elites(state, self.scope, self.breeder)
        await together(self._work() for _ in range(state.rollouts.concurrency))
        self._keep_back(self._plan.final_rollouts - 2 * self._plan.val_rows)
        await self.trials.assemble()
        return None

    def _keep_back(self, rollouts: int) -> None:
        state, spent = self.state, self.state.budget.spent
        found = [state.behaviour(variant) for variant in (state.seed, state.archive.leader)]
        tokens, usd = (fmean(each[axis] or 0 for each in found) for axis in ("tokens", "cost"))
        run, judging = max(spent.rollouts, 1), state.budget.spent_on("judge")  # no part of an agent's own cost
        each = Usage(round(tokens + judging.tokens / run), 0, usd + judging.usd / run, state.rollouts.seconds_each)
        state.budget.keep_back(self._plan.reserve(rollouts, state.budget.limits, each))

    async def _measure_seed(self) -> str:
        """Run the seed until there are failures to learn from, and open the archive. Says why to skip the search."""
        state, seed = self.state, self.state.seed
        import_grid()  # now, so that it fails before anything is spent, and holds up no requests
        fair = (example for example in state.order if state.population.is_fair(seed, example.id))
        block = max(BLOCK, min(state.rollouts.concurrency, state.size // 20, _LONGEST_BASELINE))
        found = await state.run(seed, list(islice(fair, None if state.task.exact else block)), "seed")
        if not found:
            if state.rollouts.exhausted:
                raise UsageError("The budget does not cover one rollout at its worst case. Raise it.")
            raise ModelUnavailable(f"No rollout of the seed succeeded. The last: {state.rollouts.last_error}")
        while sum(map(state.evidence.failed, found)) < _FIRST_FAILURES and len(found) < _LONGEST_BASELINE:
            if state.budget.progress > 0.25 and any(map(state.evidence.failed, found)):
                break
            rows = list(islice(state.not_run(seed), min(block, _LONGEST_BASELINE - len(found))))
            if not (more := await state.run(seed, rows, "seed")):
                break
            found += more
        if not state.archive.ranges:
            state.open_archive()
        if not any(map(state.evidence.failed, found)):
            self._stop = f"the seed passed all {len(found)} examples that it was run on"
            return "skipped_all_clean"
        if not self.breeder.can_start() and not state.settings.memory:
            self._stop = "no operator can work without a reflection model"
            return "skipped_no_llm"
        return ""

    async def _work(self) -> None:
        state, pace = self.state, self._pace
        while await self._next_turn():
            with pace.step():
                before = state.budget.spent.rollouts
                worked = await self._step()
                self._idle = 0 if state.budget.spent.rollouts > before else self._idle + 1
                pace.stalled = not worked or self._idle >= _IDLE
            await asyncio.sleep(0)

    async def _next_turn(self) -> bool:
        """Wait until a step is wanted, which it always is if there is no other. False once the search is over."""
        pace = self._pace
        async with self._turn:
            while pace.steps and not self._stop:
                if pace.has_room and (self._settling or self.trials.due or self._breeds_ahead):
                    break
                await pace.change()
            self._stop = self._stop or self._reason_to_stop()
            return not self._stop

    @property
    def _settling(self) -> bool:
        return self._pace.progress > _BREEDING or self._idle >= _IDLE // 6

    @property
    def _breeds_ahead(self) -> bool:
        """Whether a child should be begun now, though trials may be due."""
        owed = max(0, self.trials.spare) / self.state.size
        return not self._settling and self._pace.progress + owed <= _BREEDING and self._pace.wants_a_child

    async def _step(self) -> bool:
        """A round of trials, or a child, or more rollouts of the leader. False if it is better to wait for others."""
        state, pace, alone = self.state, self._pace, self._pace.steps == 1
        if (self._settling or self.trials.due) and (alone or not self._breeds_ahead) and await self.trials.round():
            await self.trials.assemble()
        elif (alone or pace.wants_a_child) and await pace.counted(self.breeder.iterate()):
            await self.meta.step()
        elif alone:  # nothing to mutate from, perhaps for want of failures
            leader = state.archive.leader
            examples = list(islice(state.not_run(leader), BLOCK)) or state.rollouts.forget_unexplained(leader.genome)
            await state.run(leader, examples, "race")
            state.refresh()
        else:
            return False
        return True

    def _at_target(self) -> bool:
        state, estimates = self.state, self.state.estimates
        if state.settings.target is None:
            return False
        enough = state.settings.target - (0 if state.task.exact else _NEARLY * estimates.span)
        rivals = (entry.variant for entry in state.archive.contenders)
        return any(estimates.score(rival) - estimates.error(rival) / 2 >= enough for rival in rivals)

    def _reason_to_stop(self) -> str:
        state, budget = self.state, self.state.budget
        leader, spent = state.archive.leader, budget.spent
        self._keep_back(self._plan.final_rollouts)
        left = budget.left
        if state.rollouts.exhausted or min(left.rollouts, left.seconds) <= 0:
            return "the budget is spent"
        if left.iterations < 1 and not self.trials.owed:
            return "the iterations are spent"
        if self._at_target():
            return "the target is reached"
        since, rival, least = self._record or (0, state.seed, math.inf)
        price = state.price(state.ties(leader)[0])
        if price < CHEAPER * least or state.chance(leader, rival, -_GAIN * state.estimates.span) > CONFIDENT:
            self._record = (spent.rollouts, leader, price)
        elif spent.rollouts - since > max(since, min(_LONGEST_STALL, _STALL * max(BLOCK, len(state.order)))):
            return "the data can no longer tell candidates apart"
        return "there is nothing new left to try" if self._idle >= _IDLE and not self._pace.steps else ""
