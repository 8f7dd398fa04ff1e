"""What an operator is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, Protocol

from evoforge.data.example import Example
from evoforge.genome import Edit, Genome
from evoforge.models import Gateway, Usage
from evoforge.tasks.protocol import Rollout, Task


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


@dataclass(frozen=True)
class Brief:
    """Everything that one mutation works from.

    Attributes:
        failures: Recorded train failures of the parent or its close relatives, of different causes.
        tried: Recent edits that did not help.
        mate: Another elite, if there is one.
        rate: The chance of changing one more gene. Children inherit it with noise, so it adapts.
        reflector: The model to write with, for an operator that needs one.
    """

    parent: Genome
    failures: Sequence[Rollout]
    tried: Sequence[Edit]
    mate: Genome | None
    rate: float
    rng: Random
    reflector: str | None = None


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
