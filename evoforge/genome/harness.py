"""The settings around a prompt that decide how a model is called."""

from __future__ import annotations

from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from evoforge.errors import UsageError

STRATEGIES = ("direct", "reason", "decompose")
DEMO_SELECTIONS = ("fixed", "nearest", "diverse", "likely")
TOOL_CHOICES = ("auto", "required")


@dataclass(frozen=True)
class Harness:
    """Each field is a gene. A task names the genes that can act on it; the others never change.

    Attributes:
        model: The name of the task model, or None where the task calls its own.
        strategy: `direct` asks for the answer alone; `reason` asks for reasoning first; `decompose` plans subtasks
            and works through them before it answers.
        max_tokens: The limit on each reply.
        demo_selection: `fixed` shows the genome's own demos. `nearest` retrieves the train examples most
            like each input, and `diverse` retrieves ones that are like the input but unlike each other.
            `likely` retrieves near ones that have the labels which the input's words point to.
        demo_count: How many demos are retrieved. With `fixed` it is the number of the genome's demos.
        votes: Replies are sampled until one answer has been given this many times.
        retries: How many times an invalid reply is sent back for correction.
        plan_votes: Plans are sampled until one has been given this many times.
        planner: The model that writes plans. None is `model`.
        tool_choice: With `required`, an agent must begin with a tool call.
        tool_count: How many tools are routed to a request: those whose descriptions are most like it. 0 is all.
        max_steps: The most turns that an agent's model gets.
        context_budget: The tokens of earlier calls and results that an agent is shown. 0 is all of them.
        compaction: The share of the context budget from which earlier turns become a summary. With 0 they are dropped.
    """

    model: str | None = None
    strategy: str = "direct"
    temperature: float = 0.0
    top_p: float = 1.0
    max_tokens: int = 1024
    demo_selection: str = "fixed"
    demo_count: int = 0
    votes: int = 1
    retries: int = 0
    plan_votes: int = 1
    planner: str | None = None
    tool_choice: str = "auto"
    tool_count: int = 0
    max_steps: int = 8
    context_budget: int = 0
    compaction: float = 0.0

    def __post_init__(self) -> None:
        for gene, (kind, name) in _NUMBERS.items():
            if not isinstance(getattr(self, gene), kind):
                raise UsageError(f"harness.{gene} must be {name}, not {getattr(self, gene)!r}.")
        for gene, valid, wanted in (
            ("strategy", self.strategy in STRATEGIES, " or ".join(STRATEGIES)),
            ("temperature", 0 <= self.temperature <= 2, "from 0 to 2"),
            ("top_p", 0 < self.top_p <= 1, "above 0 and at most 1"),
            ("max_tokens", self.max_tokens >= 1, "at least 1"),
            ("demo_selection", self.demo_selection in DEMO_SELECTIONS, " or ".join(DEMO_SELECTIONS)),
            ("demo_count", self.demo_count >= 0, "at least 0"),
            ("votes", self.votes >= 1, "at least 1"),
            ("retries", self.retries >= 0, "at least 0"),
            ("plan_votes", self.plan_votes >= 1, "at least 1"),
            ("tool_choice", self.tool_choice in TOOL_CHOICES, " or ".join(TOOL_CHOICES)),
            ("tool_count", self.tool_count >= 0, "at least 0"),
            ("max_steps", self.max_steps >= 1, "at least 1"),
            ("context_budget", self.context_budget == 0 or self.context_budget >= 64, "0 or at least 64"),
            ("compaction", 0 <= self.compaction <= 1, "from 0 to 1"),
        ):
            if not valid:
                raise UsageError(f"harness.{gene} must be {wanted}, not {getattr(self, gene)!r}.")

    def to_json(self) -> dict[str, Any]:
        """The genes that differ from their defaults, so that a new gene changes no stored genome's id."""
        return {f.name: value for f in _FIELDS if (value := getattr(self, f.name)) != f.default}


_FIELDS = fields(Harness)
_KINDS = {"int": (Integral, "a whole number"), "float": (Real, "a number")}
_NUMBERS = {f.name: _KINDS[str(f.type)] for f in _FIELDS if f.type in _KINDS}
GENES = tuple(f.name for f in _FIELDS)
DIALS = ("temperature", "votes", "retries", "demo_count", "demo_selection")  # the genes that trials turn
AGENT_GENES = ("tool_choice", "tool_count", "max_steps", "context_budget", "compaction")
