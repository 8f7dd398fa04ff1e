"""Every genome and edit that the search has made, and how they descend from the seed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from evoforge.genome import Edit, Genome, Harness, apply_edits, digest
from evoforge.genome.harness import DIALS
from evoforge.journal import Journal


@dataclass(eq=False)
class Idea:
    """An edit, with where it came from.

    Attributes:
        shown: The examples that its author saw.
        arms: The bandit arms that are credited if it pays off.
    """

    edit: Edit
    shown: frozenset[str] = frozenset()
    arms: tuple[str, ...] = ()

    @cached_property
    def shape(self) -> tuple[int, bool]:
        """By how many pieces it lengthens its text, and whether it replaces something."""
        return len(self.edit.added) - len(self.edit.removed), bool(self.edit.added and self.edit.removed)


@dataclass(eq=False)
class Variant:
    """A genome as the seed's texts plus edits. It is a candidate, or a trial that exists only to test edits.

    Attributes:
        rate: Its mutation rate.
    """

    genome: Genome
    edits: frozenset[str]
    rate: float = 0.25

    @property
    def id(self) -> str:
        return self.genome.id

    @cached_property
    def setup(self) -> str:
        """What it shares with the variants that differ from it only in text and in dials."""
        stored = self.genome.to_json()
        genes = {gene: value for gene, value in stored["harness"].items() if gene not in DIALS}
        return digest({**stored, "texts": None, "harness": genes})


@dataclass(frozen=True)
class Origin:
    """How a candidate came about."""

    operator: str
    parents: Sequence[str] = ()
    reflector: str | None = None
    reasoning: str = ""
    shown: Sequence[str] = ()


@dataclass
class Population:
    """The variants and ideas of a run, by id and in the order in which they were made.

    Attributes:
        trials: The ids of all trial genomes. Only recent ones are still among the `variants`.
    """

    journal: Journal
    exact: bool
    ideas: dict[str, Idea] = field(default_factory=dict)
    variants: dict[str, Variant] = field(default_factory=dict)
    candidates: dict[str, Variant] = field(default_factory=dict)
    trials: set[str] = field(default_factory=set)
    _ages: dict[str, int] = field(default_factory=dict)
    _written_for: dict[str, list[str]] = field(default_factory=dict)  # by example, the edits whose authors saw it
    _rejected: int = 0

    def add_idea(self, idea: Idea, author: str) -> None:
        edit = idea.edit
        if edit.id not in self.ideas:
            self.ideas[edit.id], self._ages[edit.id] = idea, len(self.ideas)
            for example in () if self.exact else idea.shown:
                self._written_for.setdefault(example, []).append(edit.id)
            content = {"target": edit.target, "removed": edit.removed, "added": edit.added, "after": edit.after}
            self.journal.write(
                "edit", id=edit.id, candidate=author, **content, shown=sorted(idea.shown), arms=idea.arms
            )

    def variant(self, genome: Genome, edits: Iterable[str]) -> Variant:
        """The known variant with this genome, or a new one that is not yet recorded."""
        return self.variants.get(genome.id) or Variant(genome, frozenset(edits))

    def is_fair(self, variant: Variant, example: str) -> bool:
        """False for an example that says nothing of the true score: a demo, or one that an edit's author saw."""
        return example not in variant.genome.demos and variant.edits.isdisjoint(self._written_for.get(example, ()))

    def toggled(self, base: Variant, toggles: Iterable[str]) -> Variant:
        """The base with each of these edits taken out if it has it, and put in if not, as far as they fit."""
        toggles = sorted(toggles, key=self._ages.__getitem__)
        changes = {self.ideas[id].edit.inverse: id for id in reversed(toggles) if id in base.edits}
        changes |= {self.ideas[id].edit: id for id in toggles if id not in base.edits}
        if not changes:
            return base
        genome, applied = apply_edits(base.genome, changes)
        return self.variant(genome, base.edits ^ {changes[edit] for edit in applied})

    def turned(self, variant: Variant, harness: Harness) -> Variant:
        """The variant with this harness."""
        if harness == variant.genome.harness:
            return variant
        return self.variant(replace(variant.genome, harness=harness), variant.edits)

    def add_trial(self, variant: Variant, base: Variant) -> None:
        self.variants.setdefault(variant.id, variant)
        if variant.id not in self.candidates and variant.id not in self.trials:
            self.trials.add(variant.id)
            changed, harness = sorted(variant.edits ^ base.edits), variant.genome.harness
            turned = {} if harness == base.genome.harness else {"harness": harness.to_json()}
            self.journal.write("trial", id=variant.id, base=base.id, toggled=changed, **turned)

    def add_candidate(self, variant: Variant, origin: Origin) -> None:
        self.variants[variant.id] = self.candidates[variant.id] = variant
        self._record(variant.id, variant.genome, origin, edits=sorted(variant.edits), rate=round(variant.rate, 3))

    def reject(self, genome: Genome | None, origin: Origin, stage: str, reason: str) -> None:
        """Record a child that is never run. It may have no genome, or another's, so it gets an id of its own."""
        self._rejected += 1
        id = digest(["rejected", self._rejected])
        self._record(id, genome, origin)
        self.reached(id, stage, reason)

    def reached(self, id: str, stage: str, reason: str, **measured: int) -> None:
        self.journal.write("stage", id=id, stage=stage, reason=reason, **measured)

    def _record(self, id: str, genome: Genome | None, origin: Origin, **more: object) -> None:
        self.journal.write("candidate", id=id, genome=genome and genome.to_json(), **vars(origin), **more)
