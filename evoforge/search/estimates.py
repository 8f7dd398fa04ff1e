"""One model of every score so far, which gives an estimate for any genome and a worth for any edit."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import ndtr, softmax

from evoforge.search.population import Population, Variant
from evoforge.search.posterior import Floats, Observations, Posterior, Sites, one_thread
from evoforge.search.priors import Priors, features
from evoforge.search.scale import Scale
from evoforge.search.verdict import Interval
from evoforge.tasks.protocol import Rollout

_SCALES = (0.06, 0.4, 0.75, 1.5, 4.0)  # how much edits may matter, against what the search assumes
_BOLDNESS = 0.8  # of a drawn belief, against the posterior's own spread
_SPECIALIST = 0.02  # the appeal of each unit of log Bayes factor that an edit is a specialist, up to three
_WINDOW = 6000  # rollouts; then the older half is absorbed into the priors, so that a fit's cost stays level
_MOST_SWEEPS, _SETTLED = 8, 0.15  # sweeps go on while some genome's level moves by more than this
_REUSE = 20  # rollouts after which an example has told what it can


class Estimates:
    """Answers are those of the last `fit`. A feature that it has not seen has its prior.

    Attributes:
        lowest, highest: The range of the scores, widened to hold 0 and 1.
        effects: The posterior mean of each feature's effect.
        appeal: The same if edits are assumed to matter, plus a bonus for one that decides some examples outright.
            It steers the trials, and is no estimate.
    """

    def __init__(self, population: Population) -> None:
        self.lowest, self.highest = 0.0, 1.0
        self.effects: dict[str, float] = {}
        self.appeal: dict[str, float] = {}
        self._population, self._ideas = population, population.ideas
        self._priors = Priors(population.ideas)
        self._features = WeakKeyDictionary[Variant, tuple[str, ...]]()  # most drawn genomes are never run
        self._rows: list[tuple[Variant, str, float, float]] = []
        self._counts = Counter[str]()  # of rollouts, by setup
        self._sites = Sites(np.zeros(0), np.zeros(0), 0.25)
        self._scale = Scale(np.array([0.0, 1.0]))
        self._posterior: Posterior | None = None
        self._beliefs: list[tuple[float, Floats, Floats]] = []  # for each scale: its weight, a mean and a covariance
        self._covariance = np.zeros((0, 0))
        self._columns: dict[str, int] = {}
        self._examples: dict[str, int] = {}

    @property
    def span(self) -> float:
        """How far apart the scores seen lie."""
        return self._scale.span

    def features(self, variant: Variant) -> tuple[str, ...]:
        """Asking makes them known, so that beliefs are drawn about them too."""
        if variant not in self._features:
            found = features(variant)
            self._features[variant] = tuple(found)
            for name in [name for name in found if name not in self.effects]:
                self._priors.of[name], self.effects[name], self.appeal[name] = (0.0, found[name] ** 2), 0.0, 0.0
        return self._features[variant]

    def observe(self, variant: Variant, rollout: Rollout) -> None:
        self.lowest, self.highest = min(self.lowest, rollout.score), max(self.highest, rollout.score)
        if self._population.is_fair(variant, rollout.example.id):
            self._counts[variant.setup] += 1
            self._rows.append((variant, rollout.example.id, rollout.score, rollout.example.weight))

    def fit(self) -> None:
        if len(self._rows) == len(self._sites.mean):
            return
        with one_thread():
            while len(self._rows) > _WINDOW:
                posterior = self._fit(_WINDOW // 2)
                self._priors.absorb(list(self._columns), posterior)
                del self._rows[: _WINDOW // 2]
                self._sites = Sites(np.zeros(0), np.zeros(0), self._sites.noise)
            self._fit(len(self._rows))

    def level(self, variant: Variant) -> float:
        return sum(map(self.effects.__getitem__, self.features(variant)))

    def score(self, variant: Variant) -> float:
        return self._scale.mean_score(self.level(variant))

    def error(self, variant: Variant) -> float:
        """The standard error. It has a floor, since the model is too sure of a setup that has never yet failed."""
        least = self.span / (2 * self._counts[variant.setup] + 2)
        return max(least, self._secant(self.level(variant), self._spread(self.features(variant))))

    def gap(self, first: Variant, second: Variant) -> tuple[float, float]:
        """The first's lead in score, and its standard error."""
        ours, theirs = self.level(first), self.level(second)
        spread, lead = self._spread(self.features(first), self.features(second)), self.score(first) - self.score(second)
        if abs(ours - theirs) > spread:
            return lead, lead / (ours - theirs) * spread
        return lead, self._secant((ours + theirs) / 2, spread)

    def chance(self, first: Variant, second: Variant, margin: float = 0.0) -> float:
        """The probability that the first's score is above the second's by more than the margin."""
        lead, error = self.gap(first, second)
        return float(ndtr((lead - margin) / (error + 1e-12)))

    def confidence(self, first: Variant, second: Variant, margin: float = 0.0) -> float:
        """As `chance`, but exact where the rollouts leave it open whether edits do anything at all."""
        lead, _ = self.gap(first, second)
        if self._posterior is None or lead <= 0:
            return self.chance(first, second, margin)
        x, shift, doubt = self._contrast(self.features(first), self.features(second))
        shift -= margin * (self.level(first) - self.level(second)) / lead
        chances = [ndtr((x @ mean + shift) / math.sqrt(x @ spread @ x + doubt)) for _, mean, spread in self._beliefs]
        return float(np.dot([share for share, *_ in self._beliefs], chances))

    def worth(self, edit: str, leader: Variant) -> Interval:
        """What the edit adds to the leader's score, or would."""
        effect, spread, at = self.effects[edit], self._spread([edit]), self._scale.mean_score
        without = self.level(leader) - effect * (edit in leader.edits)
        return Interval(*(at(without + effect + z * spread) - at(without) for z in (0, -1.96, 1.96)))

    def draw(self, rng: np.random.Generator, boldness: float) -> list[dict[str, float]]:
        """Two beliefs about every effect, from the posterior and opposite about its mean."""
        unseen = [name for name in self.effects if name not in self._columns]
        steps = rng.normal(0, [self._priors.of[name][1] ** 0.5 for name in unseen])
        if self._posterior is not None:
            steps = np.append(steps, self._posterior.draw(rng))
        names = [*unseen, *self._columns]
        mean = np.array([self.appeal[name] for name in names])
        return [
            dict(zip(names, (mean + side * _BOLDNESS * boldness * steps).tolist(), strict=True)) for side in (1, -1)
        ]

    def ease(self, example: str) -> float:
        """How easy the example is for any genome, as a standard normal."""
        known = self._posterior is not None and example in self._examples
        return float(self._posterior.ease[self._examples[example]]) if self._posterior and known else 0.0

    def informative(self, leader: Variant) -> dict[str, float]:
        """For each example that has been run, how well it would tell the leader's neighbours apart."""
        if (posterior := self._posterior) is None:
            return {}
        variance = posterior.ease_variance + self._sites.noise
        told = self._scale.possible_scores(posterior.ease + self.level(leader), variance).var(1) / variance
        uses = np.bincount(posterior.seen.example)
        weights = (told / (told.max() or 1) + 1e-6) ** 2 * np.where(uses < _REUSE, 1, 1e-4 * _REUSE / uses)
        return dict(zip(self._examples, (weights * posterior.seen.weight).tolist(), strict=True))

    def _fit(self, count: int) -> Posterior:
        seen, old = self._observations(count), self._sites
        names, new = list(self._columns), np.zeros(max(0, count - len(old.mean)))
        self._sites = Sites(np.append(old.mean[:count], new), np.append(old.precision[:count], new), old.noise)
        posterior = Posterior(seen, self._sites, *self._priors.over(names))
        for _ in range(_MOST_SWEEPS):
            self._sites, before = posterior.swept(), posterior.mean
            self._priors.adapt(names, posterior)
            posterior = Posterior(seen, self._sites, *self._priors.over(names))
            if np.abs(seen.design @ (posterior.mean - before)).max() < _SETTLED:
                break
        self._posterior = posterior
        self._weigh_scales(posterior, names)
        bonus = _SPECIALIST * 3 * np.tanh(posterior.specialists() / 3) * [name in self._ideas for name in names]
        self.appeal.update(zip(names, (posterior.mean + bonus).tolist(), strict=True))
        return posterior

    def _weigh_scales(self, posterior: Posterior, names: list[str]) -> None:
        """Average over how much edits matter on this task. Without this the leader's estimate flatters by points."""
        scales = _SCALES if self._ideas else _SCALES[:1]
        means, spreads, evidence = zip(
            *(posterior.under(*self._priors.over(names, scale)) for scale in scales), strict=True
        )
        self._beliefs = list(zip(softmax(evidence), means, spreads, strict=True))
        mean = softmax(evidence) @ means
        self._covariance = np.sum([p * (spread + np.outer(m - mean, m - mean)) for p, m, spread in self._beliefs], 0)
        self.effects.update(zip(names, mean.tolist(), strict=True))

    def _observations(self, count: int) -> Observations:
        variants, examples, found, weights = zip(*self._rows[:count], strict=True)
        genomes = {variant: i for i, variant in enumerate(dict.fromkeys(variants))}
        self._examples = {example: i for i, example in enumerate(dict.fromkeys(examples))}
        named = [name for variant in genomes for name in self.features(variant)]
        self._columns = {name: i for i, name in enumerate(dict.fromkeys(named))}
        design = np.zeros((len(genomes), len(self._columns)))
        owners = np.repeat(np.arange(len(genomes)), [len(self._features[variant]) for variant in genomes])
        design[owners, list(map(self._columns.__getitem__, named))] = 1
        genome = np.fromiter(map(genomes.__getitem__, variants), np.intp)
        example = np.fromiter(map(self._examples.__getitem__, examples), np.intp)
        weight, scores = np.bincount(example, weights) / np.bincount(example), np.array(found)
        self._scale = Scale(scores if np.ptp(scores) else np.append(scores, [self.lowest, self.highest]))
        return Observations(design, genome, example, *self._scale.intervals(scores), weight / weight.mean())

    def _contrast(self, first: Collection[str], second: Collection[str]) -> tuple[Floats, float, float]:
        """The first features less the second: the fitted ones as a vector, and the mean and variance of the rest."""
        x, mean, variance = np.zeros(len(self._columns)), 0.0, 1e-12
        ours = set(first)
        for name in sorted(ours.symmetric_difference(second)):
            sign = 1 if name in ours else -1
            if name in self._columns:
                x[self._columns[name]] = sign
            else:
                mean, variance = mean + sign * self._priors.of[name][0], variance + self._priors.of[name][1]
        return x, mean, variance

    def _spread(self, first: Collection[str], second: Collection[str] = ()) -> float:
        x, _, variance = self._contrast(first, second)
        return math.sqrt(variance + x @ self._covariance @ x)

    def _secant(self, level: float, spread: float) -> float:
        return (self._scale.mean_score(level + spread) - self._scale.mean_score(level - spread)) / 2
