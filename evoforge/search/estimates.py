"""One model of every score so far, which gives an estimate for any genome and a worth for any edit."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import ndtr, softmax

from evoforge.search.belief import Belief, Glimpse
from evoforge.search.population import Population, Variant
from evoforge.search.posterior import Floats, Posterior, Sites, one_thread
from evoforge.search.priors import Priors, features
from evoforge.search.scale import Scale
from evoforge.search.verdict import Interval
from evoforge.search.window import Row, Window
from evoforge.tasks.protocol import Rollout

_SCALES = (0.06, 0.4, 0.75, 1.5, 4.0)  # how much edits may matter, against what the search assumes
_SETUP_SCALES = (0.3, 1.0)  # the same for harnesses, demos and tools
_BOLDNESS = 0.8  # of a drawn belief, against the posterior's own spread
_SPECIALIST = 0.02  # the appeal of each unit of log Bayes factor that an edit is a specialist, up to three
_WINDOW = 6000  # rollouts; then the older half is absorbed into the priors, so that a fit's cost stays level
_ALWAYS_FITTED = 1000  # rollouts, up to which a whole fit is quick
_FITTING = 1.5e6  # of a fit's work, in rows times features squared, that each new rollout may cause
_MOST_SWEEPS, _SETTLED = 8, 0.15  # sweeps go on while some genome's level moves by more than this
_REUSE = 20  # rollouts after which an example has told what it can

Effects = Mapping[str, Sequence[float]]  # the mean and the variance of each


class Estimates:
    """Answers are those of the last `fit`. A feature that it has not seen has its prior.

    Attributes:
        lowest, highest: The range of the scores, widened to hold 0 and 1.
        effects: The posterior mean of each feature's effect.
        appeal: The same if edits are assumed to matter, plus a bonus for one that decides some examples outright.
            It steers the trials, and is no estimate.
        serial: How many of the search's rollouts have been observed, or passed over on resuming.
        on_absorb: Told of the effects that older rollouts leave behind, of those rollouts, and of the ones that stay.
    """

    def __init__(self, population: Population) -> None:
        self.lowest, self.highest = 0.0, 1.0
        self.effects: dict[str, float] = {}
        self.appeal: dict[str, float] = {}
        self.on_absorb: Callable[[Effects, Sequence[Row], Sequence[Row]], None] = lambda *_: None
        self._population, self._ideas = population, population.ideas
        self._priors = Priors(population.ideas)
        self._features = WeakKeyDictionary[Variant, tuple[str, ...]]()  # most drawn genomes are never run
        self._window = Window(self.features)
        self.serial = 0
        self._waiting: list[Row] = []  # that no answer reflects yet
        self._counts = Counter[str]()  # of rollouts, by setup
        self._sites = Sites(np.zeros(0), np.zeros(0), 0.25)
        self._scale = Scale(np.array([0.0, 1.0]))
        self._setup_scales: Sequence[float] = (1.0,)
        self._posterior: Posterior | None = None
        self._belief = Belief({}, np.zeros(0), np.zeros((0, 0)), self._priors.of)
        self._by_scale = [(1.0, self._belief)]  # what `_belief` is the weighted average of, as of the last whole fit

    @property
    def span(self) -> float:
        """How far apart the scores seen lie."""
        return self._scale.span

    def features(self, variant: Variant) -> tuple[str, ...]:
        """Asking makes them known, so that beliefs are drawn about them too."""
        if variant not in self._features:
            found = features(variant)
            self._features[variant] = tuple(found)
            for name in [name for name in found if name not in self._priors.of]:
                mean, spread = found[name]
                self._priors.of[name] = mean, spread**2
                self.effects[name] = self.appeal[name] = mean
        return self._features[variant]

    def observe(self, variant: Variant, rollout: Rollout) -> None:
        self.lowest, self.highest = min(self.lowest, rollout.score), max(self.highest, rollout.score)
        if self._population.is_fair(variant, rollout.example.id):
            self._counts[variant.setup] += 1
            row = Row(variant, rollout.example.id, rollout.score, rollout.example.weight, self.serial)
            self._window.rows.append(row)
            self._waiting.append(row)
        self.serial += 1

    def fit(self, *, wholly: bool = False) -> None:
        """Take in the new rollouts. While they are too few to pay for a whole fit, they only move the effects."""
        size, new = len(self._window.rows), len(self._window.unfitted)
        work = size * (len(self._window.columns) + 50) ** 2
        with one_thread():
            if new and (wholly or size <= _ALWAYS_FITTED or new * _FITTING >= work):
                while len(self._window.rows) > _WINDOW:
                    self._absorb(_WINDOW // 2)
                self._fit()
            elif self._waiting:
                self._take_in(self._waiting)
        self._waiting = []

    def doubt_setups(self) -> None:
        """From now on, allow that no harness, demo or tool matters much. Earlier, that would hide small gains."""
        self.fit(wholly=True)
        if (posterior := self._posterior) is None:
            return
        names = list(self._window.columns)
        if np.ptp(posterior.seen.design[:, [name not in self._ideas for name in names]], axis=0).any():
            self._setup_scales = _SETUP_SCALES
            with one_thread():
                self._weigh_scales(posterior, names)

    def begin_from(self, effects: Effects) -> None:
        """On resuming: drop what has been observed, and go on from what an earlier process had absorbed."""
        self._window, self._waiting = Window(self.features), []
        self._priors.absorb(effects)
        for name, (mean, _) in effects.items():
            self.effects[name] = self.appeal[name] = mean

    def level(self, variant: Variant) -> float:
        return sum(map(self.effects.__getitem__, self.features(variant)))

    def score(self, variant: Variant) -> float:
        return self._scale.mean_score(self.level(variant))

    def scores_at(self, levels: Floats) -> Floats:
        return self._scale.mean_scores(levels)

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
        needed = margin * (self.level(first) - self.level(second)) / lead
        ours, theirs = self.features(first), self.features(second)
        gaps = [(share, *belief.difference(ours, theirs)) for share, belief in self._by_scale]
        return float(sum(share * ndtr((mean - needed) / spread) for share, mean, spread in gaps))

    def worth(self, edit: str, leader: Variant) -> Interval:
        """What the edit adds to the leader's score, or would."""
        effect, spread, at = self.effects[edit], self._spread([edit]), self._scale.mean_score
        without = self.level(leader) - effect * (edit in leader.edits)
        return Interval(*(at(without + effect + z * spread) - at(without) for z in (0, -1.96, 1.96)))

    def draw(self, rng: np.random.Generator, boldness: float) -> list[dict[str, float]]:
        """Two beliefs about every effect, from the posterior and opposite about its mean."""
        unseen = [name for name in self.effects if name not in self._window.columns]
        steps = rng.normal(0, [self._priors.of[name][1] ** 0.5 for name in unseen])
        if self._posterior is not None:
            steps = np.append(steps, self._posterior.draw(rng))
        names = [*unseen, *self._window.columns]
        mean = np.array([self.appeal[name] for name in names])
        return [
            dict(zip(names, (mean + side * _BOLDNESS * boldness * steps).tolist(), strict=True)) for side in (1, -1)
        ]

    def ease(self, example: str) -> float:
        """How easy the example is for any genome, as a standard normal."""
        return self._ease(example)[0]

    def informative(self, leader: Variant) -> dict[str, float]:
        """For each example that has been run, how well it would tell the leader's neighbours apart."""
        if (posterior := self._posterior) is None:
            return {}
        variance = posterior.ease_variance + self._sites.noise
        told = self._scale.possible_scores(posterior.ease + self.level(leader), variance).var(1) / variance
        uses = np.bincount(posterior.seen.example)
        weights = (told / (told.max() or 1) + 1e-6) ** 2 * np.where(uses < _REUSE, 1, 1e-4 * _REUSE / uses)
        return dict(zip(self._window.examples, (weights * posterior.seen.weight).tolist(), strict=True))

    def _fit(self) -> Posterior:
        seen, self._scale = self._window.observations(self.lowest, self.highest)
        names, self._sites = list(self._window.columns), self._sites.of_rows(0, len(seen.genome))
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
        """Average over how much changes matter on this task. Without this the leader's estimate flatters by points."""
        scales = itertools.product(_SCALES if self._ideas else _SCALES[:1], self._setup_scales)
        means, spreads, evidence = zip(
            *(posterior.under(*self._priors.over(names, *scale)) for scale in scales), strict=True
        )
        parts, columns = list(zip(softmax(evidence), means, spreads, strict=True)), self._window.columns
        self._by_scale = [(share, Belief(columns, m, spread, self._priors.of)) for share, m, spread in parts]
        mean = softmax(evidence) @ means
        covariance = np.sum([share * (spread + np.outer(m - mean, m - mean)) for share, m, spread in parts], 0)
        self._belief = Belief(columns, mean, covariance, self._priors.of)
        self.effects.update(zip(names, mean.tolist(), strict=True))

    def _absorb(self, count: int) -> None:
        older, newer = self._window.rows[:count], self._window.rows[count:]
        self._window, sites = Window(self.features, older), self._sites
        posterior = self._fit()
        moments = zip(posterior.mean.tolist(), np.diag(posterior.covariance).tolist(), strict=True)
        effects = dict(zip(self._window.columns, moments, strict=True))
        self._priors.absorb(effects)
        self._window, self._sites = Window(self.features, newer), sites.of_rows(count, len(newer))
        self.on_absorb(effects, older, newer)

    def _take_in(self, rows: Sequence[Row]) -> None:
        glimpses: defaultdict[Variant, list[Glimpse]] = defaultdict(list)
        for row, low, high in zip(rows, *self._scale.intervals(np.array([row.score for row in rows])), strict=True):
            ease, variance = self._ease(row.example)
            glimpses[row.variant].append((low - ease, high - ease, variance + self._sites.noise))
        for variant, found in glimpses.items():
            self._belief.take_in(self.features(variant), found)
        for name, effect in zip(self._belief.columns, self._belief.mean.tolist(), strict=True):
            self.appeal[name] += effect - self.effects[name]
            self.effects[name] = effect

    def _ease(self, example: str) -> tuple[float, float]:
        """Its mean and its variance."""
        if self._posterior is None or (at := self._window.examples.get(example)) is None:
            return 0.0, 1 - self._sites.noise
        return float(self._posterior.ease[at]), float(self._posterior.ease_variance[at])

    def _spread(self, first: Sequence[str], second: Sequence[str] = ()) -> float:
        return self._belief.difference(first, second)[1]

    def _secant(self, level: float, spread: float) -> float:
        return (self._scale.mean_score(level + spread) - self._scale.mean_score(level - spread)) / 2
