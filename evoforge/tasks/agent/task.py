"""The task of an agent: work on each example with tools, and score the answer or the calls."""

from __future__ import annotations

import copy
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from evoforge.data import Example, as_text
from evoforge.data.columns import placeholders
from evoforge.errors import ContextOverflow, UsageError
from evoforge.genome import Genome, digest
from evoforge.models import Gateway, Usage
from evoforge.tasks.agent.agent import Agent, AgentSettings, example_files
from evoforge.tasks.agent.episode import Episode, Step, calls_text
from evoforge.tasks.agent.genes import AgentGenes
from evoforge.tasks.agent.toolbox import Toolbox
from evoforge.tasks.answer_form import AnswerForm
from evoforge.tasks.answerer import PROMPT
from evoforge.tasks.metrics import METRICS, Grade, Metric
from evoforge.tasks.metrics.calls import ToolCalls, expected_calls
from evoforge.tasks.metrics.parsing import clipped
from evoforge.tasks.prompt import overflowed, with_judging
from evoforge.tasks.protocol import Remote, Rollout, Task
from evoforge.tasks.sandbox import Sandbox
from evoforge.tasks.tools.sources import Loaded
from evoforge.tasks.tools.tool import Tool, safe_name
from evoforge.tasks.tools.workspace import Confirm

_TRACED = 300  # characters of each argument list, result and error
_USUAL_TURNS = 3  # for the forecast


def call_demos(train: Sequence[Example]) -> list[Example]:
    """The train examples with their expected calls as the reply to show, or none if any lacks its arguments."""
    demos = [replace(example, expected=ToolCalls().model_answer(example)) for example in train]
    return [] if any(demo.expected is None for demo in demos) else demos


