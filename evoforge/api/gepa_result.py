"""The result of `optimize`, with the fields that GEPA's users read."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property
from statistics import fmean
from typing import Any

from evoforge.data import Splits
from evoforge.journal import Event
from evoforge.results import Candidate, Run


class OptimizeResult:
    """Lists are indexed alike, and hold the candidates that have an estimate. Index 0 is the seed.

    Attributes:
        run: The evoforge run, with the verdict, the archive and the whole lineage.
        val_aggregate_scores: The plain mean of a candidate that was run on all of the valset, and the search's
            estimate for any other.
        best_idx: The winner. It is the seed unless something beat that with confidence.
    """

    def __init__(self, run: Run, splits: Splits, seed: int, single_text: bool = False) -> None:
        assert run.best is not None
        self.run, self._single = run, single_text
        self._val = {example.id: place for place, example in enumerate(splits.val or splits.train)}
        kept = [candidate for candidate in run.candidates.values() if candidate.score is not None]
        self._places = {candidate.id: place for place, candidate in enumerate(kept)}
        self._texts = [dict(candidate.genome.texts) for candidate in kept if candidate.genome]
        self.parents = [self._parents(candidate) for candidate in kept]
        self.num_candidates, self.num_val_instances, self.seed = len(kept), len(self._val), seed
        scores = [rollout["score"] for rollouts in self._rollouts for rollout in rollouts]
        low, high = min(scores, default=0.0), max(scores, default=0.0)
        self.val_aggregate_scores = [
            fmean(found.values()) if len(found) == len(self._val) else min(max(c.score or 0.0, low), high)
            for c, found in zip(kept, self.val_subscores, strict=True)
        ]
        self.best_idx = self._places[run.best.id]
        self.total_metric_calls = int(run.spent["rollouts"] or 0)
        self.run_dir = None if run.folder is None else str(run.folder)

    @cached_property
    def candidates(self) -> list[Any]:
        return self._texts

    @property
    def best_candidate(self) -> Any:
        """The winner's texts by name, or its one text if the seed was a string."""
        texts = self.candidates[self.best_idx]
        return next(iter(texts.values())) if self._single else texts

    @property
    def val_subscores(self) -> list[dict[int, float]]:
        """For each candidate, its scores on the val examples that it was run on, by their place in the valset."""
        return [
            {self._val[r["example"]]: r["score"] for r in found if r["example"] in self._val}
            for found in self._rollouts
        ]

    @property
    def per_val_instance_best_candidates(self) -> dict[int, set[int]]:
        scores: defaultdict[int, dict[int, float]] = defaultdict(dict)
        for place, found in enumerate(self.val_subscores):
            for example, score in found.items():
                scores[example][place] = score
        return {x: {place for place, score in by.items() if score == max(by.values())} for x, by in scores.items()}

    @property
    def val_aggregate_subscores(self) -> list[dict[str, float]] | None:
        """For each candidate, the mean of each of the adapter's `objective_scores` over its search rollouts."""
        found = [[r["objectives"] for r in rollouts if r.get("objectives")] for rollouts in self._rollouts]
        means = [{name: fmean(o[name] for o in all if name in o) for one in all for name in one} for all in found]
        return means if any(means) else None

    def to_dict(self) -> dict[str, Any]:
        plain = {name: value for name, value in vars(self).items() if name[0] != "_" and name != "run"}
        return {**plain, "candidates": self._texts, "val_subscores": self.val_subscores}

    @cached_property
    def _rollouts(self) -> list[list[Event]]:
        found: list[list[Event]] = [[] for _ in self._places]
        for rollout in self.run.events("rollout"):
            if rollout["genome"] in self._places and rollout["split"] != "test":
                found[self._places[rollout["genome"]]].append(rollout)
        return found

    def _parents(self, candidate: Candidate) -> list[int | None]:
        return [self._places[id] for id in candidate.parents if id in self._places] or [None]
