"""A run, read from its journal."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evoforge.errors import UsageError
from evoforge.journal import FILE_NAME, Event, is_being_written, journal_lines, parse_events
from evoforge.results.axes import counted
from evoforge.results.candidate import Candidate, read_candidates
from evoforge.results.diff import Diff, diff

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from evoforge.results.selection import Choice, Priority

UNITS = ("rollouts", "tokens", "usd", "seconds")
_BULK = ("start", "reserve", "call", "rollout")  # nearly all of a journal, which most questions need not go through


class Queryable:
    """SQL and data frames over one run or many. The views are in docs/results.md."""

    def sql(self, query: str) -> DataFrame:
        from evoforge.results import sql

        with sql.query(self._named_runs(), query) as result:
            return result.df()

    def frame(self, view: str = "candidates") -> DataFrame:
        """One whole view, such as `elites` or `rollouts`."""
        return self.sql(f'SELECT * FROM "{view}"')

    def _named_runs(self) -> Mapping[str, Run]:
        raise NotImplementedError


class Run(Queryable):
    """A snapshot of a run, finished or not. Load it again to see what has been written since."""

    def __init__(self, lines: Sequence[str], folder: Path | None = None) -> None:
        self.lines, self.folder = lines, folder
        start = next(parse_events(lines[:1], "run"), None)
        if start is None:
            raise UsageError(f"The journal in {folder} does not begin with a run. It is empty or damaged.")
        self.start: Event = start

    def events(self, *kinds: str) -> Iterator[Event]:
        """The journal's events of these kinds, in order (see docs/journal.md)."""
        return parse_events(self._lines_for(kinds), *kinds)

    def last(self, kind: str) -> Event | None:
        return next(parse_events(reversed(self._lines_for([kind])), kind), None)

    @cached_property
    def state(self) -> str:
        """`finished`, `running`, `interrupted` or `failed`."""
        ending = next(parse_events(self.lines[-1:], "end"), None)
        if ending is not None:
            return str(ending["state"])
        return "running" if self.folder is not None and is_being_written(self.folder) else "interrupted"

    @cached_property
    def candidates(self) -> dict[str, Candidate]:
        """Every candidate by id, rejected ones too, in order of birth."""
        return read_candidates(self)

    @cached_property
    def config(self) -> dict[str, Any]:
        """The settings that it last ran with."""
        return dict((self.last("plan") or self.start)["config"])

    @cached_property
    def edges(self) -> dict[str, list[float]]:
        """The edges of the archive's bins, by axis. It is empty until the seed is measured."""
        return dict(next(self.events("grid"), {"edges": {}})["edges"])

    @property
    def seed(self) -> Candidate | None:
        return next(iter(self.candidates.values()), None)

    @cached_property
    def elites(self) -> list[Candidate]:
        """The best candidate of each cell, best first."""
        archive = self.last("archive")
        return [self.candidates[id] for id in archive["elites"]] if archive else []

    @property
    def best(self) -> Candidate | None:
        """The winner. It is the seed unless something beat that with confidence, and None until the search ends."""
        return self._chosen("winner")

    @property
    def recommended(self) -> Candidate | None:
        """What the verdict says to ship: the winner, or the seed if the winner did worse on the sealed test."""
        return self.seed if self.verdict == "rejected_regression" else self.best

    @property
    def challenger(self) -> Candidate | None:
        """Where the seed was kept, the candidate that came closest. It is unproven."""
        return self._chosen("challenger")

    @cached_property
    def verdict(self) -> str | None:
        event = self.last("verdict") if self.state == "finished" else None
        return event["verdict"] if event else None

    @cached_property
    def spent(self) -> dict[str, float | None]:
        ending = next(parse_events(self.lines[-1:], "end"), None)
        if ending:
            return dict(ending["spent"])
        from evoforge.results.spend import spent

        return spent(self.lines)

    def curve(self, unit: str = "rollouts") -> list[tuple[float, float]]:
        """The spend so far and the leader's search estimate, after each change to the archive."""
        if unit not in UNITS:
            raise UsageError(f"There is no unit of spend {unit!r}. Choose from {', '.join(UNITS)}.")
        if self.spent[unit] is None:
            raise UsageError(f"This run's spend in {unit} is unknown. Use rollouts or seconds.")
        return [(spent[unit], score) for spent, score in self._history]

    def candidate(self, id: str) -> Candidate:
        """The candidate with this id, or the start of one, or the word `seed` or `best`."""
        if id in ("seed", "best"):  # until there is a winner, the best is the leader
            if named := self.seed if id == "seed" else self.best or next(iter(self.elites), None):
                return named
            raise UsageError(f"This run has no {id} yet. Wait until its seed is measured, or resume it.")
        matches = [candidate for key, candidate in self.candidates.items() if key.startswith(id)]
        if len(matches) != 1:
            raise UsageError(f"{len(matches)} candidates' ids begin with {id!r}. `evoforge status` lists the elites.")
        return matches[0]

    def lineage(self, id: str = "best") -> list[Candidate]:
        """The candidate's ancestors and itself, oldest first."""
        family = {self.candidate(id).id}
        for candidate in reversed(self.candidates.values()):
            if candidate.id in family:
                family.update(candidate.parents)
        return [candidate for candidate in self.candidates.values() if candidate.id in family]

    def diff(self, before: str = "seed", after: str = "best") -> Diff:
        return diff(self.candidate(before).require_genome(), self.candidate(after).require_genome())

    def select(self, phrase: str | Priority = "best", model: Any = None) -> Choice:
        """The elite that suits a phrase, such as "cheap but precise" or "under 300 ms". The result can be called.

        A phrase that the rules cannot read goes to `model` (a name, settings or a callable), or else to the run's
        hosted reflection model. With neither, it is refused.
        """
        from evoforge.results.selection import choose, understand

        return choose(self, understand(phrase, self.config["models"], model) if isinstance(phrase, str) else phrase)

    def plot_archive(self) -> Figure:
        """Heat maps of the best score in each cell, for each pair of axes."""
        return self._plot("archive")

    def plot_front(self) -> Figure:
        """Score against each behaviour, with the Pareto front marked."""
        return self._plot("front")

    def plot_lineage(self, id: str = "best") -> Figure:
        """The family tree, with this candidate's ancestry marked."""
        return self._plot("lineage", id)

    def plot_progress(self, unit: str = "rollouts") -> Figure:
        """The leader's estimate and the filled cells against `rollouts`, `tokens`, `usd` or `seconds`."""
        return self._plot("progress", unit)

    def plot_bandits(self) -> Figure:
        """Each operator's and reflection model's share of the spend over time, and the progress that it made."""
        return self._plot("bandits")

    def plot_funnel(self) -> Figure:
        """How many children reached each stage."""
        return self._plot("funnel")

    def plot_transfer(self) -> Figure:
        """The gain over the seed on the sealed test and on each held-out model."""
        return self._plot("transfer")

    def report(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Write one self-contained HTML page, by default `report.html` in the run's folder."""
        from evoforge.results.report import run_page, write

        return write(run_page(self), path, self.folder)

    def status(self) -> dict[str, Any]:
        """The run at a glance, as JSON."""

        def brief(candidate: Candidate | None) -> dict[str, Any] | None:
            return candidate and {"id": candidate.id, "test_score": candidate.test_score, "estimate": candidate.score}  # type: ignore[return-value]

        archive, verdict = self.last("archive") or {}, (self.verdict and self.last("verdict")) or {}
        return {
            "state": self.state,
            "verdict": self.verdict,
            "candidates": len(self.candidates),
            "cells": len(self.elites),
            "coverage": archive.get("coverage"),
            "qd_score": archive.get("qd_score"),
            "spent": self.spent,
            "seed": brief(self.seed),
            "best": brief(self.best),
            "challenger": brief(self.challenger),
            "gain": verdict.get("gain"),
            "test_rows": verdict.get("test_rows"),
        }

    def __repr__(self) -> str:
        return f"<Run {self.name}: {self.verdict or self.state}, {counted(len(self.elites), 'cell')}>"

    def _repr_html_(self) -> str:
        from evoforge.results.report import notebook_view

        return notebook_view(self)

    @property
    def name(self) -> str:
        return self.folder.resolve().name if self.folder else "in memory"

    def _lines_for(self, kinds: Sequence[str]) -> Sequence[str]:
        return self._outline if kinds and set(kinds).isdisjoint(_BULK) else self.lines

    @cached_property
    def _outline(self) -> list[str]:
        starts = tuple(f'{{"event":"{kind}"' for kind in _BULK)
        return [line for line in self.lines if not line.startswith(starts)]

    @cached_property
    def _history(self) -> list[tuple[dict[str, float], float]]:
        return [(event["spent"], event["score"]) for event in self.events("archive")]

    def _named_runs(self) -> Mapping[str, Run]:
        return {self.name: self}

    def _plot(self, name: str, *arguments: str) -> Figure:
        from evoforge.results.plots import PLOTS

        return PLOTS[name](self, *arguments)

    def _chosen(self, role: str) -> Candidate | None:
        event = self.last("winner") if self.state == "finished" else None
        return self.candidates[event[role]] if event and event[role] else None


def load(folder: str | os.PathLike[str]) -> Run:
    """Open the run in this folder. This works while the run is still going."""
    folder = Path(folder).expanduser()
    if not (folder / FILE_NAME).exists() and (inside := sorted(folder.glob(f"*/{FILE_NAME}"))):
        raise UsageError(f"{folder} holds {len(inside)} runs. Give one of them, such as {inside[0].parent}.")
    return Run(list(journal_lines(folder)), folder)
