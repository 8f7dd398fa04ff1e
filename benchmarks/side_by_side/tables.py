"""The published tables, from a results file."""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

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
    """Rows are pooled over seeds. A method is compared with the first only on the seeds that both have finished."""
    runs = {(result["task"], result["seed"], result["method"]): result for result in results}
    tasks, ours = list(dict.fromkeys(task for task, _, _ in runs)), methods[0]
    lines = [
        _row("Task", "Method", "Runs", "Test score", f"Lead of {ours}", *_MEANS),
        _row(*["---"] * (5 + len(_MEANS))),
    ]
    for task, method in itertools.product([*tasks, "all"], methods):
        if found := {key[:2]: run for key, run in runs.items() if task in (key[0], "all") and key[2] == method}:
            right = [row for run in found.values() for row in _right(run["winner"])]
            pairs = [(runs[*key, ours], run) for key, run in found.items() if (*key, ours) in runs and method != ours]
            lead = _lead((first["winner"], second["winner"]) for first, second in pairs)
            means = (form.format(fmean(map(read, found.values()))) for read, form in _MEANS.values())
            lines.append(
                _row(task, method, len(found), _shown(score_interval(right, [1] * len(right), 0, 1)), lead, *means)
            )
    for method in methods[1:2] * any(run["halfway"] for key, run in runs.items() if key[2] == ours):
        lines += ["", _row("Task", f"Lead of {ours} at half its rollouts over {method} at the end"), _row("---", "---")]
        for task in [*tasks, "all"]:
            cells = [
                key[:2] for key in runs if task in (key[0], "all") and key[2] == method and (*key[:2], ours) in runs
            ]
            lines.append(_row(task, _lead((runs[*c, ours]["halfway"], runs[*c, method]["winner"]) for c in cells)))
    return "\n".join(lines)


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


def _lead(pairs: Iterable[tuple[Result, Result]]) -> str:
    gains = [a - b for first, second in pairs for a, b in zip(_right(first), _right(second), strict=True)]
    return _shown(gain_interval(gains, [1] * len(gains), 1), "+") if gains else ""


def _shown(interval: Interval, sign: str = "") -> str:
    return "{} ({} to {})".format(*(f"{value:{sign}.3f}" for value in interval))


def _row(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"
