"""What an operator is given, and what it gives back."""

from __future__ import annotations

import fnmatch
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, Protocol

from evoforge.data.example import Example
from evoforge.errors import UsageError
from evoforge.genome import GENES, Edit, Genome
from evoforge.models import Gateway, Usage
from evoforge.tasks.protocol import Rollout, Task

DEMO_GENES = ("demo_count", "demo_selection")


@dataclass(frozen=True)
class Scope:
    """What may change in this run, and what is there to change it with. It holds train examples only.

    Attributes:
        texts: The names of the texts that are not pinned.
        genes: The allowed values of the genes that can act and are not pinned.
        pinned: The genes that must keep the seed's value.
        demos: Whether the demos may change.
    """

    task: Task
    gateway: Gateway
    train: Sequence[Example]
    texts: Sequence[str]
    genes: Mapping[str, Sequence[Any]]
    pinned: Sequence[str]
    demos: bool

    @classmethod
    def pinning(cls, task: Task, gateway: Gateway, train: Sequence[Example], pins: Sequence[str]) -> Scope:
        """A pin is a text, a gene, a pattern such as `tool:search*`, or one of `harness`, `demos`, `texts`, `tools`."""
        names = list(task.seed.texts)
        groups = {"harness": GENES, "demos": DEMO_GENES, "texts": names, "tools": fnmatch.filter(names, "tool:*")}
        pinned: set[str] = set()
        for pin in pins:
            found = [pin] if pin in names else groups.get(pin) or fnmatch.filter([*names, *GENES], pin)
            if not found:
                known = ", ".join([*names, *(group for group in groups if groups[group]), *GENES])
                raise UsageError(f"search.pin names {pin!r}, which is no text or gene. Choose from {known}.")
            pinned.update(found)
        texts = [name for name in names if name not in pinned]
        genes = {gene: values for gene, values in task.genes.items() if gene not in pinned}
        demos = "demo_count" in task.genes and {"harness", "demos"}.isdisjoint(pins)
        return cls(task, gateway, train, texts, genes, [gene for gene in GENES if gene in pinned], demos)


@dataclass(frozen=True)
class Brief:
    """Everything that one mutation works from.

    Attributes:
        failures: Recorded train failures of the parent or its close relatives, of different causes.
        tried: Recent edits that did not help.
        mate: Another elite, if there is one.
        rate: The chance of changing one more gene. Children inherit it with noise, so it adapts.
        reflector: The model to write with, for an operator that needs one.
        loose: The pieces of the parent's texts that the search is already testing one by one.
    """

    parent: Genome
    failures: Sequence[Rollout]
    tried: Sequence[Edit]
    mate: Genome | None
    rate: float
    rng: Random
    reflector: str | None = None
    loose: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Proposal:
    """A child, or the `problem` that left the operator without one.

    Attributes:
        shown: The failures that the child was written for. They are its smoke test, and never count in its estimate.
        divisible: Whether the changed lines can be tested one without another.
        usage: What writing it took.
    """

    genome: Genome | None
    reasoning: str = ""
    shown: Sequence[Rollout] = ()
    divisible: bool = True
    usage: Usage = Usage()  # noqa: RUF009 (it is frozen)
    problem: str = ""
    mate: Genome | None = None


class Operator(Protocol):
    """One way to make a child. Subclass it to inherit the defaults::

        class Shout(Operator):
            name = "shout"

            async def mutate(self, brief):
                texts = {name: text.upper() for name, text in brief.parent.texts.items()}
                return Proposal(brief.parent.with_texts(texts), "Capitals may get more attention.")

    Attributes:
        name: Its bandit arm, and its name in the lineage.
        needs_model: Whether the bandit should also pick a reflection model for it.
        reads_failures: Whether it uses up the failures in its brief, so that the next brief should hold others.
        promise: How much it is expected to pay before the run has evidence, where 1 is ordinary.
    """

    name: str
    needs_model: bool = False
    reads_failures: bool = False
    promise: float = 1.0

    def applies(self, brief: Brief) -> bool:
        """Whether it has anything to work on."""
        return True

    async def mutate(self, brief: Brief) -> Proposal: ...
