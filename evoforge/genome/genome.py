"""A genome and its identity."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from evoforge.genome.harness import Harness


def digest(content: object) -> str:
    """A short hash of JSON content that is the same in every process and release."""
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Genome:
    """One agent. It is immutable, and its id is a hash of its content.

    Attributes:
        texts: Named prompts, files or descriptions. A tool has `tool:NAME`, and its parameters `tool:NAME.PARAMETER`.
        demos: The ids of the train examples that are shown with every input.
        harness: How the model is called.
        tools_off: The names of the tools that the model is not offered.
    """

    texts: Mapping[str, str]
    demos: tuple[str, ...] = ()
    harness: Harness = field(default_factory=Harness)
    tools_off: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # Genomes that behave alike must share an id, or the same rollout would be paid for twice.
        object.__setattr__(self, "tools_off", tuple(sorted(set(self.tools_off))))
        retrieves = self.harness.demo_selection != "fixed" and self.harness.demo_count > 0
        if retrieves:
            object.__setattr__(self, "demos", ())
        elif (self.harness.demo_selection, self.harness.demo_count) != ("fixed", len(self.demos)):
            harness = replace(self.harness, demo_selection="fixed", demo_count=len(self.demos))
            object.__setattr__(self, "harness", harness)

    @cached_property
    def id(self) -> str:
        return digest(self.to_json())

    def with_texts(self, texts: Mapping[str, str]) -> Genome:
        return replace(self, texts={**self.texts, **texts})

    def with_genes(self, **genes: Any) -> Genome:
        return replace(self, harness=replace(self.harness, **genes))

    def with_demos(self, demos: tuple[str, ...]) -> Genome:
        return replace(self, demos=demos, harness=replace(self.harness, demo_selection="fixed"))

    def to_json(self) -> dict[str, Any]:
        off = {"tools_off": list(self.tools_off)} if self.tools_off else {}
        return {"texts": dict(self.texts), "demos": list(self.demos), "harness": self.harness.to_json(), **off}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Genome:
        return cls(
            stored["texts"], tuple(stored["demos"]), Harness(**stored["harness"]), tuple(stored.get("tools_off", ()))
        )
