"""Tracing a failure to the tool descriptions that may have caused it."""

from __future__ import annotations

from evoforge.data import as_text
from evoforge.tasks.agent.task import AgentTask
from evoforge.tasks.agent.toolbox import nearest
from evoforge.tasks.metrics.calls import ToolCalls, compare
from evoforge.tasks.metrics.parsing import mentions
from evoforge.tasks.protocol import Rollout
from evoforge.tasks.tools.tool import safe_name


def blamed(task: AgentTask, rollout: Rollout) -> list[str]:
    """The texts that its errors and wrong calls name; or else those of the tools that it used, or might have."""
    tools, calls = task.answerer.toolbox.evolving, (rollout.trace or {}).get("calls", [])
    names = []
    for call in calls:
        if "error" in call and call["tool"] in tools:
            own, *parameters = tools[call["tool"]].texts
            names += [name for name in parameters if mentions(call["error"], name.partition(".")[2])] or [own]
    if isinstance(task.metric, ToolCalls):
        for fault in compare(as_text(rollout.output), rollout.example)[1]:
            for own in (f"tool:{safe_name(tool)}" for tool in fault.tools):
                names.append(name if (name := f"{own}.{fault.parameter}") in task.seed.texts else own)
    unused = [] if calls or names else nearest(list(tools.values()), rollout.example, 2)
    names = names or [f"tool:{name}" for name in (*(call["tool"] for call in calls), *(t.name for t in unused))]
    return [name for name in dict.fromkeys(names) if name in task.seed.texts]
