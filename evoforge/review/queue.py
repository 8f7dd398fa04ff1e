"""The review queue: proposing, deciding and undoing."""

from __future__ import annotations

import getpass
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TypeVar

from evoforge.errors import UsageError
from evoforge.genome import digest
from evoforge.review.folder import DAY, Place
from evoforge.review.item import Change, History, Review, Snapshot, Swap
from evoforge.review.settings import ReviewSettings
from evoforge.review.store import Store
from evoforge.tasks.files import unified_diff

T = TypeVar("T")


class Reviews:
    """The proposals of one working folder. Only `approve` and `rollback` write to the user's files.

    An id may be shortened to any start that is unique. `by` is who decides: unless given, the user who is logged in.
    """

    def __init__(self, root: Place = ".") -> None:
        self.store = Store(root)

    def items(self) -> list[Review]:
        """Every item, oldest first."""
        with self.store.open() as history:
            return list(history.reviews.values())

    def get(self, id: str) -> Review:
        with self.store.open() as history:
            return _review(history, id)

    def diff(self, id: str) -> str:
        """The item's change as a unified diff. The first look at a pending one is noted, for `stats`."""
        with self.store.open() as history:
            review = _review(history, id)
            if review.state == "pending" and review.shown is None:
                self.store.write("shown", review=review.id)
            texts = [
                (swap.path, *(self.store.content(id).decode(errors="replace") for id in (swap.before, swap.after)))
                for swap in review.files
            ]
        return "".join(unified_diff(*text) for text in texts)

    def changed(self, review: Review) -> list[str]:
        """The item's files that no longer hold what it was made from."""
        return [swap.path for swap in review.files if self.store.current(swap.path) != swap.before]

    def waiting(self) -> list[Review]:
        """The pending items that can still be approved, because their files have not changed."""
        return [review for review in self.items() if review.state == "pending" and not self.changed(review)]

    def propose(
        self,
        changes: Sequence[Change],
        *,
        kind: str,
        title: str,
        verdict: str,
        gain: float | None = None,
        evidence: str = "",
        run: str | None = None,
        settings: ReviewSettings | None = None,
    ) -> Review:
        """Queue a change. One that failed its test is filed as rejected, so that it can still be read.

        It supersedes pending items that are the same, or were made from another content of one of its files.
        """
        store, expires = self.store, time.time() + DAY * (settings or ReviewSettings()).days
        with store.open(create=True) as history:
            files = [
                Swap(store.name(c.path), None if c.before is None else store.keep(c.before), store.keep(c.after))
                for c in changes
            ]
            id = digest([len(history.reviews), expires])[:8]
            about = {"kind": kind, "title": title, "verdict": verdict, "gain": gain, "evidence": evidence, "run": run}
            store.write("proposed", id=id, **about, expires=expires, files=list(map(asdict, files)))
            if verdict in ("rejected_regression", "rejected_overfitting"):
                store.write("rejected", review=id, by="evoforge", note=f"The verdict is {verdict}.", automatic=True)
            else:
                paths = {swap.path for swap in files}
                for old in history.reviews.values():
                    if old.state == "pending" and (old.files == files or paths.intersection(self.changed(old))):
                        store.write("superseded", review=old.id, by="evoforge", note=f"By {id}.", automatic=True)
        return self.get(id)

    def approve(self, id: str, by: str | None = None, note: str = "", *, anyway: bool = False) -> Review:
        """Take a snapshot and apply all the files, or none. `anyway` overrules a rejection by the verdict."""
        with self.store.open() as history:
            review = _review(history, id)
            if review.state == "rejected" and review.automatic:
                if not anyway:
                    raise UsageError(f"{review.id} has the verdict {review.verdict}. Add --anyway to apply it.")
            else:
                _require_pending(review)
            self._apply(review, _who(by), note, automatic=False)
        return self.get(review.id)

    def auto_approve(self, id: str, threshold: float, test_is_fresh: bool) -> str:
        """Approve the item if the evidence allows that without a person. Returns why not, or the empty string."""
        with self.store.open() as history:
            review = _review(history, id)
            obstacles = {
                f"it is {review.state}": review.state != "pending",
                f"its verdict is {review.verdict}, not accepted": review.verdict != "accepted",
                f"its gain is not above {threshold:g}": review.gain is None or review.gain <= threshold,
                "an earlier run has used its test set": not test_is_fresh,
                "the breaker has paused auto-approval (see `evoforge stats`)": history.paused,
                "a file changed during the run": bool(self.changed(review)),
            }
            if not (reason := next((reason for reason, holds in obstacles.items() if holds), "")):
                self._apply(review, "auto-approval", f"The gain is above {threshold:g}.", automatic=True)
        return reason

    def reject(self, id: str, note: str, by: str | None = None) -> Review:
        if not note.strip():
            raise UsageError("A rejection needs a note that says why: add --note 'the reason'.")
        with self.store.open() as history:
            review = _review(history, id)
            _require_pending(review)
            self.store.write("rejected", review=review.id, by=_who(by), note=note, automatic=False)
        return self.get(review.id)

    def snapshots(self) -> list[Snapshot]:
        """Every snapshot, oldest first."""
        with self.store.open() as history:
            return list(history.snapshots.values())

    def rollback(self, id: str, by: str | None = None, *, anyway: bool = False) -> Snapshot:
        """Restore a snapshot's bytes and modes. Returns the snapshot of what they replace, which can be restored too.

        A file that was edited afterwards is refused, unless `anyway`: then its edits are in the new snapshot.
        """
        with self.store.open() as history:
            old = _find(history.snapshots, id, "snapshot", "`evoforge rollback` lists them")
            review = history.reviews[old.review]
            if not old.holds_change and review.state == "rolled_back" and not anyway:
                raise UsageError(f"{review.id} has been rolled back already. `evoforge rollback` lists the snapshots.")
            edited = [swap.path for swap in old.files if self.store.current(swap.path) != swap.after]
            if edited and not anyway:
                raise UsageError(
                    f"{', '.join(edited)} changed after {old.id}, so nothing was restored. Roll back any later "
                    "approval first, or add --anyway, which keeps the later edits in a snapshot of their own."
                )
            new = f"{review.id}-{1 + sum(each.review == review.id for each in history.snapshots.values())}"
            targets = [(swap.path, swap.before, swap.mode) for swap in old.files]
            self.store.change(targets, "restored", review=review.id, snapshot=new, restores=old.id, by=_who(by))
            return self.store.history().snapshots[new]

    def reset_breaker(self, by: str | None = None) -> None:
        """Allow auto-approval again, and forget the rollbacks so far."""
        with self.store.open(create=True):
            self.store.write("reset", by=_who(by))

    def _apply(self, review: Review, by: str, note: str, *, automatic: bool) -> None:
        if changed := self.changed(review):
            raise UsageError(
                f"{', '.join(changed)} changed after {review.id} was proposed, so nothing was applied. "
                f"Run `evoforge {review.kind}` again."
            )
        targets = [(swap.path, swap.after, None) for swap in review.files]
        decision = {"by": by, "note": note, "automatic": automatic}
        self.store.change(targets, "approved", review=review.id, snapshot=review.id, **decision)


def _review(history: History, id: str) -> Review:
    return _find(history.reviews, id, "review", "`evoforge review list`, in the folder where you ran, shows them")


def _find(known: Mapping[str, T], id: str, what: str, hint: str) -> T:
    matches = [key for key in known if id and key.startswith(id)]
    if not matches or not all(key.startswith(matches[0]) for key in matches):
        raise UsageError(f"{'More than one' if matches else 'No'} {what} has an id that begins with {id!r}. {hint}.")
    return known[id if id in known else matches[0]]


def _require_pending(review: Review) -> None:
    if review.state != "pending":
        fix = f" Run `evoforge {review.kind}` again for a fresh proposal." * (review.state == "expired")
        raise UsageError(f"{review.id} is {review.state.replace('_', ' ')}, and only a pending item is decided.{fix}")


def _who(by: str | None) -> str:
    try:
        return by or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()}"
