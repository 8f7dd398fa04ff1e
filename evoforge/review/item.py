"""Review items and snapshots, as the ledger leaves them."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields

from evoforge.review.folder import Entry, Place

BREAKER_TRIPS, BREAKER_WINDOW = 2, 5  # this many rollbacks among this many latest approvals pause auto-approval
_DECISIONS = ("approved", "rejected", "superseded")


@dataclass(frozen=True)
class Change:
    """A file's proposed content, and the content that it was made from. `before` is None for a new file."""

    path: Place
    before: bytes | None
    after: bytes


@dataclass(frozen=True)
class Swap:
    """One file going from one stored content to another. None is a file that does not exist.

    Attributes:
        mode: Its permissions beforehand. `new_mode` is those afterwards.
    """

    path: str
    before: str | None
    after: str | None
    mode: int | None = None
    new_mode: int | None = None

    @property
    def inverse(self) -> Swap:
        return Swap(self.path, self.after, self.before, self.new_mode, self.mode)


@dataclass
class Review:
    """One proposed change.

    Attributes:
        kind: `improve` or `repair`.
        gain: What the verdict was drawn from, on the run's own scale.
        run: The folder of the run that proposed it.
        state: pending, approved, rejected, expired, superseded or rolled_back.
        by: Who decided. `automatic` says that it was no person.
        shown: When its diff was first shown.
    """

    id: str
    kind: str
    title: str
    verdict: str
    gain: float | None
    evidence: str
    run: str | None
    files: Sequence[Swap]
    created: float
    expires: float
    state: str = "pending"
    by: str | None = None
    note: str = ""
    decided: float | None = None
    automatic: bool = False
    shown: float | None = None

    @property
    def applied(self) -> bool:
        """Whether it was ever approved."""
        return self.state in ("approved", "rolled_back")

    @property
    def against_evidence(self) -> bool:
        return self.verdict.startswith("rejected")


@dataclass(frozen=True)
class Snapshot:
    """The files as they were just before an approval or a rollback. That of an approval has the review's id.

    Attributes:
        holds_change: Whether these files had the review's change in them.
    """

    id: str
    review: str
    time: float
    by: str
    files: Sequence[Swap]
    holds_change: bool


@dataclass
class History:
    """Everything that follows from the ledger.

    Attributes:
        runs: The `started` entry of each run, joined by its `ended` entry if it has one.
        recent: The approvals since the breaker was last reset.
    """

    reviews: dict[str, Review] = field(default_factory=dict)
    snapshots: dict[str, Snapshot] = field(default_factory=dict)
    runs: dict[str, Entry] = field(default_factory=dict)
    recent: list[Review] = field(default_factory=list)
    paused: bool = False

    @classmethod
    def replay(cls, ledger: Iterable[Entry]) -> History:
        history = cls()
        for entry in ledger:
            history._take(entry)
        for review in history.reviews.values():
            if review.state == "pending" and time.time() >= review.expires:
                review.state = "expired"
        return history

    def _take(self, entry: Entry) -> None:
        event, files = entry["event"], [Swap(**swap) for swap in entry.get("files", ())]
        if event in ("started", "ended"):
            self.runs[entry["run"]] = entry | self.runs.get(entry["run"], {})
        elif event == "proposed":
            given: Entry = {item.name: entry[item.name] for item in fields(Review) if item.name in entry}
            given.update(files=files, created=entry["time"])
            self.reviews[entry["id"]] = Review(**given)
        elif event == "reset":
            self.recent, self.paused = [], False
        elif review := self.reviews.get(entry.get("review", "")):
            if event == "shown":
                review.shown = entry["time"]
            elif event in _DECISIONS:
                review.state, review.decided = event, entry["time"]
                review.by, review.note, review.automatic = entry["by"], entry["note"], entry["automatic"]
                self.recent += [review] * (event == "approved")
            if "snapshot" in entry:
                self._take_snapshot(entry, review, files)

    def _take_snapshot(self, entry: Entry, review: Review, files: Sequence[Swap]) -> None:
        restored = self.snapshots.get(entry.get("restores", ""))
        held = restored is not None and review.state == "approved"
        id = entry["snapshot"]
        self.snapshots[id] = Snapshot(id, review.id, entry["time"], entry["by"], files, held)
        if restored:
            review.state = "approved" if restored.holds_change else "rolled_back"
            self.paused |= sum(each.state == "rolled_back" for each in self.recent[-BREAKER_WINDOW:]) >= BREAKER_TRIPS
