"""One Bayesian model of every score so far: placeholder for the first end-to-end run."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from scipy.special import expit, ndtr

from evoforge.search.population import Population, Variant
from evoforge.tasks.protocol import Rollout

Array = NDArray[np.float64]
_TAU = 3.0


def setup_features(variant: Variant) -> dict[str, float]:
    harness = variant.genome.harness
    features = {"seed": 3.0, f"setup {variant.setup}": 0.5}
    for gene, value in harness.to_json().items():
        if gene != "demo_count":
            features[f"{gene}={value}"] = 1.5 if gene in ("model", "strategy") else 0.5
    features |= {f"demos>={1 << i}": 0.6 for i in range(harness.demo_count.bit_length())}
    if harness.demo_count:
        features["demos" if harness.demo_selection == "fixed" else "retrieved"] = 2.0
    return features


class Estimates:
    def __init__(self, population: Population) -> None:
        self.population = population
        self.columns: dict[str, int] = {}
        self.spread: list[float] = []
        self._of: dict[Variant, list[int]] = {}
        self._rows: dict[Variant, int] = {}
        self.examples: dict[str, int] = {}
        self._obs: list[tuple[int, int, float, float]] = []
        self.weights = np.zeros(0)
        self.cov = np.zeros((0, 0))
        self._a = np.zeros(0)
        self._fitted = (0, 0)
        self.lowest, self.highest = 0.0, 1.0

    def column(self, name: str, spread: float = 0.25) -> int:
        if name not in self.columns:
            self.columns[name] = len(self.spread)
            self.spread.append(spread)
        return self.columns[name]

    def features(self, variant: Variant) -> list[int]:
        if variant not in self._of:
            found = [self.column(name, spread) for name, spread in setup_features(variant).items()]
            self._of[variant] = found + [self.column(id) for id in sorted(variant.edits)]
        return self._of[variant]

    def observe(self, variant: Variant, rollout: Rollout) -> None:
        self.features(variant)
        if rollout.example.id not in variant.unfair:
            row = self._rows.setdefault(variant, len(self._rows))
            example = self.examples.setdefault(rollout.example.id, len(self.examples))
            self._obs.append((row, example, rollout.score, rollout.example.weight))
            self.lowest, self.highest = min(self.lowest, rollout.score), max(self.highest, rollout.score)

    def fit(self) -> None:
        if self._fitted == (len(self._obs), len(self.spread)) or not self._obs:
            return
        self._fitted = (len(self._obs), len(self.spread))
        obs = np.array(self._obs)
        v, e = obs[:, 0].astype(int), obs[:, 1].astype(int)
        y = (obs[:, 2] - self.lowest) / (self.highest - self.lowest)
        size = len(self.spread)
        x = np.zeros((len(self._rows), size))
        for variant, row in self._rows.items():
            x[row, self._of[variant]] = 1
        ideas = self.population.ideas
        z = np.array([[0.1, 0.2 * ideas[n].fixes] if n in ideas else [0, 0] for n in self.columns])
        precision = np.linalg.inv(np.diag(np.square(self.spread)) + z @ z.T)
        w = np.pad(self.weights, (0, size - len(self.weights)))
        a = np.pad(self._a, (0, len(self.examples) - len(self._a)))
        for _ in range(3):
            p = expit((x @ w)[v] + a[e])
            h = p * (1 - p) + 0.02
            d = np.bincount(e, h) + _TAU**-2
            ga = np.bincount(e, y - p) - a / _TAU**2
            b = csr_matrix((h, (e, v))) @ x
            hessian = (x.T * np.bincount(v, h)) @ x - (b.T / d) @ b + precision
            self.cov = np.linalg.inv(hessian)
            step = self.cov @ (x.T @ np.bincount(v, y - p) - precision @ w - b.T @ (ga / d))
            w, a = w + step, a + (ga - b @ step) / d
        self.weights, self._a, self._counts = w, a, np.bincount(e)

    def _vector(self, variant: Variant) -> Array:
        found = self.features(variant)
        self.fit()
        x = np.zeros(len(self.weights))
        x[found] = 1
        return x

    def _curve(self, level: float) -> float:
        return self.lowest + (self.highest - self.lowest) * float(expit(self._a + level).mean())

    def score(self, variant: Variant) -> float:
        x = self._vector(variant)
        return self._curve(x @ self.weights)

    def error(self, variant: Variant) -> float:
        x = self._vector(variant)
        level, sd = x @ self.weights, math.sqrt(x @ self.cov @ x)
        return (self._curve(level + sd) - self._curve(level - sd)) / 2

    def chance(self, first: Variant, second: Variant, margin: float = 0.0) -> float:
        self.features(second)
        x = self._vector(first) - self._vector(second)
        return float(ndtr((x @ self.weights) / math.sqrt(x @ self.cov @ x + 1e-12)))

    def expected(self, example: str) -> float:
        return 0.0

    def effects(self) -> dict[str, float]:
        self.fit()
        return dict(zip(self.columns, self.weights.tolist(), strict=True))

    def draw(self, rng: np.random.Generator) -> tuple[dict[str, float], dict[str, float]]:
        self.fit()
        z = 0.7 * np.linalg.cholesky(self.cov) @ rng.normal(size=len(self.weights))
        return tuple(dict(zip(self.columns, (self.weights + s * z).tolist(), strict=True)) for s in (1, -1))

    def level(self, variant: Variant, effects: dict[str, float]) -> float:
        return sum(effects[name] for name in (*setup_features(variant), *sorted(variant.edits)))

    def worth(self, id: str, leader: Variant) -> tuple[float, float, float]:
        x, i = self._vector(leader), self.columns[id]
        x[i] = 0
        base, w, sd = x @ self.weights, self.weights[i], math.sqrt(self.cov[i, i])
        return tuple(self._curve(base + w + k * sd) - self._curve(base) for k in (0, -1.96, 1.96))

    def informative(self, leader: Variant) -> dict[str, float]:
        x = self._vector(leader)
        p = expit(self._a + x @ self.weights)
        info = (p * (1 - p)) ** 2 * np.where(self._counts < 24, 1, 1e-4)
        return dict(zip(self.examples, info.tolist(), strict=True))
