"""Repairing code by rule, with no model."""

from __future__ import annotations

from collections.abc import Iterator

from evoforge.genome import Genome
from evoforge.mutation.protocol import Brief, Operator, Proposal
from evoforge.tasks.repair.fixes import fixes
from evoforge.tasks.repair.task import RepairTask


class FixByRule(Operator):
    """Tries each `mechanical` or each `heuristic` fix once. It waits until the operator `after` has none left.

    One test may fail for several reasons. So a fix that only brings the next error to light is a step to go on from.
    """

    def __init__(self, task: RepairTask, name: str, after: FixByRule | None = None) -> None:
        self.name, self._task, self._after = name, task, after

    def applies(self, brief: Brief) -> bool:
        return not (self._after and self._after.has_work(brief)) and any(self._untried(brief.parent))

    def has_work(self, brief: Brief) -> bool:
        """Whether it, or one that it waits for, has a fix left to try."""
        return self.applies(brief) or bool(self._after and self._after.has_work(brief))

    async def mutate(self, brief: Brief) -> Proposal:
        base, child, diagnosis = next(self._untried(brief.parent))
        self._task.by_rule[child.id] = base.id, diagnosis
        return Proposal(child, diagnosis, divisible=False)

    def _untried(self, base: Genome, story: str = "") -> Iterator[tuple[Genome, Genome, str]]:
        """Each fix's base, its result, and the diagnoses that lead to it."""
        task = self._task
        if task.solved:
            return
        for id, (origin, diagnosis) in task.by_rule.items():
            if origin == base.id and task.is_a_step(id):
                yield from self._untried(task.attempts[id].genome, f"{diagnosis} ")
        for problem in task.attempts[base.id].problems:
            for fix in fixes(self.name, problem, base.texts):
                child = base.with_texts({fix.file: fix.text})
                if not any(child.id in seen for seen in (task.by_rule, task.attempts, task.failed_before)):
                    yield base, child, story + fix.diagnosis
