"""An agent after its run, from its task's description in the journal."""

from __future__ import annotations

import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from evoforge.data import Example
from evoforge.errors import UsageError
from evoforge.genome import Genome
from evoforge.models import Gateway
from evoforge.tasks.agent.agent import Agent, AgentSettings
from evoforge.tasks.agent.task import call_demos
from evoforge.tasks.agent.toolbox import Toolbox
from evoforge.tasks.answer_form import AnswerForm
from evoforge.tasks.answerer import Answer
from evoforge.tasks.sandbox import Sandbox
from evoforge.tasks.tools import Tool, load_tools
from evoforge.tasks.tools.workspace import Confirm


class RebuiltAgent(Agent):
    """Requests are made from the journal alone. The run's own files and servers are loaded at the first answer.

    Args:
        tools: Those that came as Python objects, and any to add, such as `priority_tool`.
    """

    def __init__(
        self, described: Mapping[str, Any], train: Sequence[Example], tools: Any = None, confirm: Confirm | None = None
    ) -> None:
        settings = AgentSettings(**described["agent"])
        if tools and not settings.run_tools:
            raise UsageError("This agent answers with its calls and runs none, so it takes no further tools.")
        self._servers, self._sources = ExitStack(), described["sources"]
        weakref.finalize(self, self._servers.close)
        demos = call_demos(train) if described["metric"]["name"] == "tool_call" and not settings.run_tools else []
        toolbox = Toolbox(map(Tool, described["tools"]), map(Tool, described["carried"]))
        form = AnswerForm(described["form"], tuple(described["labels"]))
        super().__init__(toolbox, demos, form, settings, Sandbox(**described["sandbox"]), confirm)
        self._connect(load_tools(tools, self._servers).tools)

    async def answer(self, genome: Genome, example: Example, gateway: Gateway, purpose: str = "task") -> Answer:
        if self.runs_tools and self._idle() and self._sources:
            found = load_tools(self._sources, self._servers).tools
            self._connect({name: found[name] for name in self._idle() if name in found})
        if self.runs_tools and (idle := self._idle()):
            raise UsageError(
                f"The tools {', '.join(idle)} are not in the run's files, and its journal cannot hold Python objects. "
                "Pass them again from Python, as tools=[...]."
            )
        if not self.toolbox.available(example):  # each of the run's examples brought its own
            example = replace(example, tools=[tool.definition for tool in self.toolbox.carried.values()])
        if not self.toolbox.available(example):
            raise UsageError("Each of this agent's inputs brings its own tools. Give an Example that has `tools`.")
        return await super().answer(genome, example, gateway, purpose)

    def _idle(self) -> list[str]:
        return [name for name, tool in self.toolbox.shared.items() if tool.run is None]

    def _connect(self, tools: Mapping[str, Tool]) -> None:
        """A tool keeps the definition that it was evolved with."""
        shared = self.toolbox.shared
        running = {
            name: replace(shared.get(name, tool), run=tool.run, needs=tool.needs) for name, tool in tools.items()
        }
        self.toolbox = Toolbox((shared | running).values(), self.toolbox.carried.values())
