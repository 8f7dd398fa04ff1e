"""The instructions task: the file is the system message, and its sections are the genome's texts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from evoforge.data import Example
from evoforge.errors import ContextOverflow
from evoforge.genome import Genome
from evoforge.models import Gateway, Request
from evoforge.tasks.instructions.checks import ExpectedChecks
from evoforge.tasks.instructions.document import Document
from evoforge.tasks.protocol import Record, Rollout, Task


class InstructionsTask(Task):
    """Only the texts evolve.

    Args:
        seen_in_use: Failures that recur in real use, which the reflector is shown beside the failed evals.
        max_lines: The most lines in which a genome may differ from the file.
    """

    def __init__(
        self, document: Document, gateway: Gateway, seen_in_use: Sequence[str], max_lines: int, max_tokens: int
    ) -> None:
        self.seed = Genome(document.sections).with_genes(model=gateway.task[0], max_tokens=max_tokens)
        self.metric = ExpectedChecks(gateway)
        self._document, self._gateway, self._seen_in_use, self._max_lines = document, gateway, seen_in_use, max_lines

    async def run(self, genome: Genome, example: Example) -> Rollout:
        file, harness = self._document.render(genome.texts), genome.harness
        messages = [{"role": "system", "content": file}, {"role": "user", "content": example.text}]
        try:
            reply = await self._gateway.complete(str(harness.model), Request(messages, harness.max_tokens), "task")
        except ContextOverflow as error:
            return Rollout(example, 0.0, feedback=str(error), cause="context overflow")
        grade = await self.metric.grade(reply.text, example)
        return Rollout(example, grade.score, reply.text, grade.feedback, grade.cause, usage=reply.usage)

    async def records(
        self, genome: Genome, rollouts: Sequence[Rollout], names: Sequence[str]
    ) -> Mapping[str, Sequence[Record]]:
        found = await super().records(genome, rollouts, names)
        in_use = [{"Seen repeatedly in real use": failure} for failure in self._seen_in_use]
        return {name: [*records, *in_use] for name, records in found.items()}

    def objection(self, genome: Genome) -> str:
        return self._document.objection(genome.texts, self._max_lines)

    def describe(self) -> dict[str, Any]:
        return {"kind": "instructions"}
