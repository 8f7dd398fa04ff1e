"""Reflection on one section of an instructions file, for a reflector that cannot be trusted to choose among many."""

from __future__ import annotations

import re
from dataclasses import replace

from evoforge.genome import Genome
from evoforge.mutation.protocol import Brief, Operator, Proposal, Scope
from evoforge.mutation.reflect import GUIDANCE
from evoforge.mutation.writing import show_records, write
from evoforge.tasks.instructions.document import heading_of

_RULES = "Add or change at most three lines. Keep the heading and every fenced block exactly as they are."


class EditSection(Operator):
    """Draws a section, favouring those that share words with the failures, and shows the reflector only that one."""

    name = "section"
    needs_model = reads_failures = True
    promise = 3.0

    def __init__(self, scope: Scope) -> None:
        self.scope = scope

    def applies(self, brief: Brief) -> bool:
        return bool(brief.failures and self.scope.texts)

    async def mutate(self, brief: Brief) -> Proposal:
        texts, names = brief.parent.texts, self.scope.texts
        cases = show_records(await self.scope.task.records(brief.parent, brief.failures, names[:1]))
        wanted = _words(" ".join(f"{rollout.example.text} {rollout.feedback}" for rollout in brief.failures))
        weights = [
            (1 + len(wanted & _words(texts[name]))) ** 2
            * (0.1 if texts[name].strip() == heading_of(texts[name]) else 1)
            for name in names
        ]
        [name] = brief.rng.choices(names, weights)
        others = ", ".join(other for other in texts if other != name)
        context = [f"It is one section of a file, whose other sections are: {others}."] * bool(others)
        request = "\n\n".join([*context, "It failed on these cases.", cases, f"{GUIDANCE} {_RULES}"])
        alone = replace(brief, parent=Genome({name: texts[name]}))
        proposal = await write(replace(self.scope, texts=[name]), alone, request)
        if proposal.genome is None:
            return replace(proposal, shown=brief.failures)
        new, heading = proposal.genome.texts[name], heading_of(texts[name])
        if heading and not heading_of(new):  # a model often answers with the body alone
            body = texts[name].removeprefix(heading)
            new = heading + (body[: len(body) - len(body.lstrip("\n"))] or "\n") + new
        return replace(proposal, genome=brief.parent.with_texts({name: new}), shown=brief.failures)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower()))
