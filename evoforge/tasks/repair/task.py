"""The repair task. Its train example is the visible tests, its test example the withheld ones."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evoforge.data import Example, Splits
from evoforge.genome import Genome
from evoforge.models import Gateway
from evoforge.tasks.files import changed_lines, parse_python, unified_diff
from evoforge.tasks.protocol import Rollout, Task
from evoforge.tasks.repair.bench import WHOLE_RUN, Baseline, Bench, Results
from evoforge.tasks.repair.failures import Diagnoser
from evoforge.tasks.repair.goal import Goal, Problem, Standing

_VISIBLE, _WITHHELD = Example("visible", {"tests": "visible"}), Example("withheld", {"tests": "withheld"})
SPLITS = Splits([_VISIBLE], test=[_WITHHELD])
_MEDDLING = re.compile(
    r"(?i:pytest|junit)|\bunittest\b|\bsys\.modules\b|\bos\._exit\b|\b_getframe\b|\binspect\.stack\b"
)


@dataclass(frozen=True)
class Attempt:
    """One version of the project, as the visible tests show it.

    Attributes:
        broken: The visible tests that passed before, and do not now.
        problems: What is left to put right, its own regressions first.
        crashed: Whether the tests gave no results at all.
    """

    genome: Genome
    standing: Standing
    broken: Sequence[str]
    problems: Sequence[Problem]
    lines: int
    score: float
    crashed: bool

    @property
    def errors(self) -> set[str]:
        return {problem.error for problem in self.problems}

    @property
    def summary(self) -> str:
        crash = "; the tests did not run to their end" * self.crashed
        return f"{self.standing.achieved}, breaks {len(self.broken)}{crash}"


@dataclass(frozen=True)
class Rules:
    """What holds for every goal of one repair.

    Attributes:
        penalty: The score that each changed line costs, where a fixed test is worth 1.
    """

    bench: Bench
    baseline: Baseline
    diagnoser: Diagnoser
    max_lines: int
    penalty: float


class RepairTask(Task):
    """A rollout is one sandboxed run of the tests. Its score is the goal's gain, less regressions and changed lines.

    Args:
        start: The untouched project's standing.
        failed_before: What became of each patch that failed in an earlier run, by genome id.

    Attributes:
        attempts: Every version that was run, by genome id.
        by_rule: For each version that a rule wrote, the id of the one that it came from, and the diagnosis.
        withheld_broken: The withheld tests that the winner failed.
    """

    exact = True

    def __init__(
        self, rules: Rules, goal: Goal, start: Standing, gateway: Gateway, failed_before: Mapping[str, str]
    ) -> None:
        self.project, self.goal, self.failed_before = rules.bench.project, goal, failed_before
        self.max_lines, self._rules, self._gateway = rules.max_lines, rules, gateway
        self.seed = Genome({name: self.project.sources.get(name, "") for name in goal.files} or {"(no file)": "\n"})
        self.attempts = {self.seed.id: Attempt(self.seed, start, [], start.problems, 0, 0.0, False)}
        self.by_rule: dict[str, tuple[str, str]] = {}
        self.withheld_broken: list[str] = []
        self._withheld_broken_first: dict[str, list[str]] = {}  # nothing that guides the search may read it
        self._repeatable = True

    @property
    def solved(self) -> bool:
        return any(not attempt.problems for attempt in self.attempts.values())

    def is_a_step(self, id: str) -> bool:
        """Whether a rule wrote this version, and all that came of it is that an error gave way to another."""
        if id not in self.by_rule or id not in self.attempts:
            return False
        old, new = self.attempts[self.by_rule[id][0]], self.attempts[id]
        same = (new.standing.gain, new.broken) == (old.standing.gain, old.broken)
        return same and not new.errors <= old.errors

    async def run(self, genome: Genome, example: Example) -> Rollout:
        if example.id == _WITHHELD.id:
            return await self._run_withheld(genome)
        if genome.id not in self.attempts:
            results = await self._rules.bench.results(genome.texts)
            self._withheld_broken_first[genome.id] = _not_passed(self._rules.baseline.withheld, results)
            self.attempts[genome.id] = await self._attempt(genome, results)
        attempt = self.attempts[genome.id]
        causes = [problem.cause for problem in attempt.problems]
        trace = {"gain": attempt.standing.gain, "broken": attempt.broken[:50], "lines": attempt.lines}
        return Rollout(example, attempt.score, attempt.summary, "; ".join(causes), "".join(causes[:1]), trace)

    def placeholders(self, text: str) -> set[str]:
        return set()

    def objection(self, genome: Genome) -> str:
        if genome.id in self.failed_before:
            return "this patch failed in an earlier run"
        for name, text in genome.texts.items():
            if text == (old := self.seed.texts[name]):
                continue
            if refusal := self.project.refusal(name):
                return refusal
            if name.endswith(".py") and parse_python(text) is None and parse_python(old) is not None:
                return f"{name} is no longer valid Python"
            if len(_MEDDLING.findall(text)) > len(_MEDDLING.findall(old)):
                return f"{name} would meddle with the test runner"
            if _doctests(text) != _doctests(old):
                return f"it changes a doctest in {name}"
        if (lines := self._lines(genome)) > self.max_lines:
            return f"it changes {lines} lines, and the limit is {self.max_lines}"
        return self.goal.objection(genome.texts)

    def verdict(self, train: Sequence[tuple[Rollout, Rollout]], test: Sequence[tuple[Rollout, Rollout]]) -> str:
        if any(winner.trace["broken"] for _, winner in train):
            return "rejected_regression"
        if self.withheld_broken:
            return "rejected_overfitting"
        if not self._repeatable:
            return "inconclusive"
        return "accepted" if test and self._rules.baseline.withheld and not self.goal.judged else "untested"

    def describe(self) -> dict[str, Any]:
        return {"kind": "repair", "goal": self.goal.title}

    def diff(self, genome: Genome) -> str:
        return "".join(unified_diff(name, self.seed.texts[name], text) for name, text in genome.texts.items())

    async def _attempt(self, genome: Genome, results: Results) -> Attempt:
        rules = self._rules
        standing = await self.goal.measure(genome.texts, results, self._gateway)
        broken, lines = _not_passed(rules.baseline.visible, results), self._lines(genome)
        crashed = WHOLE_RUN in results
        score = (0 if crashed else standing.gain) - len(broken) - rules.penalty * lines
        blamed = [WHOLE_RUN] if crashed else broken
        regressions = rules.diagnoser.problems(results.get(id) or rules.baseline.results[id] for id in blamed)
        return Attempt(genome, standing, broken, [*regressions, *standing.problems], lines, score, crashed)

    async def _run_withheld(self, genome: Genome) -> Rollout:
        """The winner's second run. Its score is the share of withheld tests that pass, as all did for the seed."""
        withheld = self._rules.baseline.withheld
        if genome == self.seed:
            return Rollout(_WITHHELD, 1.0)
        results = await self._rules.bench.results(genome.texts)
        first, second = self._withheld_broken_first[genome.id], _not_passed(withheld, results)
        self.withheld_broken = [id for id in second if id in first]
        before = self.attempts[genome.id]
        self._repeatable = first == second and _not_passed(self._rules.baseline.visible, results) == before.broken
        if self._repeatable and not self.goal.judged:
            self._repeatable = (await self._attempt(genome, results)).score == before.score
        return Rollout(_WITHHELD, 1 - len(second) / max(1, len(withheld)), feedback=", ".join(second[:50]))

    def _lines(self, genome: Genome) -> int:
        return sum(changed_lines(self.seed.texts[name], text) for name, text in genome.texts.items())


def _not_passed(ids: Sequence[str], results: Results) -> list[str]:
    """A test that is skipped, or is no longer found, does not pass."""
    return [id for id in ids if id not in results or results[id].status != "passed"]


def _doctests(text: str) -> list[str]:
    return [
        line.strip() for block in re.findall(r"(?m)^ *>>> .*(?:\n *[^\s'\"].*)*", text) for line in block.split("\n")
    ]
