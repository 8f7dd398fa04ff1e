"""The agent loop: the model calls tools and reads their results, until it answers or runs out of steps."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from evoforge.data import Example, as_text
from evoforge.errors import ContextOverflow
from evoforge.models import Gateway, Reply, Request, ToolCall, Usage
from evoforge.tasks.agent.context import Context
from evoforge.tasks.tools import Tool, ToolError, Workspace
from evoforge.tasks.tools.tool import safe_name

if TYPE_CHECKING:
    from evoforge.tasks.agent.agent import Agent

_MOST_CALLS = 16  # in one turn


@dataclass(frozen=True)
class Step:
    """One call and what came of it. `tool` is None if the model named one that it was not offered."""

    call: ToolCall
    tool: Tool | None
    arguments: dict[str, Any] | None
    error: str = ""
    result: str = ""


def calls_text(steps: Sequence[Step]) -> str:
    """The calls that can be read, as JSON, under the tools' own names."""
    names = [step.tool.given_name if step.tool else step.call.name for step in steps]
    made = zip(names, steps, strict=True)
    return as_text([{"name": name, "arguments": step.arguments} for name, step in made if step.arguments is not None])


@dataclass
class Episode:
    """One rollout's work.

    Attributes:
        steps: Every call so far.
        said: The model's last words outside its calls.
        stopped: Why the last loop ended without an answer: `step limit`, `context overflow`, or the empty string.
    """

    agent: Agent
    example: Example
    workspace: Workspace
    gateway: Gateway
    purpose: str
    steps: list[Step] = field(default_factory=list)
    said: str = ""
    stopped: str = ""

    def __post_init__(self) -> None:
        self._first_genome = self.workspace.genome

    async def respond(self, opening: Request) -> Reply:
        """The answer, with what all its turns took. Where tools are not run, the answer is the calls as JSON."""
        runs, context, usage = self.agent.runs_tools, Context(), Usage()
        text, truncated, turn, self.stopped = "", False, 0, "step limit"
        while (turn := turn + 1) <= self.workspace.genome.harness.max_steps:
            harness, request = self.workspace.genome.harness, self._in_charge(opening)
            tools = self.agent.toolbox.offered(self.workspace.genome, self.example)
            last = runs and turn == harness.max_steps
            choice = "none" if last else "auto" if runs and self.steps else harness.tool_choice
            try:
                usage += await context.fit(self.example.text, harness, self._complete)
                reply = await self._complete(
                    replace(request, messages=context.after(request.messages), tool_choice=choice)
                )
            except ContextOverflow:
                if turn == 1:
                    raise
                self.stopped = "context overflow"
                break
            usage, truncated, self.said = usage + reply.usage, reply.truncated, reply.text
            if last and reply.calls:
                break
            started = time.perf_counter()
            steps = [await self._step(call, tools) for call in reply.calls[:_MOST_CALLS]]
            usage += Usage(seconds=(time.perf_counter() - started) * runs)
            self.steps += steps
            text = calls_text(steps) if not runs else "" if steps else reply.text
            if not steps or not (runs or any(step.error for step in steps)):
                self.stopped = ""
                break
            self._record(context, reply, steps)
        return Reply(text, usage, truncated)

    async def _complete(self, request: Request) -> Reply:
        model = self.workspace.genome.harness.model or self.gateway.task[0]
        return await self.gateway.complete(model, request, purpose=self.purpose)

    def _in_charge(self, opening: Request) -> Request:
        """The opening request, or after a change of priority the new genome's, with the same question."""
        if self.workspace.genome is self._first_genome:
            return opening
        new = self.agent.request(self.workspace.genome, self.example)
        if opening.messages == self.agent.request(self._first_genome, self.example).messages:
            return new
        system = [message for message in new.messages if message["role"] == "system"]
        return replace(new, messages=[*system, *(m for m in opening.messages if m["role"] != "system")])

    async def _step(self, call: ToolCall, tools: Mapping[str, Tool]) -> Step:
        try:
            arguments = json.loads(call.arguments)
        except (ValueError, RecursionError):
            arguments = None
        step = Step(call, tools.get(safe_name(call.name)), arguments if isinstance(arguments, dict) else None)
        if step.tool is None:
            return replace(step, error=f"There is no tool {call.name!r:.80}. The tools are {', '.join(tools)}.")
        if (fault := step.tool.fault(arguments)) or not (self.agent.runs_tools and step.tool.run):
            return replace(step, error=fault)
        try:
            async with asyncio.timeout(self.agent.settings.tool_seconds):
                return replace(step, result=await step.tool.run(arguments, self.workspace))
        except ToolError as error:
            return replace(step, error=str(error) or "It failed.")
        except TimeoutError:
            return replace(step, error=f"It did not finish within {self.agent.settings.tool_seconds:g} s.")

    def _record(self, context: Context, reply: Reply, steps: Sequence[Step]) -> None:
        # Providers refuse a history that holds a broken name or broken JSON.
        made = [
            ToolCall(s.call.id, safe_name(s.call.name) or "unknown", as_text(s.arguments or {})).to_json()
            for s in steps
        ]
        fine = "Done." if self.agent.runs_tools else "Not run yet. Send it again, together with the corrected calls."
        results = [(step.call.id, f"Error: {step.error}" if step.error else step.result or fine) for step in steps]
        calls = {"role": "assistant", "content": reply.text or None, "tool_calls": made}
        context.add(calls, results, self.workspace.genome.harness)