class AgentTask(Task):
    """Evolves the prompt, the tools' descriptions, which tools are on, the demos and the harness.

    Attributes:
        switchable: The tools that may be switched off: all but those that a train example expects a call to.
    """

    def __init__(
        self,
        prompt: str,
        tools: Loaded,
        train: Sequence[Example],
        metric: Metric,
        gateway: Gateway,
        harness: Mapping[str, Any] | None,
        settings: AgentSettings,
        sandbox: Sandbox,
        confirm: Confirm | None,
    ) -> None:
        self.metric, self._gateway, self._loaded, self._sample = metric, gateway, tools, train[:20]
        self._grade: Callable[[str, Example], Awaitable[Grade]] = metric.grade
        self._scores_calls, self._columns = isinstance(metric, ToolCalls), list(train[0].inputs)
        self._checked: set[str] = set()
        shared = list(tools.tools.values())
        settings = self._settled(settings, shared, sandbox)
        self._runs = bool(settings.run_tools)
        self.check(train)
        toolbox = Toolbox.gather(shared, train)
        demos = call_demos(train) if self._scores_calls and not self._runs else []
        form = AnswerForm("text" if self._runs else "json")
        if self._runs and not self._scores_calls:
            form = AnswerForm.infer(metric.form, [metric.model_answer(example) or "" for example in train])
        self.answerer = Agent(toolbox, demos, form, settings, sandbox, confirm)
        most = max(len(toolbox.available(example)) for example in train)
        self._genes = AgentGenes(demos, form, gateway, harness or {}, self._runs, most)
        self.seed, self.genes = self._genes.seed({PROMPT: prompt, **toolbox.texts}), self._genes.values()
        needed = {safe_name(c.name) for example in train if self._scores_calls for c in expected_calls(example)}
        self.switchable = [name for name in toolbox.evolving if name not in needed]

    def check(self, examples: Iterable[Example]) -> None:
        """Raise `UsageError` if one of these examples cannot be run or scored."""
        for example in examples:
            self.metric.check(example)
            where = f"The example {example.text!r:.60}"
            for definition in example.tools:
                if (key := digest(definition)) not in self._checked:
                    self._checked.add(key)
                    Tool.read(definition, where)
            tools = Toolbox(self._loaded.tools.values()).available(example)
            if not tools:
                raise UsageError(f"{where} has no tools. Set tools=, or give each example a `tools` column.")
            if self._runs:
                example_files(example)
                if idle := [name for name, tool in tools.items() if tool.run is None]:
                    raise UsageError(
                        f"The tool {idle[0]} is only declared, so it cannot be run. Give its function or its MCP "
                        "server, or score the calls without running them: metric=tool_call agent.run_tools=false."
                    )
            names = {tool.given_name for tool in tools.values()}
            if self._scores_calls and (lost := [c.name for c in expected_calls(example) if c.name not in names]):
                raise UsageError(f"{where} expects a call to {lost[0]}, which is not among {', '.join(sorted(names))}.")

    async def run(self, genome: Genome, example: Example) -> Rollout:
        async with self.answerer.episode(genome, example, self._gateway, "task") as episode:
            try:
                answer = await self.answerer.settle(genome, example, self._gateway, "task", episode.respond)
            except ContextOverflow as error:
                return overflowed(example, error)
            made = [step for step in episode.steps if not step.error]
            output = calls_text(made) if self._scores_calls and self._runs else answer.text
            folder = episode.workspace.folder  # which only this machine can see
            grade = await (self.metric.grade if folder else self._grade)(output, replace(example, workspace=folder))
        feedback, cause = grade.feedback, grade.cause
        if grade.score < 1:
            if failed := [step for step in episode.steps if step.error]:
                feedback += f" Its call to {failed[-1].call.name:.64} failed: {clipped(failed[-1].error, _TRACED)}"
            if answer.truncated:
                feedback += f" The reply was cut off at the limit of {genome.harness.max_tokens} tokens."
            if self._runs and episode.stopped:
                feedback, cause = f"{feedback} It gave no answer, because of the {episode.stopped}.", episode.stopped
        return Rollout(
            example, grade.score, output, feedback.strip(), cause, self._trace(episode, output), answer.usage
        )

    def offloaded(self, remote: Remote) -> Task:
        twin = copy.copy(self)
        twin._grade = remote(self.metric.grade, repeatable=True)
        return twin

    def forecast(self) -> Usage | None:
        model, turns = str(self.seed.harness.model), _USUAL_TURNS if self._runs else 1
        requests = [self.answerer.request(self.seed, example) for example in self._sample]
        read = turns * fmean(len(as_text([list(r.messages), list(r.tools)])) / 4 for r in requests)
        written = turns * min(self.seed.harness.max_tokens, 64)
        answer = Usage(round(read), written, self._gateway.estimate(model, read, written))
        return with_judging(answer, self.metric, self._sample)

    def normalise(self, genome: Genome) -> Genome:
        return self._genes.normalise(genome)

    def placeholders(self, text: str) -> set[str]:
        return placeholders(text, self._columns)

    def objection(self, genome: Genome) -> str:
        tools = self.answerer.toolbox.evolving
        return "every tool is switched off" if tools and tools.keys() <= set(genome.tools_off) else ""

    def describe(self) -> dict[str, Any]:
        agent = self.answerer
        return {
            "kind": "agent",
            "inputs": self._columns,
            "metric": self.metric.describe(),
            "form": agent.form.kind,
            "labels": list(agent.form.labels),
            "response_format": None,
            "tools": [tool.definition for tool in agent.toolbox.shared.values()],
            "carried": [tool.definition for tool in agent.toolbox.carried.values()],
            "runnable": sum(tool.run is not None for tool in agent.toolbox.shared.values()),
            "sources": self._loaded.sources,
            "wrappers": self._loaded.wrappers,
            "agent": asdict(agent.settings),
            "sandbox": asdict(agent.sandbox) | {"readable": list(agent.sandbox.readable)},
        }

    def _settled(self, settings: AgentSettings, tools: Sequence[Tool], sandbox: Sandbox) -> AgentSettings:
        """The settings with `run_tools` decided, once it is known that they can work."""
        runs = settings.run_tools
        if runs is None:
            runs = not self._scores_calls and any(tool.run for tool in tools)
        if not runs and not self._scores_calls and self.metric.name in (*METRICS, "python"):
            raise UsageError(
                f"These tools are not run, so the agent's answer is its calls, which metric={self.metric.name} cannot "
                "score. Use metric=tool_call, or give tools that can run: Python functions or an MCP server."
            )
        if runs and any(tool.needs == "sandbox" for tool in tools):
            sandbox.check()
        if settings.workspace and not Path(settings.workspace).is_dir():
            raise UsageError(f"agent.workspace must be a folder, and {settings.workspace} is not one.")
        if settings.workspace and not (runs and any(tool.needs for tool in tools)):
            raise UsageError("No tool would use agent.workspace. Add some that do, such as tools=[files].")
        return replace(settings, run_tools=runs)

    def _trace(self, episode: Episode, output: str) -> dict[str, Any]:
        def traced(step: Step) -> dict[str, Any]:
            details = {"arguments": step.call.arguments if self._runs or step.error else ""}
            details |= {"result": step.result, "error": step.error}
            known = {"tool": step.tool.name, "variant": step.tool.variant({})} if step.tool else {}
            shown = {key: clipped(text, _TRACED) for key, text in details.items() if text}
            return {"tool": step.call.name[:64], **known, **shown}

        said = {"said": clipped(episode.said, _TRACED)} if episode.said.strip() not in ("", output) else {}
        return {"calls": list(map(traced, episode.steps)), **said}
