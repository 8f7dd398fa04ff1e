"""Repairing code by rule, with no model."""

from __future__ import annotations

from collections.abc import Iterator

from evoforge.genome import Genome
from evoforge.mutation.protocol import Brief, Operator, Proposal
from evoforge.tasks.repair.fixes import fixes
from evoforge.tasks.repair.task import RepairTask


class FixByRule(Operator):
    """Tries each `mechanical` or each `heuristic` fix once. It waits until the operator `after` has none left."""

    def __init__(self, task: RepairTask, name: str, after: FixByRule | None = None) -> None:
        self.name, self._task, self._after = name, task, after
        self._offered: set[str] = set()

    def applies(self, brief: Brief) -> bool:
        return not (self._after and self._after.has_work(brief)) and any(self._untried(brief.parent))

    def has_work(self, brief: Brief) -> bool:
        """Whether it, or one that it waits for, has a fix left to try."""
        return self.applies(brief) or bool(self._after and self._after.has_work(brief))

    async def mutate(self, brief: Brief) -> Proposal:
        child, diagnosis = next(self._untried(brief.parent))
        self._offered.add(child.id)
        return Proposal(child, diagnosis, divisible=False)

    def _untried(self, parent: Genome) -> Iterator[tuple[Genome, str]]:
        task = self._task
        for problem in () if task.solved else task.attempts[parent.id].problems:
            for fix in fixes(self.name, problem, parent.texts):
                child = parent.with_texts({fix.file: fix.text})
                if not any(child.id in seen for seen in (self._offered, task.attempts, task.failed_before)):
                    yield child, fix.diagnosis
