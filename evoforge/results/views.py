"""The SQL views of a run: their columns, and where their rows come from (see docs/results.md)."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from evoforge.results import evidence

if TYPE_CHECKING:
    from evoforge.results.run import Run


@dataclass(frozen=True)
class View:
    """`rows` gives one JSON object a line. Every view also has the column `run`."""

    columns: dict[str, str]
    rows: Callable[[Run], Iterable[str]]


def _columns(spec: str) -> dict[str, str]:
    """Names, each with `:TYPE` unless it is text."""
    return {name: kind or "VARCHAR" for name, _, kind in (column.partition(":") for column in spec.split())}


def _events(kind: str, columns: str) -> View:
    start = f'{{"event":"{kind}"'
    return View(_columns(columns), lambda run: [line for line in run.lines if line.startswith(start)])


def _derived(rows: Callable[[Run], Iterable[dict[str, Any]]], columns: str) -> View:
    return View(_columns(columns), lambda run: [json.dumps(row) + "\n" for row in rows(run)])


def _run(run: Run) -> Iterator[dict[str, Any]]:
    status, recommended = run.status(), run.recommended
    yield {
        **status,
        **status["spent"],
        "seed": run.config["seed"],
        "winner": run.best and run.best.id,
        "seed_test_score": run.seed and run.seed.test_score,
        "test_score": run.best and run.best.test_score,
        "recommended": recommended and recommended.id,
        "gain": (status["gain"] or {}).get("mean"),
        "config": run.config,
    }


def _lineage(run: Run) -> Iterator[dict[str, Any]]:
    for child in run.candidates.values():
        yield from ({"child": child.id, "parent": parent, "operator": child.operator} for parent in child.parents)


def _progress(run: Run) -> Iterator[dict[str, Any]]:
    return (
        {**event, **event["spent"], "elites": None, "cells": len(event["elites"])} for event in run.events("archive")
    )


def _transfer(run: Run) -> Iterator[dict[str, Any]]:
    return ({**event, **event["gain"], "gain": event["gain"]["mean"]} for event in run.events("transfer"))


_CANDIDATE = (
    "id operator parents:VARCHAR[] reflector reasoning stage reason score:DOUBLE error:DOUBLE objective:DOUBLE "
    "rollouts:BIGINT cost:DOUBLE latency:DOUBLE tokens:DOUBLE length:BIGINT cell:INTEGER[] test_score:DOUBLE "
    "model_specific:BOOLEAN edits:VARCHAR[] genome:JSON"
)
_USAGE = "input_tokens:BIGINT output_tokens:BIGINT usd:DOUBLE seconds:DOUBLE"
_SPENT = "rollouts:BIGINT tokens:BIGINT usd:DOUBLE seconds:DOUBLE"

VIEWS = {
    "runs": _derived(
        _run,
        "state verdict seed:BIGINT winner recommended seed_test_score:DOUBLE test_score:DOUBLE gain:DOUBLE "
        f"candidates:BIGINT cells:BIGINT {_SPENT} config:JSON",
    ),
    "candidates": _derived(lambda run: (c.to_json() for c in run.candidates.values()), _CANDIDATE),
    "elites": _derived(lambda run: (c.to_json() for c in run.elites), _CANDIDATE),
    "lineage": _derived(_lineage, "child parent operator"),
    "edits": _derived(
        lambda run: map(vars, evidence.edits(run).values()),
        "id candidate target removed added worth:DOUBLE low:DOUBLE high:DOUBLE",
    ),
    "examples": _events("example", "id split inputs:JSON expected weight:DOUBLE"),
    "rollouts": _events(
        "rollout",
        "time:DOUBLE genome example split purpose model score:DOUBLE output feedback cause trace "
        f"objectives:JSON {_USAGE}",
    ),
    "calls": _events("call", f"time:DOUBLE model purpose {_USAGE} error"),
    "progress": _derived(_progress, f"score:DOUBLE cells:BIGINT coverage:DOUBLE qd_score:DOUBLE {_SPENT}"),
    "bandit": _events("bandit", "time:DOUBLE kind arm progress:DOUBLE spend:DOUBLE"),
    "transfer": _derived(
        _transfer,
        "id model rows:BIGINT seed_score:DOUBLE score:DOUBLE gain:DOUBLE low:DOUBLE high:DOUBLE model_specific:BOOLEAN",
    ),
}
