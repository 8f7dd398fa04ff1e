"""Reflection: rewrite a text in the light of its failures (Agrawal et al. 2025, arXiv:2507.19457)."""

from __future__ import annotations

from dataclasses import replace

from evoforge.genome import digest
from evoforge.mutation.protocol import Brief, Operator, Proposal, Scope
from evoforge.mutation.writing import show_records, write

GUIDANCE = (
    "Find the cause of each failure, and fix it with a rule that would also hold for new inputs of the same kind. "
    "State any fact, definition or output format that the feedback reveals and the text lacks. "
    "Put each new rule on a line of its own that makes sense alone, because each line is tested separately. "
    "Correct or remove a line that misleads, and leave every other line exactly as it is. Never copy an input."
)


class Reflect(Operator):
    """Shows the failures to a reflection model, or to the task's own proposer if it has one.

    The `guidance` is the part of the reflection prompt that says how to go about it. It can itself be evolved.
    """

    reads_failures = True
    promise = 3.0

    def __init__(self, scope: Scope, guidance: str = GUIDANCE) -> None:
        self.scope, self.guidance = scope, guidance
        self.name = "reflect" if guidance == GUIDANCE else f"reflect-{digest(guidance)[:4]}"
        self.needs_model = scope.task.propose is None
        self._turn = 0

    def applies(self, brief: Brief) -> bool:
        return bool(brief.failures)

    async def mutate(self, brief: Brief) -> Proposal:
        task, names = self.scope.task, self.scope.texts
        if task.propose is not None:  # it cannot choose among the texts, so they take turns
            names = [names[self._turn % len(names)]]
            self._turn += 1
        records = await task.records(brief.parent, brief.failures, names)
        if not any(records.values()):
            return Proposal(None, problem="the task has no records of these failures")
        if task.propose is not None:
            texts = await task.propose(brief.parent, records)
            return Proposal(brief.parent.with_texts(texts), shown=brief.failures)
        parts = ["It failed on these cases.", show_records(records)]
        if tried := [str(edit)[:300] for edit in brief.tried]:
            parts.append("These edits were tried already, and did not help:\n" + "\n".join(tried))
        proposal = await write(self.scope, brief, "\n\n".join([*parts, self.guidance]))
        return replace(proposal, shown=brief.failures)
