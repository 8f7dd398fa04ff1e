"""Tool descriptions: rewrite only those that failed calls point to."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from evoforge.models.text_tools import show_tool
from evoforge.mutation.protocol import Brief, Operator, Proposal, Scope
from evoforge.mutation.writing import show_records, write
from evoforge.tasks.agent import AgentTask
from evoforge.tasks.agent.blame import blamed

_MOST_TEXTS = 4
_GUIDANCE = (
    "Make the description tell a model when to use this and when not to, and what form a value takes. "
    "Keep it short, state only what the cases show, and never copy an input."
)


class DescribeTools(Operator):
    """The reflector sees just the blamed descriptions, so its prompt stays short however many tools there are."""

    name = "describe"
    needs_model = True
    reads_failures = True
    promise = 3.0

    def __init__(self, scope: Scope, task: AgentTask) -> None:
        self.scope, self.task = scope, task

    def applies(self, brief: Brief) -> bool:
        return any(name in self.scope.texts for rollout in brief.failures for name in blamed(self.task, rollout))

    async def mutate(self, brief: Brief) -> Proposal:
        blame = [(rollout, blamed(self.task, rollout)) for rollout in brief.failures]
        counts = Counter(name for _, names in blame for name in names if name in self.scope.texts)
        # A small model cannot be relied on to say which of several texts it is rewriting.
        most = 1 if self.scope.gateway.is_embedded(str(brief.reflector)) else _MOST_TEXTS
        names = sorted(counts, key=lambda name: -counts[name] - brief.rng.random())[:most]
        shown = [rollout for rollout, its in blame if not set(names).isdisjoint(its)]
        tools = [
            show_tool(tool.described_by(brief.parent.texts).for_openai()["function"])
            for tool in self.task.answerer.toolbox.evolving.values()
            if not tool.texts.keys().isdisjoint(names)
        ]
        request = [
            f"That is how a model is told about {', '.join(map(_in_words, names))}. In full:\n" + "\n".join(tools),
            "Using them, it failed on these cases.",
            show_records(await self.task.records(brief.parent, shown, names)),
            _GUIDANCE,
        ]
        narrowed = replace(
            brief, parent=replace(brief.parent, texts={name: brief.parent.texts[name] for name in names})
        )
        proposal = await write(replace(self.scope, texts=names), narrowed, "\n\n".join(request))
        child = proposal.genome and brief.parent.with_texts(proposal.genome.texts)
        return replace(proposal, genome=child, shown=shown)


def _in_words(name: str) -> str:
    tool, _, parameter = name.removeprefix("tool:").partition(".")
    return f"the parameter {parameter} of the tool {tool}" if parameter else f"the tool {tool}"
