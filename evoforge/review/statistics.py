"""History, health, and a review of the reviews."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from evoforge.review.folder import Place, stamp
from evoforge.review.item import History, Review
from evoforge.review.queue import Reviews
from evoforge.review.record import tracked

COLUMNS = ("runs", "rollouts", "usd", "proposed", "approved", "rejected", "rolled_back", "tool_calls", "tool_failures")
_ENOUGH = 5  # decisions by people, before anything is said of their habits
_GLANCE = 5.0  # seconds between a diff's first showing and its approval, in which it cannot have been read
_STAMPED = 0.8  # the share of decisions that are unread approvals, from which reviewing is rubber-stamping
_LATELY = 5  # runs


def stats(root: Place = ".") -> dict[str, Any]:
    """`days` and `months` of counts, `health`, `reviews` and a `recommendation`, as JSON."""
    reviews = Reviews(root)
    with reviews.store.open() as history:
        periods: defaultdict[str, dict[str, float]] = defaultdict(lambda: dict.fromkeys(COLUMNS, 0))
        for seconds, column, amount in _facts(history, reviews):
            day = stamp(seconds, "%Y-%m-%d")
            periods[day][column] += amount
            periods[day[:7]][column] += amount
    items = list(history.reviews.values())
    health, conduct = _health(history, reviews), _conduct(items)
    return {
        "days": {day: periods[day] for day in sorted(periods) if len(day) > 7},
        "months": {month: periods[month] for month in sorted(periods) if len(month) == 7},
        "health": health,
        "reviews": conduct,
        "recommendation": " ".join(_advice(health, conduct)) or "Nothing needs changing.",
    }


def _facts(history: History, reviews: Reviews) -> Iterator[tuple[float, str, float]]:
    for run in history.runs.values():
        yield run["time"], "runs", 1
        for unit in ("rollouts", "usd"):
            yield run["time"], unit, run.get("spent", {}).get(unit) or 0
    for review in history.reviews.values():
        yield review.created, "proposed", 1
        if review.decided and review.state != "superseded":
            yield review.decided, "approved" if review.applied else "rejected", 1
    for snapshot in history.snapshots.values():
        if snapshot.holds_change:
            yield snapshot.time, "rolled_back", 1
    for entry in tracked(reviews.store):
        if entry["event"] in ("success", "failure"):
            yield entry["time"], "tool_calls", entry.get("count", 1)
            yield entry["time"], "tool_failures", entry.get("count", 1) * (entry["event"] == "failure")


def _health(history: History, reviews: Reviews) -> dict[str, Any]:
    states = Counter(review.state for review in history.reviews.values())
    verdicts = [run["verdict"] for run in history.runs.values() if "verdict" in run]
    stale = [review.id for review in history.reviews.values() if review.state == "pending" and reviews.changed(review)]
    failing = verdicts[-_LATELY:].count(None) > _LATELY / 2
    return {
        "status": "paused" if history.paused else "failing" if failing else "ok",
        "auto_approval_paused": history.paused,
        "runs_failing": failing,
        "verdicts": dict(Counter(verdict or "none" for verdict in verdicts)),
        "pending": states["pending"],
        "stale": stale,
        "expired": states["expired"],
        "bytes": sum(path.stat().st_size for path in reviews.store.path.rglob("*") if path.is_file()),
    }


def _conduct(items: Sequence[Review]) -> dict[str, Any]:
    by_people = [review for review in items if review.decided and not review.automatic]
    unread = [r.id for r in by_people if r.applied and (r.shown is None or (r.decided or 0) - r.shown < _GLANCE)]
    return {
        "decided": len(by_people),
        "approved": sum(review.applied for review in by_people),
        "auto_approved": sum(review.applied and review.automatic for review in items),
        "unread": unread,
        "rubber_stamping": len(by_people) >= _ENOUGH and len(unread) >= _STAMPED * len(by_people),
        "against_evidence": [review.id for review in items if review.applied and review.against_evidence],
        "rolled_back": [review.id for review in items if review.state == "rolled_back"],
    }


def _advice(health: dict[str, Any], conduct: dict[str, Any]) -> Iterator[str]:
    if health["auto_approval_paused"]:
        yield (
            "Repeated rollbacks have paused auto-approval. Add evals or tests that would have caught those changes, "
            "then run `evoforge stats --reset-breaker`."
        )
    elif conduct["rolled_back"]:
        yield f"Add an eval or a test for what made you roll back {', '.join(conduct['rolled_back'][-3:])}."
    if conduct["rubber_stamping"]:
        yield (
            f"{len(conduct['unread'])} of {conduct['decided']} decisions were approvals of a diff that was not read. "
            "Run `evoforge review show ID` first."
        )
    if against := conduct["against_evidence"]:
        yield f"Look again at {', '.join(against[-3:])}: approved against the verdict."
    if health["runs_failing"]:
        yield "Most recent runs ended without a verdict. `evoforge status` on a folder in .evoforge/runs says why."
    if health["expired"] > conduct["decided"]:
        yield "More items expire than are decided. Review more often, or run less."
    if health["stale"]:
        yield f"Reject {', '.join(health['stale'])}: the files have changed since."
