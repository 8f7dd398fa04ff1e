"""The end of a run: a race on fresh val rows, the held-out models, and the sealed test."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from statistics import fmean
from typing import Any

from evoforge.data import Example
from evoforge.errors import ModelUnavailable
from evoforge.genome import Genome
from evoforge.search.plan import Plan
from evoforge.search.population import Variant
from evoforge.search.state import State
from evoforge.search.verdict import Interval, gain_interval, score_interval, verdict_for
from evoforge.tasks.protocol import Rollout

CONFIDENT = 0.8  # the chance of being better than the seed that a winner needs
_FINALISTS, _HANDFUL = 4, 10
_BLOCK = 16  # val rows, after which the finalists are ranked again

Pairs = list[tuple[Rollout, Rollout]]


class Finals:
    """Chooses the winner, freezes it, and only then opens the test set."""

    def __init__(self, state: State, plan: Plan, holdouts: Sequence[str]) -> None:
        self._state, self._plan, self._holdouts = state, plan, list(holdouts)

    async def choose(self) -> dict[str, Any]:
        """The `winner`, the best `challenger` if that is the seed, and the winner's gain on val."""
        state, seed = self._state, self._state.seed
        state.reconsider()
        await self._race_on_val()
        state.reconsider()
        finalists = self._finalists()
        for finalist in finalists[:1]:
            state.population.reached(finalist.id, "final", "it was a finalist")
        best = next(filter(self._is_proven, finalists[:_FINALISTS]), None)
        if best is None:
            return {"winner": seed.id, "challenger": finalists[0].id if finalists else None, "val_gain": None}
        winner, *tied = islice((v for v in state.ties(best) if v is not seed and self._is_proven(v)), 2)
        rows = state.splits.val[: self._plan.holdout_rows]
        few = rows[: 2 * len(rows) // 3]  # so that three genomes fit in what is kept back for two
        if tied and any(map(_reverses, (await self._held_out(winner, few)).values())):
            checks = await self._held_out(tied[0], few)
            if checks and not any(map(_reverses, checks.values())):
                await self._record_transfer(winner, few)
                winner = tied[0]
        if winner is not finalists[0]:
            state.population.reached(winner.id, "final", "it won a tie among the finalists")
        await self._record_transfer(winner, rows)
        pairs = self._both_ran(winner, state.kept_val)
        gain = self._gain(pairs).mean if pairs else state.estimates.score(winner) - state.estimates.score(seed)
        return {"winner": winner.id, "challenger": None, "val_gain": gain}

    async def test(self, winner: Variant, val_gain: float | None) -> dict[str, Any]:
        """The verdict, with the scores and the gain on the sealed test."""
        state, seed = self._state, self._state.seed
        pairs = await self._paired(seed.genome, winner.genome, state.splits.test[: self._plan.test_rows], "test")
        result: dict[str, Any] = {"test_rows": len(pairs), "test": {}, "gain": None}
        own = None if winner is seed else state.task.verdict(self._both_ran(winner, state.splits.train), pairs)
        if not pairs:
            return {**result, "verdict": own or ("rejected_no_fix" if winner is seed else "untested")}
        weights = [first.example.weight for first, _ in pairs]
        for variant, side in zip((seed, winner), zip(*pairs, strict=True), strict=True):
            result["test"][variant.id] = score_interval([r.score for r in side], weights, *self._range(pairs))._asdict()
        if val_gain is None:
            return {**result, "verdict": "rejected_no_fix"}
        gain = self._gain(pairs)
        return {**result, "gain": gain._asdict(), "verdict": own or verdict_for(gain, val_gain)}

    def _is_proven(self, finalist: Variant) -> bool:
        """A handful of val rows can give no confidence. There it is enough to win some row and lose none at all."""
        state = self._state
        if state.beats_seed(finalist) >= CONFIDENT:
            return True
        if len(state.splits.val) > _HANDFUL or state.archive_settings.objective != "metric":
            return False
        val, train = (self._both_ran(finalist, rows) for rows in (state.splits.val, state.splits.train))
        whole = len(val) == len(state.splits.val)
        return whole and any(b.score > a.score for a, b in val) and all(b.score >= a.score for a, b in val + train)

    def _both_ran(self, winner: Variant, rows: Sequence[Example]) -> Pairs:
        theirs, mine = (self._state.rollouts.of(variant.genome) for variant in (self._state.seed, winner))
        return [(theirs[row.id], mine[row.id]) for row in rows if row.id in theirs and row.id in mine]

    def _finalists(self) -> list[Variant]:
        return [entry.variant for entry in self._state.archive.contenders if entry.variant is not self._state.seed]

    async def _race_on_val(self) -> None:
        """Block by block, the best challenger meets whichever rival it is least sure to beat."""
        state, rows = self._state, self._state.kept_val
        size = max(_BLOCK, state.rollouts.concurrency // 2)
        for start in range(0, len(rows), size):
            if not (finalists := self._finalists()):
                return
            best, block = finalists[0], rows[start : start + size]
            rival = state.seed
            if start and state.beats_seed(best) > 0.99:
                rival = min(finalists[1:_FINALISTS], key=lambda other: state.chance(best, other), default=rival)
            await self._paired(rival.genome, best.genome, block, "final")
            state.refresh()

    async def _held_out(self, finalist: Variant, rows: Sequence[Example]) -> dict[str, Pairs]:
        """The seed and the finalist on each held-out model."""
        checks = {}
        for model in list(self._holdouts):
            seed, child = (variant.genome.with_genes(model=model) for variant in (self._state.seed, finalist))
            try:
                if seed != child and (pairs := await self._paired(seed, child, rows, "holdout")):
                    checks[model] = pairs
            except ModelUnavailable as error:
                self._holdouts.remove(model)
                self._state.journal.write("notice", text=f"The held-out model {model} was not checked. {error}")
        return checks

    async def _record_transfer(self, finalist: Variant, rows: Sequence[Example]) -> None:
        for model, pairs in (await self._held_out(finalist, rows)).items():
            before, after = _means(pairs)
            found = {"seed_score": before, "score": after, "gain": self._gain(pairs)._asdict()}
            self._state.journal.write(
                "transfer", id=finalist.id, model=model, rows=len(pairs), **found, model_specific=_reverses(pairs)
            )

    async def _paired(self, first: Genome, second: Genome, rows: Sequence[Example], purpose: str) -> Pairs:
        """The two take turns, so that the budget's end leaves pairs."""
        found = await self._state.rollouts.run([(genome, row) for row in rows for genome in (first, second)], purpose)
        return [(a, b) for a, b in zip(found[::2], found[1::2], strict=True) if a and b]

    def _gain(self, pairs: Pairs) -> Interval:
        lowest, highest = self._range(pairs)
        differences = [second.score - first.score for first, second in pairs]
        return gain_interval(differences, [first.example.weight for first, _ in pairs], highest - lowest)

    def _range(self, pairs: Pairs) -> tuple[float, float]:
        """The range of every score that the run has seen."""
        scores = [rollout.score for pair in pairs for rollout in pair]
        return min(self._state.estimates.lowest, *scores), max(self._state.estimates.highest, *scores)


def _means(pairs: Pairs) -> list[float]:
    weights = [first.example.weight for first, _ in pairs]
    return [fmean([rollout.score for rollout in side], weights) for side in zip(*pairs, strict=True)]


def _reverses(pairs: Pairs) -> bool:
    before, after = _means(pairs)
    return after < before
