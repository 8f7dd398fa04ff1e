"""The published tables, from a results file."""

from __future__ import annotations

import itertools
import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from evoforge.search.verdict import Interval, gain_interval, score_interval

DEAREST = 16  # times the seed's tokens: the upper edge of the hypervolume

Result = Mapping[str, Any]


def read(path: Path, wanted: Mapping[str, Any]) -> list[dict[str, Any]]:
    results = map(json.loads, path.read_text().splitlines() if path.exists() else ())
    return [result for result in results if wanted.items() <= result.items()]


def score(agent: Result) -> float:
    return fmean(_right(agent))


def hypervolume(points: Iterable[tuple[float, float]], lowest: float, highest: float) -> float:
    """The best score that can be had for a cost, averaged over costs that are evenly spaced in the logarithm."""
    area = best = 0.0
    for cost, value in sorted(points):
        area += max(0.0, value - best) * math.log(highest / min(max(cost, lowest), highest))
        best = max(best, value)
    return area / math.log(highest / lowest)


def render(results: Sequence[Result], methods: Sequence[str]) -> str:
    """Runs are pooled. A method is compared with the first only on the seeds that both have finished."""
    runs = {(result["task"], result["seed"], result["method"]): result for result in results}
    tasks, ours = [*dict.fromkeys(task for task, _, _ in runs), "all"], methods[0]

    def of(task: str, method: str) -> list[Result]:
        return [run for run in runs.values() if task in (run["task"], "all") and run["method"] == method]

    def lead(task: str, method: str, agent: str) -> str:
        theirs = of(task, method) if method != ours else []
        pairs = [(mine, run) for run in theirs if (mine := runs.get((run["task"], run["seed"], ours)))]
        gains = _by_row((run, np.subtract(_right(mine[agent]), _right(run["winner"]))) for mine, run in pairs)
        return _shown(gain_interval(*gains, 1), "+") if pairs else ""

    lines = _head("Task", "Method", "Runs", "Test score", "Worst and best run", f"Lead of {ours}", *_MEANS)
    for task, method in itertools.product(tasks, methods):
        if found := of(task, method):
            pooled = _shown(score_interval(*_by_row((run, _right(run["winner"])) for run in found), 0, 1))
            scores = [score(run["winner"]) for run in found]
            spread = f"{min(scores):.3f}, {max(scores):.3f}"
            means = (form.format(fmean(map(read, found))) for read, form in _MEANS.values())
            lines.append(_row(task, method, len(found), pooled, spread, lead(task, method, "winner"), *means))
    if any(run["halfway"] for run in of("all", ours)):
        lines += ["", *_head("Task", f"Lead of {ours} at half its rollouts over {methods[1]} at the end")]
        lines += [_row(task, lead(task, methods[1], "halfway")) for task in tasks]
    return "\n".join(lines)


def _by_row(runs: Iterable[tuple[Result, Iterable[float]]]) -> tuple[list[float], list[int]]:
    """Each test row's mean and its weight. A row that several seeds drew is still one piece of evidence."""
    rows = defaultdict[tuple[str, str], list[float]](list)
    for run, values in runs:
        for row, value in zip(run["rows"].split(), values, strict=True):
            rows[run["task"], row].append(value)
    return list(map(fmean, rows.values())), list(map(len, rows.values()))


def _front_volume(result: Result) -> float:
    agents, lowest = [result["seed_agent"], result["winner"], *result["cheaper"]], result["seed_agent"]["tokens"]
    return hypervolume([(agent["tokens"], score(agent)) for agent in agents], lowest, DEAREST * lowest)


_MEANS: dict[str, tuple[Callable[[Result], float], str]] = {
    "Tokens an answer": (lambda result: result["winner"]["tokens"], "{:.0f}"),
    "Hypervolume": (_front_volume, "{:.2f}"),
    "Rollouts": (lambda result: result["rollouts"], "{:.0f}"),
    "Search tokens": (lambda result: result["tokens"] / 1000, "{:.0f}k"),
    "Search CPU": (lambda result: result["seconds"], "{:.0f} s"),
}


def _right(agent: Result) -> list[int]:
    return list(map(int, agent["right"]))


def _shown(interval: Interval, sign: str = "") -> str:
    return "{} ({} to {})".format(*(f"{value:{sign}.3f}" for value in interval))


def _head(*names: str) -> list[str]:
    return [_row(*names), _row(*["---"] * len(names))]


def _row(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"
