"""What the steps of the search share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from random import Random

from evoforge.data import Example, Splits
from evoforge.journal import Journal
from evoforge.models import Budget
from evoforge.search.archive import Archive, Behaviour, behaviour, ranges_around
from evoforge.search.bandit import Bandit
from evoforge.search.estimates import Effects, Estimates
from evoforge.search.evidence import Evidence
from evoforge.search.exact import ExactScores
from evoforge.search.novelty import Novelty
from evoforge.search.plan import Plan
from evoforge.search.population import Population, Variant
from evoforge.search.rollouts import Rollouts
from evoforge.search.settings import ArchiveSettings, SearchSettings
from evoforge.search.window import Row
from evoforge.tasks.protocol import Rollout, Task

CHEAPER = 2 / 3  # of another genome's price, under which one is much cheaper
HAIR = 0.005  # of the scores' range: a difference that does not count

_TIED = 0.3  # the chance of being no worse from which two genomes tie
OUTSIDE_SEARCH = ("holdout", "test")  # purposes whose rollouts no estimate may use


class State:
    """The search's memory. All of it follows from the journal.

    Attributes:
        size: The number of rollouts that the search expects to have.
        order: The examples that the search runs, in the one order that every race uses: train, then spare val.
        used: The ids of the examples that the search has run.
        kept_val: The val examples that are kept fresh for the finalists.
    """

    def __init__(
        self,
        task: Task,
        splits: Splits,
        budget: Budget,
        journal: Journal,
        settings: SearchSettings,
        archive_settings: ArchiveSettings,
        *,
        plan: Plan,
        concurrency: int,
        seed: int,
    ) -> None:
        self.task, self.splits, self.budget, self.journal, self.settings = task, splits, budget, journal, settings
        self.archive_settings = archive_settings
        self.archive = Archive({}, archive_settings)
        self.rng = Random(seed)
        if task.exact:
            self.settings = replace(settings, together=False, staging=False)
        self.population = Population(journal, task.exact)
        self.estimates = (ExactScores if task.exact else Estimates)(self.population)
        self.estimates.on_absorb = self._let_go
        self.evidence = Evidence(settings.perfect_score, task)
        self.novelty = Novelty()
        self.bandits = {kind: Bandit(self.rng, learns=settings.bandit) for kind in ("operator", "reflector")}
        self.rollouts = Rollouts(task, splits, budget, journal, concurrency)
        self.rollouts.on_result = self._observe
        self.seed = self.population.variant(task.seed, ())
        self.size = plan.search_rollouts
        self.kept_val = splits.val[: plan.val_rows]
        self.order = [*self._shuffled(splits.train), *self._shuffled(splits.val[plan.val_rows :])]
        self.examples = {example.id: example for example in self.order}
        self.used: set[str] = set()
        self._unused = (example for example in self.order if example.id not in self.used)
        self._behaviours: dict[str, tuple[int, Behaviour]] = {}
        self._entrants = {self.seed: None}
        self._reported: dict[str, tuple[object, ...]] = {}

    async def run(self, variant: Variant, examples: Sequence[Example], purpose: str) -> list[Rollout]:
        found = await self.rollouts.run([(variant.genome, example) for example in examples], purpose)
        self.estimates.fit()
        return [rollout for rollout in found if rollout is not None]

    def not_run(self, variant: Variant) -> Iterator[Example]:
        """The examples, in order, that would add to the variant's estimate."""
        done = self.rollouts.of(variant.genome)
        return (e for e in self.order if e.id not in done and self.population.is_fair(variant, e.id))

    def fresh(self, count: int) -> list[Example]:
        """Examples that no genome has run."""
        return list(islice(self._unused, count))

    def behaviour(self, variant: Variant) -> Behaviour:
        done = self.rollouts.of(variant.genome)
        if self._behaviours.get(variant.id, (-1,))[0] != len(done):
            usages = (r.usage for r in done.values() if self.rollouts.side[r.example.id] != "test")
            self._behaviours[variant.id] = len(done), behaviour(variant.genome, usages)
        return self._behaviours[variant.id][1]

    def price(self, variant: Variant) -> float:
        """What a rollout costs, or else its tokens. 0 if the task says neither."""
        return self.behaviour(variant)["cost"] or self.behaviour(variant)["tokens"] or 0.0

    def ties(self, best: Variant) -> list[Variant]:
        """It and the contenders that are a hair behind, or that the data cannot tell from it. Much cheaper is first."""
        hair = HAIR * self.estimates.span * (not self.task.exact)
        near = (
            entry.variant for entry in self.archive.contenders if entry.objective >= self.objective(best) - 3 * hair
        )
        tied = [best, *(other for other in near if other is not best and self.chance(other, best, hair) >= _TIED)]
        usual = self.price(best)
        return sorted(tied, key=lambda other: self.price(other) if self.price(other) < CHEAPER * usual else usual)

    def could_win(self, rivals: Sequence[Variant]) -> list[Variant]:
        """Less those that are much dearer than one that ties with the leader, and unlikely to break that tie."""
        thrifty, clear = self.ties(self.archive.leader)[0], 3 * HAIR * self.estimates.span
        dear = self.price(thrifty) / CHEAPER
        return [v for v in rivals if self.price(v) <= dear or self.chance(v, thrifty, -clear) >= _TIED] or [thrifty]

    def objective(self, variant: Variant) -> float:
        return self.estimates.score(variant) - self.archive.penalty(self.behaviour(variant))

    def chance(self, first: Variant, second: Variant, slack: float = 0.0) -> float:
        """The probability that the first has the higher objective, or falls short by less than the slack."""
        return self.estimates.chance(first, second, self._margin(first, second) - slack)

    def beats_seed(self, variant: Variant) -> float:
        """The same against the seed, judged sceptically."""
        return self.estimates.confidence(variant, self.seed, self._margin(variant, self.seed))

    def open_archive(self) -> None:
        """Fix the grid around the seed's behaviour, for the rest of the run."""
        self.archive = Archive(ranges_around(self.behaviour(self.seed), self.archive_settings), self.archive_settings)
        self.journal.write("grid", edges=self.archive.edges(), ranges=self.archive.ranges)
        self.refresh(self.seed)

    def refresh(self, *entrants: Variant) -> None:
        """Rebuild the archive on today's estimates, and journal what has changed."""
        archive = self.archive
        self._entrants.update(dict.fromkeys(entrants))
        self.estimates.fit()
        archive.rebuild([self.seed, *entrants], self.estimates.score, self.behaviour)
        for entry in archive.elites:
            self.report(entry.variant, entry.cell)
        self.journal.write(
            "archive",
            elites=[entry.variant.id for entry in archive.elites],
            score=self.estimates.score(archive.leader),
            coverage=archive.coverage,
            qd_score=archive.qd_score,
            spent=vars(self.budget.spent),
        )

    def reconsider(self) -> None:
        """Let every candidate that has been an entrant contend again, and bring its journalled estimate up to date."""
        self.estimates.doubt_setups()
        self.refresh(*self._entrants)
        for variant in self._entrants:
            self.report(variant)

    def report(self, variant: Variant, cell: tuple[int, ...] | None = None) -> None:
        """Journal a candidate's estimate, unless it has hardly moved."""
        found = self.behaviour(variant)
        cell = cell or (self.archive.cell(found) if self.archive.can_place(found) else None)
        score, rollouts = self.estimates.score(variant), len(self.rollouts.of(variant.genome))
        if self._reported.get(variant.id) != (summary := (round(score, 3), rollouts, cell)):
            self._reported[variant.id] = summary
            error, objective = self.estimates.error(variant), score - self.archive.penalty(found)
            self.journal.write(
                "estimate",
                id=variant.id,
                score=score,
                error=error,
                objective=objective,
                rollouts=rollouts,
                cell=cell,
                **found,
            )

    def credit(self, arms: Sequence[str], progress: float, spend: float) -> None:
        """Tell the bandits what an operator, and the model that it wrote with if any, gained and spent."""
        for (kind, bandit), arm in zip(self.bandits.items(), arms, strict=False):
            bandit.record(arm, progress, spend)
            self.journal.write("bandit", kind=kind, arm=arm, progress=progress, spend=spend)

    def _margin(self, first: Variant, second: Variant) -> float:
        return self.archive.penalty(self.behaviour(first)) - self.archive.penalty(self.behaviour(second))

    def _shuffled(self, examples: Sequence[Example]) -> list[Example]:
        return self.rng.sample(examples, len(examples))

    def _let_go(self, effects: Effects, older: Sequence[Row], newer: Sequence[Row]) -> None:
        """Journal what the estimates have absorbed, and forget the trial genomes that they no longer need."""
        self.journal.write("absorbed", rollouts=newer[0].serial, effects=effects)
        needed = {row.variant.id for row in newer} | self.rollouts.in_flight
        for id in {row.variant.id for row in older} - needed - self.population.candidates.keys():
            for held in (self.population.variants, self.rollouts.results, self._behaviours):
                held.pop(id, None)

    def _observe(self, genome: str, rollout: Rollout, purpose: str) -> None:
        if purpose not in OUTSIDE_SEARCH:
            variant = self.population.variants[genome]
            self.used.add(rollout.example.id)
            self.estimates.observe(variant, rollout)
            if self.rollouts.side[rollout.example.id] == "train":
                self.evidence.add(variant, rollout)
