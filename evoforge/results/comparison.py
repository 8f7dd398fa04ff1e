"""The statistics of a sweep."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from pandas import DataFrame
from scipy.special import stdtrit

from evoforge.results.run import Run

Settings = Mapping[str, Mapping[str, Run]]

MEASURES = {
    "test_score": "winner's test score",
    "gain": "test gain over the seed",
    "cells": "cells on common bins",
    "qd_score": "QD score on common bins",
}
_POINTS = 40
_SUMMARY = ["seeds", "mean", "low", "high"]


def per_seed(settings: Settings) -> DataFrame:
    edges = _common_edges([run for runs in settings.values() for run in runs.values()])
    rows = []
    for setting, runs in settings.items():
        for name, run in runs.items():
            assert run.best is not None and run.seed is not None
            before, after = run.seed.test_score, run.best.test_score
            gain = None if before is None or after is None else after - before
            cells = _rebinned(run, edges)
            row = [name, setting, run.config["seed"], run.verdict, before, after, gain, len(cells), sum(cells.values())]
            rows.append([*row, *(run.spent[unit] for unit in ("rollouts", "tokens", "usd", "seconds"))])
    names = ["run", "setting", "seed", "verdict", "seed_test_score", *MEASURES, "rollouts", "tokens", "usd", "seconds"]
    return DataFrame(rows, columns=names)


def means(settings: Settings) -> DataFrame:
    rows = [
        [setting, measure, *_over_seeds(runs[measure])]
        for setting, runs in per_seed(settings).groupby("setting", sort=False)
        for measure in MEASURES
    ]
    return DataFrame(rows, columns=["setting", "measure", *_SUMMARY])


def curves(settings: Settings, unit: str) -> DataFrame:
    """A run whose search ended early keeps its last estimate, as far as any run with its budget went."""
    found = {setting: [run.curve(unit) for run in runs.values()] for setting, runs in settings.items()}
    budgets = {setting: next(iter(runs.values())).config["budget"] for setting, runs in settings.items()}
    lasts = [(budgets[setting], curve[-1][0]) for setting, own in found.items() for curve in own if curve]
    ends = {setting: max((end for budget, end in lasts if budget == budgets[setting]), default=0) for setting in found}
    rows = []
    for setting, own in found.items():
        for spend in sorted({*np.linspace(0, max(ends.values()), _POINTS + 1), *ends.values()}):
            scores = [_at(curve, spend) for curve in own]
            if spend <= ends[setting] and None not in scores:
                rows.append([setting, spend, *_over_seeds(scores)])
    return DataFrame(rows, columns=["setting", unit, *_SUMMARY])


def differences(settings: Settings, unit: str, baseline: str) -> DataFrame:
    """On the same budget, runs are compared at their ends. Otherwise, by estimate, where the shorter one ended."""
    rows = []
    for setting, runs in settings.items():
        if setting == baseline:
            continue
        rivals = {_seeds(run): run for run in settings[baseline].values()}
        pairs = [
            (rivals[seeds], run) for seeds, run in {_seeds(r): r for r in runs.values()}.items() if seeds in rivals
        ]
        estimates, spends, tests = [], [], []
        for first, second in pairs:
            one, other = first.curve(unit), second.curve(unit)
            alike = first.config["budget"] == second.config["budget"]
            if one and other:
                spends.append(spend := (max if alike else min)(one[-1][0], other[-1][0]))
                estimates.append(_less(_at(other, spend), _at(one, spend)))
            if first.best and second.best and alike:
                tests.append(_less(second.best.test_score, first.best.test_score))
        rows.append([setting, baseline, "search estimate", _over_seeds(spends)[1], *_over_seeds(estimates)])
        rows.append([setting, baseline, "test score", math.nan, *_over_seeds(tests)])
    return DataFrame([row for row in rows if row[4]], columns=["setting", "baseline", "measure", unit, *_SUMMARY])


def _over_seeds(values: Iterable[float | None]) -> tuple[int, float, float, float]:
    known = np.array([value for value in values if value is not None and not math.isnan(value)], dtype=float)
    count = len(known)
    mean = known.mean() if count else math.nan
    half = stdtrit(count - 1, 0.975) * known.std(ddof=1) / math.sqrt(count) if count > 1 else math.nan
    return count, mean, mean - half, mean + half


def _seeds(run: Run) -> tuple[Any, Any]:
    return run.config["seed"], (run.config.get("data") or {}).get("split_seed")


def _at(curve: list[tuple[float, float]], spend: float) -> float | None:
    return next((score for spent, score in reversed(curve) if spent <= spend), None)


def _less(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else first - second


def _common_edges(runs: list[Run]) -> dict[str, Any]:
    """Each run lays its grid around its own seed, so their cells cannot be compared. This one spans them all."""
    grids = [run.edges for run in runs if run.edges]
    shared = [axis for axis in (grids[0] if grids else ()) if all(axis in grid for grid in grids)]
    return {
        axis: np.geomspace(
            min(grid[axis][0] for grid in grids),
            max(grid[axis][-1] for grid in grids),
            max(len(grid[axis]) for grid in grids),
        )
        for axis in shared
    }


def _rebinned(run: Run, edges: Mapping[str, Any]) -> dict[tuple[int, ...], float]:
    cells: dict[tuple[int, ...], float] = {}
    for elite in run.elites:
        cell = tuple(int(np.searchsorted(own[1:-1], getattr(elite, axis), "right")) for axis, own in edges.items())
        cells[cell] = max(elite.score or 0.0, cells.get(cell, -math.inf))
    return cells
