"""The settings around a prompt that decide how a model is called."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

from evoforge.errors import UsageError

STRATEGIES = ("direct", "reason")
DEMO_SELECTIONS = ("fixed", "nearest", "diverse")


@dataclass(frozen=True)
class Harness:
    """Each field is a gene. A task names the genes that can act on it; the others never change.

    Attributes:
        model: The name of the task model, or None where the task calls its own.
        strategy: `direct` asks for the answer alone; `reason` asks for reasoning first.
        max_tokens: The limit on each reply.
        demo_selection: `fixed` shows the genome's own demos. `nearest` retrieves the train examples most
            like each input, and `diverse` retrieves ones that are like the input but unlike each other.
        demo_count: How many demos are retrieved. With `fixed` it is the number of the genome's demos.
        votes: Replies are sampled until one answer has been given this many times.
        retries: How many times an invalid reply is sent back for correction.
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

    def __post_init__(self) -> None:
        for gene, valid, wanted in (
            ("strategy", self.strategy in STRATEGIES, " or ".join(STRATEGIES)),
            ("temperature", 0 <= self.temperature <= 2, "from 0 to 2"),
            ("top_p", 0 < self.top_p <= 1, "above 0 and at most 1"),
            ("max_tokens", self.max_tokens >= 1, "at least 1"),
            ("demo_selection", self.demo_selection in DEMO_SELECTIONS, " or ".join(DEMO_SELECTIONS)),
            ("demo_count", self.demo_count >= 0, "at least 0"),
            ("votes", self.votes >= 1, "at least 1"),
            ("retries", self.retries >= 0, "at least 0"),
        ):
            if not valid:
                raise UsageError(f"harness.{gene} must be {wanted}, not {getattr(self, gene)!r}.")

    def to_json(self) -> dict[str, Any]:
        """The genes that differ from their defaults, so that a new gene changes no stored genome's id."""
        return {f.name: value for f in _FIELDS if (value := getattr(self, f.name)) != f.default}


_FIELDS = fields(Harness)
GENES = tuple(f.name for f in _FIELDS)
