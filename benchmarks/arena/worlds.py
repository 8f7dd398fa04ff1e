"""Simulated prompt-optimisation problems whose true scores are known.

A world is a GEPA adapter. It stands in for both the task model and the reflection model, so it
measures search strategy alone: which parent, which evidence, how many rollouts, which winner.
It says nothing about how well a reflection prompt is worded. An optimiser may use the three adapter
methods and nothing else: not the world behind them, nor the form of its lines. It is not thread-safe.
"""

from __future__ import annotations

import random
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gepa.core.adapter import EvaluationBatch
from scipy.special import expit, ndtr

Candidate = dict[str, str]
Example = dict[str, str]

TRAIN, VAL, TEST, HIDDEN = 300, 300, 300, 2000
VISIBLE = TRAIN + VAL + TEST
PROPOSAL_PRICE = 6  # in rollouts; each record shown to the proposer adds one more


@dataclass(frozen=True)
class Rules:
    """What makes one world differ from another. Effects are in units of example difficulty."""

    topics: int = 30  # kinds of example, Zipf-distributed; a good line helps one topic
    components: int = 1  # a line helps only in the component that owns its topic
    gain: float = 2.0  # effect of the best possible line on its topic
    skill: float = 0.45  # chance that a new line is right
    memorise: float = 0.25  # chance that it only memorises the example shown; otherwise it misleads
    drift: float = 0.12  # spread of a rewrite's side effect on every example, harmful on average
    forget: float = 0.25  # chance that a rewrite drops an existing line
    bloat: float = 0.008  # harm per line
    chaos: float = 0.5  # spread of the luck that each (candidate, example) pair has
    base: float = -0.1  # ability of the seed
    stochastic: bool = False  # luck is drawn again at every rollout
    graded: bool = False  # scores lie in (0, 1) instead of {0, 1}
    stepping: bool = False  # a topic's first right line gives little; a second one completes it

    def world(self, seed: int) -> World:
        return World(self, seed)


PUBLIC = {
    "plain": Rules(),
    "noisy": Rules(stochastic=True, chaos=1.0, gain=2.5),
    "pipeline": Rules(components=3),
    "weak-reflector": Rules(skill=0.2, drift=0.2),
    "stepping-stones": Rules(stepping=True, topics=12, gain=2.5),
    "graded": Rules(graded=True, topics=60),
    "no-headroom": Rules(gain=0.0, drift=0.0, bloat=0.02, base=0.6),
}


@dataclass(frozen=True)
class _Effect:
    component: str
    topic: int = -1
    strength: float = 0.0
    memorised: int = -1
    everywhere: float = 0.0


