"""Running a genome after its run: from the task's description in the journal to something that answers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from evoforge.data import Example
from evoforge.errors import UsageError
from evoforge.genome import Genome
from evoforge.models import Gateway, Request
from evoforge.tasks.agent.rebuild import RebuiltAgent
from evoforge.tasks.answerer import Answer, Answerer
from evoforge.tasks.tools.workspace import Confirm


class Answers(Protocol):
    """Answers inputs with exactly the harness that was evaluated."""

    def request(self, genome: Genome, example: Example) -> Request:
        """The first request that would be sent for this input."""
        ...

    async def answer(self, genome: Genome, example: Example, gateway: Gateway, purpose: str = "task") -> Answer: ...


def answerer_for(
    described: Mapping[str, Any], train: Sequence[Example], tools: Any = None, confirm: Confirm | None = None
) -> Answers:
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
