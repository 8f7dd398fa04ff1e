"""Running a genome after its run: from the task's description in the journal to something that answers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from evoforge.data import Example
from evoforge.errors import UsageError
from evoforge.tasks.agent.rebuild import RebuiltAgent
from evoforge.tasks.answerer import Answerer
from evoforge.tasks.tools.workspace import Confirm


def answerer_for(
    described: Mapping[str, Any], train: Sequence[Example], tools: Any = None, confirm: Confirm | None = None
) -> Answerer:
    """`tools` are an agent's tools that came as Python objects, and any to add. `confirm` is for permission level 2."""
    if described["kind"] == "agent":
        return RebuiltAgent(described, train, tools, confirm)
    if tools:
        raise UsageError("This run was not an agent's, so its elites take no tools.")
    if described["kind"] == "prompt":
        return Answerer.rebuild(described, train)
    raise UsageError(
        "Your own code ran this task, so evoforge cannot run its elites. Pass an elite's texts to that code."
    )
