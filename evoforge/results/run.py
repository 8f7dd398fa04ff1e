"""A run, read from its journal."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from evoforge.errors import UsageError
from evoforge.journal import Event, is_being_written, journal_lines, parse_events
from evoforge.results.candidate import EVENTS, Candidate, read_candidates
from evoforge.results.spend import spent


class Run:
    """A snapshot of a run, finished or not. Load it again to see what has been written since."""

    def __init__(self, lines: Sequence[str], folder: Path | None = None) -> None:
        self.lines, self.folder = lines, folder
        start = next(parse_events(lines[:1], "run"), None)
        if start is None:
            raise UsageError(f"The journal in {folder} does not begin with a run. It is empty or damaged.")
        self.start: Event = start

    def events(self, *kinds: str) -> Iterator[Event]:
        """The journal's events of these kinds, in order (see docs/journal.md)."""
        return parse_events(self.lines, *kinds)

    def last(self, kind: str) -> Event | None:
        return next(parse_events(reversed(self.lines), kind), None)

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
        return read_candidates(self.events(*EVENTS))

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
    def challenger(self) -> Candidate | None:
        """Where the seed was kept, the candidate that came closest. It is unproven."""
        return self._chosen("challenger")

    @property
    def verdict(self) -> str | None:
        event = self.last("verdict") if self.state == "finished" else None
        return event["verdict"] if event else None

    @cached_property
    def spent(self) -> dict[str, float | None]:
        ending = next(parse_events(self.lines[-1:], "end"), None)
        return dict(ending["spent"]) if ending else spent(self.lines)

    def candidate(self, id: str) -> Candidate:
        """The candidate with this id, or the start of one, or the word `seed` or `best`."""
        if id in ("seed", "best") and (named := getattr(self, id)):
            return named  # type: ignore[no-any-return]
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

    def _chosen(self, role: str) -> Candidate | None:
        event = self.last("winner") if self.state == "finished" else None
        return self.candidates[event[role]] if event and event[role] else None


def load(folder: str | os.PathLike[str]) -> Run:
    """Open the run in this folder. This works while the run is still going."""
    folder = Path(folder).expanduser()
    return Run(list(journal_lines(folder)), folder)
