"""More simulated worlds, to check that a gain on the public ones is not fitted to them.

    python other_worlds.py                 takes the same options as referee.py

Some only change the rules. The others break an assumption that the public worlds grant: that a line keeps
its wording, that lines add up, or that a good line fixes the failure it was written for.

The stored GEPA curves are rougher than the public ones: "tuned" is the best of the six SETTINGS below, not of
16, and each curve records its number of seeds, 8 or 16. With few seeds, picking the best setting favours GEPA.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import referee
from worlds import Candidate, Rules, World

SETTINGS = [referee.DEFAULT, (3, 25, 1), (3, 50, 1), (8, 25, 1), (8, 50, 1), (8, 100, 1)]


@dataclass(frozen=True)
class OtherRules(Rules):
    """Rules for proposers and lines that behave differently."""

    reword: float = 0.0  # chance that a rewrite puts an existing line in other words, with the same effect
    one_line: bool = False  # a rewrite adds one line, which carries the side effect too
    paragraph: bool = False  # the text is sentences on one line
    astray: float = 0.0  # chance that a line acts on a random example's topic, not on that of its failure
    clash: float = 0.0  # spread of the joint effect that one pair of lines in ten has on every example
    examples: int = 300  # size of the train set, and of the val set

    def world(self, seed: int) -> World:
        return OtherWorld(self, seed)


class OtherWorld(World):
    """A world that follows `OtherRules`."""

    rules: OtherRules

    def __init__(self, rules: OtherRules, seed: int) -> None:
        super().__init__(rules, seed)
        self.trainset, self.valset = self.trainset[: rules.examples], self.valset[: rules.examples]
        self._idea: dict[str, int] = {}  # rewordings of a line share a number
        pairs = np.random.default_rng([seed, 1])
        self._joint = np.triu(pairs.normal(-0.25, 1, (256, 256)) * (pairs.random((256, 256)) < 0.1), 1) * rules.clash

    def _rewrite(self, component: str, text: str, records: Sequence[Mapping[str, Any]]) -> str:
        rules, chance, old = self.rules, self._random, _as_lines(text)
        lines = super()._rewrite(component, old, records).splitlines()
        known = set(old.splitlines())
        kept, added = [line for line in lines if line in known], [line for line in lines if line not in known]
        for line in added:
            self._idea[line] = chance.randrange(len(self._joint))
            if self._effects[line].topic >= 0 and chance.random() < rules.astray:
                self._effects[line] = replace(self._effects[line], topic=int(chance.choice(self._topic)))
        if rules.one_line:
            side_effect = sum(self._effects[line].everywhere for line in added)
            added = [next((line for line in added if not self._effects[line].everywhere), added[0])]
            self._effects[added[0]] = replace(self._effects[added[0]], everywhere=side_effect)
        kept[1:] = [self._reworded(line) if chance.random() < rules.reword else line for line in kept[1:]]
        return (" " if rules.paragraph else "\n").join(kept + added)

    def _reworded(self, line: str) -> str:
        if line not in self._effects:
            return line
        new = self._line(self._effects[line])
        self._idea[new] = self._idea[line]
        return new

    def _compute_margin(self, candidate: Candidate) -> np.ndarray:
        candidate = {name: _as_lines(text) for name, text in candidate.items()}
        ideas = sorted({self._idea[x] for text in candidate.values() for x in text.splitlines() if x in self._idea})
        return super()._compute_margin(candidate) + min(self._joint[np.ix_(ideas, ideas)].sum(), 0.3)


def _as_lines(text: str) -> str:
    return text.replace(". ", ".\n")


OTHER = {
    "few-topics": OtherRules(topics=5, base=-1.0, memorise=0.45, chaos=0.2),
    "bloated": OtherRules(bloat=0.03, forget=0.6, gain=2.5, base=0.5),
    "many-topics": OtherRules(topics=200, drift=0.25, graded=True, stochastic=True, chaos=1.0),
    "small-data": OtherRules(examples=40, components=2),
    "rewording": OtherRules(reword=0.25),
    "full-rewrite": OtherRules(reword=1.0),
    "one-line": OtherRules(one_line=True, paragraph=True),
    "astray": OtherRules(astray=0.8),
    "clashing": OtherRules(clash=0.1),
    "flat": OtherRules(gain=0.0, drift=0.0, bloat=0.005, base=0.0, stochastic=True, chaos=1.0),
    # The search was never tuned on the last two.
    "long-pipeline": OtherRules(components=5, topics=15, skill=0.6, gain=3.0, base=-0.6, stochastic=True),
    "messy": OtherRules(reword=0.1, paragraph=True, astray=0.3, clash=0.05, skill=0.35, chaos=0.8, examples=120),
}

if __name__ == "__main__":
    referee.main(OTHER, Path(__file__).with_name("other_gepa_curves.json"), SETTINGS)
