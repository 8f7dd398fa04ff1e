"""Turning the dials: the genes that trials test together with the edits."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from evoforge.genome import Genome, Harness
from evoforge.genome.harness import DIALS
from evoforge.mutation import Scope
from evoforge.mutation.guards import objection
from evoforge.mutation.protocol import DEMO_GENES
from evoforge.search.population import Variant
from evoforge.search.posterior import Floats
from evoforge.search.state import CHEAPER, HAIR, State

_REACH = 2.0  # the most that a turn may be expected to multiply the price by


class _Turns(NamedTuple):
    """Every harness of one setup, the features that each has, and its expected price."""

    harnesses: list[Harness]
    names: list[str]
    design: Floats
    prices: Floats


class Dials:
    """A dial is turned only if the operator that would otherwise change it is in the search. Fixed demos never are."""

    def __init__(self, state: State, scope: Scope) -> None:
        self._state, self._scope, settings = state, scope, state.settings
        self._values = {
            gene: tuple(dict.fromkeys([getattr(scope.task.seed.harness, gene), *scope.genes[gene]]))
            for gene in DIALS
            if gene in scope.genes
            and settings.together
            and ("demos" if gene in DEMO_GENES else "harness") in settings.operators
        }
        self._turns: dict[object, _Turns] = {}

    def can_turn(self, base: Variant) -> bool:
        return len(self._turns_of(base).harnesses) > 1

    def best(self, base: Variant, effects: Mapping[str, float]) -> Harness:
        """The base's harness with the dials that are best if these are the effects. A dearer one must be worth it."""
        state, estimates, harness = self._state, self._state.estimates, base.genome.harness
        if not self.can_turn(base):
            return harness
        turns = self._turns_of(base)
        levels = turns.design @ [effects.get(name, estimates.appeal[name]) for name in turns.names]
        scores = estimates.scores_at(levels + sum(effects[id] for id in sorted(base.edits)))
        dearness = turns.prices / _price(harness)
        thrift = HAIR * estimates.span * np.log(dearness) / -math.log(CHEAPER)
        worth = scores - thrift - state.archive.penalty(state.behaviour(base)) * dearness
        return turns.harnesses[np.argmax(np.where(dearness <= _REACH, worth, -np.inf))]

    def _turns_of(self, base: Variant) -> _Turns:
        key = base.setup, *(getattr(base.genome.harness, gene) for gene in DIALS if gene not in self._values)
        if key not in self._turns:
            self._turns[key] = self._every_turn(base.genome)
        return self._turns[key]

    def _every_turn(self, genome: Genome) -> _Turns:
        values = {gene: each for gene, each in self._values.items() if not (genome.demos and gene in DEMO_GENES)}
        turns = (dict(zip(values, turn, strict=True)) for turn in itertools.product(*values.values()))
        turned = (self._scope.task.normalise(genome.with_genes(**turn)) for turn in turns)
        found = {
            each.harness: self._state.estimates.features(Variant(each, frozenset()))
            for each in turned
            if not objection(self._scope, genome, each, None)
        }
        names = list(dict.fromkeys(itertools.chain(*found.values())))
        design = np.array([[name in had for name in names] for had in found.values()], dtype=float)
        return _Turns(list(found), names, design, np.array(list(map(_price, found))))


def _price(harness: Harness) -> float:
    """A guess that only steers the trials. Cells and ties go by what is measured."""
    return (4 + harness.demo_count) * harness.votes * 1.1**harness.retries