class World:
    """One seeded problem. `spend` counts rollouts plus the price of proposals."""

    def __init__(self, rules: Rules, seed: int) -> None:
        self.rules, self.rollouts, self.spend = rules, 0, 0
        self._seed, self._random = seed, random.Random(seed)
        self._draws = draws = np.random.default_rng(seed)
        size = VISIBLE + HIDDEN
        frequency = 1 / np.arange(2, rules.topics + 2)
        self._topic = draws.choice(rules.topics, size, p=frequency / frequency.sum())
        self._difficulty = draws.normal(0, 1.2, size)
        self._names = [f"step{i + 1}" for i in range(rules.components)]
        self._effects: dict[str, _Effect] = {}
        self._margins: dict[str, np.ndarray] = {}
        self._failed: set[int] = set()
        examples = [{"id": str(i), "input": f"Request {self._words(8)}?"} for i in range(VISIBLE)]
        self.trainset, self.valset, self.testset = examples[:TRAIN], examples[TRAIN:-TEST], examples[-TEST:]
        self.seed_candidate = dict.fromkeys(self._names, "Answer the request.")

    def true_score(self, candidate: Candidate) -> float:
        """Expected score on examples that no optimiser sees. Free, and for the referee only."""
        margin = self._margin(candidate)[VISIBLE:]
        if self.rules.graded:
            nodes, weights = np.polynomial.hermite_e.hermegauss(7)
            return float((expit(2 * (margin[:, None] + self.rules.chaos * nodes)) @ weights).mean() / weights.sum())
        return float(ndtr(margin / self.rules.chaos).mean())

    def evaluate(
        self, batch: Sequence[Example], candidate: Candidate, capture_traces: bool = False
    ) -> EvaluationBatch[Any, Any]:
        self.rollouts += len(batch)
        self.spend += len(batch)
        ids = [int(example["id"]) for example in batch]
        if self.rules.stochastic:
            luck = self._draws.normal(size=len(ids))
        else:
            fixed = np.random.default_rng([self._seed, zlib.crc32(_key(candidate).encode())])
            luck = fixed.normal(size=VISIBLE)[ids]
        outcome = self._margin(candidate)[ids] + self.rules.chaos * luck
        scores = (expit(2 * outcome) if self.rules.graded else (outcome > 0).astype(float)).tolist()
        outputs = ["right" if score > 0.5 else "wrong" for score in scores]
        self._failed.update(i for i, output in zip(ids, outputs, strict=True) if output == "wrong")
        traces = list(zip(batch, outputs, strict=True)) if capture_traces else None
        return EvaluationBatch(outputs=outputs, scores=scores, trajectories=traces)

    def make_reflective_dataset(
        self, candidate: Candidate, eval_batch: EvaluationBatch[Any, Any], components_to_update: list[str]
    ) -> dict[str, list[dict[str, Any]]]:
        records = [
            {"Inputs": example, "Generated Outputs": output, "Feedback": f"The answer was {output}."}
            for example, output in eval_batch.trajectories or []
        ]
        return dict.fromkeys(components_to_update, records)

    def propose_new_texts(
        self,
        candidate: Candidate,
        reflective_dataset: Mapping[str, Sequence[Mapping[str, Any]]],
        components_to_update: list[str],
    ) -> Candidate:
        return {name: self._rewrite(name, candidate[name], reflective_dataset[name]) for name in components_to_update}

    def _rewrite(self, component: str, text: str, records: Sequence[Mapping[str, Any]]) -> str:
        """Add a line for each of up to three failures shown; a long list of records dilutes skill."""
        rules, chance = self.rules, self._random
        self.spend += PROPOSAL_PRICE + len(records)
        lines = text.splitlines()
        if len(lines) > 1 and chance.random() < rules.forget:
            del lines[chance.randrange(1, len(lines))]
        failures = [int(r["Inputs"]["id"]) for r in records if r.get("Generated Outputs") == "wrong"]
        if any(i >= TRAIN or i not in self._failed for i in failures):
            raise ValueError("The proposer may be shown only failures that really happened on train examples.")
        added = []
        skill = rules.skill / (1 + (len(records) / 20) ** 2)
        for example in chance.sample(failures, min(3, len(failures))):
            topic, roll = int(self._topic[example]), chance.random()
            if roll < skill:
                effect = _Effect(component, topic, chance.uniform(0.3, 1))
            elif roll < skill + rules.memorise:
                effect = _Effect(component, memorised=example)
            else:
                effect = _Effect(component, topic, -chance.uniform(0, 0.4))
            added.append(self._line(effect))
        added.append(self._line(_Effect(component, everywhere=chance.gauss(-rules.drift / 2, rules.drift))))
        chance.shuffle(added)
        return "\n".join(lines + added)

    def _line(self, effect: _Effect) -> str:
        line = f"- When {self._words(4)}, {self._words(5)}."
        self._effects[line] = effect
        return line

    def _words(self, count: int) -> str:
        pick = self._random.choice
        return " ".join("".join(pick("bdfgklmnprstv") + pick("aeiou") for _ in range(3)) for _ in range(count))

    def _margin(self, candidate: Candidate) -> np.ndarray:
        key = _key(candidate)
        if key not in self._margins:
            self._margins[key] = self._compute_margin(candidate)
        return self._margins[key]

    def _compute_margin(self, candidate: Candidate) -> np.ndarray:
        rules = self.rules
        best, right, misled = np.zeros((3, rules.topics))
        margin = rules.base - self._difficulty
        side_effects = 0.0
        for component, text in candidate.items():
            lines = text.splitlines()
            margin = margin - rules.bloat * max(len(lines), 1)
            for effect in (self._effects[line] for line in dict.fromkeys(lines) if line in self._effects):
                side_effects += effect.everywhere
                if effect.memorised >= 0:
                    margin[effect.memorised] += 4
                elif effect.topic >= 0 and self._names[effect.topic % rules.components] == component:
                    best[effect.topic] = max(best[effect.topic], effect.strength)
                    right[effect.topic] += effect.strength > 0
                    misled[effect.topic] += min(effect.strength, 0)
        if rules.stepping:
            best *= np.where(right > 1, 1, 0.1)
        return margin + min(side_effects, 0.3) + rules.gain * (best + misled / 2)[self._topic]


def _key(candidate: Candidate) -> str:
    return repr(sorted(candidate.items()))
