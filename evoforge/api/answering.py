"""The job of a run in which evoforge calls the model: a prompt, or an agent with tools."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from typing import Any

from evoforge.api.inputs import data_config, read_prompt, read_splits, reference
from evoforge.api.job import Job
from evoforge.api.settings import Settings, read_group
from evoforge.api.tools import pinned_texts
from evoforge.data.paths import lasting_path, packaged_path
from evoforge.errors import UsageError
from evoforge.models import Budget, Gateway
from evoforge.tasks.agent import AgentSettings, AgentTask
from evoforge.tasks.metrics import Judge, Metric, make_metric
from evoforge.tasks.prompt import PromptTask
from evoforge.tasks.protocol import Task
from evoforge.tasks.sandbox import Sandbox
from evoforge.tasks.tools import load_tools
from evoforge.tasks.tools.workspace import Confirm

AGENT_PROMPT = "Do what the user asks, with the tools where they help."


@dataclass
class JudgeSettings:
    """The `judge.*` keys, which are the arguments of `Judge`. `criteria` may also be a file with one on each line."""

    criteria: Any = "correct"
    threshold: float | None = None
    model: str | None = None

    def __post_init__(self) -> None:
        named = isinstance(self.criteria, str) and self.criteria.endswith((".md", ".txt")) and " " not in self.criteria
        if named or isinstance(self.criteria, os.PathLike):
            lines = read_prompt(packaged_path(self.criteria), "criteria").splitlines()
            self.criteria = [line.strip() for line in lines if line.strip() and not line.startswith("#")]


@dataclass
class Answering:
    """The arguments of `evolve` that say how an example is answered and scored."""

    metric: Any = "exact"
    harness: Mapping[str, Any] | None = None
    response_format: Mapping[str, Any] | None = None
    tools: Any = None
    agent: Any = None
    sandbox: Any = None
    judge: Any = None
    confirm: Confirm | None = None
    timeout: float = 300.0

    def __post_init__(self) -> None:
        agent, sandbox = read_group(AgentSettings, self.agent, "agent."), read_group(Sandbox, self.sandbox, "sandbox.")
        self.agent = replace(agent, workspace=agent.workspace and lasting_path(agent.workspace))
        python = sandbox.python and str(sandbox.interpreter)
        self.sandbox = replace(sandbox, python=python, readable=tuple(map(lasting_path, sandbox.readable)))
        self.judge = read_group(JudgeSettings, self.judge, "judge.")
        if self.judge != JudgeSettings() and self.metric != "judge":
            raise UsageError("The judge.* settings act only with metric=judge.")

    def job(self, prompt: str | None, data: Any, shared: Settings, servers: ExitStack) -> Job:
        """MCP servers run until `servers` closes. Descriptions that were pinned in a remembered run are pinned here."""
        splits = read_splits(data, prompt or "", opaque=False)
        is_agent = self.tools is not None or self.metric == "tool_call" or any(each.tools for each in splits.train)
        if is_agent and self.response_format:
            raise UsageError("response_format cannot be combined with tools. Leave it out.")
        if not is_agent and self.agent != AgentSettings():
            raise UsageError("The agent.* settings act only on an agent. Give it tools=.")
        if prompt is None and not is_agent:
            raise UsageError("Give the prompt to start from.")
        seed, loaded = AGENT_PROMPT if prompt is None else prompt, load_tools(self.tools, servers)
        pinned = {name: text for folder in shared.search.memory for name, text in pinned_texts(folder).items()}

        def make_task(gateway: Gateway, _: Budget) -> Task:
            metric = self._metric(gateway)
            task: AgentTask | PromptTask
            if is_agent:
                options = (self.harness, self.agent, self.sandbox, self.confirm)
                task = AgentTask(seed, loaded, splits.train, metric, gateway, *options)
                kept = {name: text for name, text in pinned.items() if name in task.seed.texts}
                task.seed = task.seed.with_texts(kept)
                shared.search.pin = list(dict.fromkeys([*shared.search.pin, *kept]))
            else:
                task = PromptTask(seed, splits.train, metric, gateway, self.harness, self.response_format)
            task.check([*splits.val, *splits.test])
            return task

        groups = {"agent": AgentSettings(), "sandbox": Sandbox(), "judge": JudgeSettings()}
        config: dict[str, Any] = {
            name: asdict(given) for name, usual in groups.items() if (given := getattr(self, name)) != usual
        }
        config |= {name: getattr(self, name) for name in ("harness", "response_format", "timeout")}
        config |= {"data": data_config(data), "metric": reference(self.metric)}
        return Job(make_task, splits, config | ({} if self.tools is None else {"tools": loaded.sources}))

    def _metric(self, gateway: Gateway) -> Metric:
        if self.metric == "judge":
            return Judge(gateway, **vars(self.judge))
        return make_metric(self.metric, self.timeout, gateway, self.sandbox)
