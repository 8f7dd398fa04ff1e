"""The archive seen along two of its axes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from evoforge.results.candidate import Candidate
from evoforge.results.run import Run


@dataclass(frozen=True)
class Projection:
    """The bins from the first that is filled to the last, and the elites of each (column, row), best first."""

    columns: range
    rows: range
    cells: Mapping[tuple[int, int], list[Candidate]]


def project(run: Run, across: str, up: str | None) -> Projection:
    """With no axis going up there is one row."""
    cells = defaultdict(list)
    for elite in run.elites:
        bins = dict(zip(run.edges, elite.cell or (), strict=True))
        cells[bins[across], bins[up] if up else 0].append(elite)
    columns, rows = (range(min(filled), max(filled) + 1) for filled in zip(*cells, strict=True))
    return Projection(columns, rows, dict(cells))
