"""Tool switches: find out whether the agent does better, or as well for less, without a tool."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from evoforge.mutation.protocol import Brief, Operator, Proposal, Scope
from evoforge.tasks.agent import AgentTask


class SwitchTools(Operator):
    """Switches one tool, and with the parent's mutation rate another, and so on. A pinned tool stays on.

    A tool that failures called is the likeliest to be switched off.
    """

    name = "switch"

    def __init__(self, scope: Scope, task: AgentTask) -> None:
        self._tools = [name for name in task.switchable if f"tool:{name}" in scope.texts]
        self._several = len(task.answerer.toolbox.evolving) > 1

    def applies(self, brief: Brief) -> bool:
        return self._several and bool(self._tools)

    async def mutate(self, brief: Brief) -> Proposal:
        called = Counter(call["tool"] for failure in brief.failures for call in (failure.trace or {}).get("calls", ()))
        switched: set[str] = set()
        while not switched or brief.rng.random() < brief.rate:
            switched.update(brief.rng.choices(self._tools, [1 + 2 * min(called[name], 3) for name in self._tools]))
        off = switched.symmetric_difference(brief.parent.tools_off)
        changes = ", ".join(f"{name} {'off' if name in off else 'on'}" for name in sorted(switched))
        return Proposal(replace(brief.parent, tools_off=tuple(off)), f"Switch {changes}.")
