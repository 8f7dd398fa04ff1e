"""`review`, `rollback` and `stats`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from typing import Any

from evoforge.cli.common import emit
from evoforge.errors import UsageError
from evoforge.results.summary import table
from evoforge.review import Review, Reviews, Snapshot, prune, statistics
from evoforge.review.folder import stamp

_DAYS_SHOWN = 14


def review_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("list", "show", "approve", "reject"), default="list")
    parser.add_argument("id", nargs="?", metavar="ID")
    parser.add_argument("--note", default="", help="why; a rejection needs one")
    _add_decision(parser, "approve an item that its verdict rejected")


def review(args: Namespace) -> None:
    reviews = Reviews()
    if args.action == "list":
        items = reviews.items()
        rows = [[r.id, r.state, r.verdict, stamp(r.created), r.by or "", r.title] for r in items]
        lines = table([["id", "state", "verdict", "proposed", "decided by", "change"], *rows])
        emit(args, list(map(review_json, items)), "\n".join(lines) if items else "There is nothing to review here.")
    elif args.id is None:
        raise UsageError(f"Say which: evoforge review {args.action} ID. `evoforge review list` shows the ids.")
    elif args.action == "show":
        item, diff = reviews.get(args.id), reviews.diff(args.id)
        lines = [f"{item.id}: {item.title}", _standing(item, reviews), "", item.evidence, "", diff.rstrip("\n")]
        emit(args, {**review_json(item), "evidence": item.evidence, "diff": diff}, "\n".join(lines))
    elif args.action == "approve":
        item = reviews.approve(args.id, args.by, args.note, anyway=args.anyway)
        emit(args, review_json(item), f"Changed {_paths(item)}. Undo it with: evoforge rollback {item.id}")
    else:
        item = reviews.reject(args.id, args.note, args.by)
        emit(args, review_json(item), f"Rejected {item.id}. No file was changed.")


def rollback_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", metavar="REVIEW", help="a review or a snapshot; with none, list them")
    _add_decision(parser, "restore over later edits, which are kept in a snapshot of their own")


def rollback(args: Namespace) -> None:
    reviews = Reviews()
    if args.id in (None, "list"):
        found = reviews.snapshots()
        rows = [[s.id, stamp(s.time), s.by, "approval" if s.id == s.review else "rollback", _paths(s)] for s in found]
        lines = table([["snapshot", "taken", "by", "before", "files"], *rows])
        emit(args, list(map(asdict, found)), "\n".join(lines) if found else "There are no snapshots here.")
    else:
        kept = reviews.rollback(args.id, args.by, anyway=args.anyway)
        emit(args, asdict(kept), f"Restored {_paths(kept)}. Undo that with: evoforge rollback {kept.id}")


def stats_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--prune", type=float, metavar="DAYS", help="first reduce older raw traces to summaries")
    parser.add_argument("--reset-breaker", action="store_true", help="allow auto-approval again")


def stats(args: Namespace) -> None:
    lines, pruned = [], None
    if args.reset_breaker:
        Reviews().reset_breaker()
    if args.prune is not None:
        pruned = prune(args.prune)
        lines += [f"Pruned {pruned['files']} files, which freed {pruned['bytes']:,} bytes.", ""]
    found = statistics.stats()
    for title, periods in (("day", list(found["days"].items())[-_DAYS_SHOWN:]), ("month", found["months"].items())):
        rows = [[period, *(f"{round(count, 2):.10g}" for count in counts.values())] for period, counts in periods]
        lines += [*table([[title, *(name.replace("_", " ") for name in statistics.COLUMNS)], *rows]), ""] * bool(rows)
    health, conduct = found["health"], found["reviews"]
    verdicts = ", ".join(f"{count} {verdict}" for verdict, count in health["verdicts"].items()) or "none"
    lines += [
        f"Health: {health['status']}. {health['pending']} pending, {health['expired']} expired, "
        f"{health['bytes'] / 1e6:.1f} MB of state. Verdicts: {verdicts}.",
        f"Reviews: {conduct['decided']} decided by people, {conduct['approved']} approved, "
        f"{len(conduct['unread'])} of those unread. {conduct['auto_approved']} auto-approved, "
        f"{len(conduct['against_evidence'])} approved against the evidence, {len(conduct['rolled_back'])} rolled back.",
        f"Recommendation: {found['recommendation']}",
    ]
    emit(args, {**found, "pruned": pruned}, "\n".join(lines))


def review_json(item: Review) -> dict[str, Any]:
    listed = {key: value for key, value in vars(item).items() if key != "evidence"}
    return listed | {"files": [swap.path for swap in item.files]}


def _add_decision(parser: ArgumentParser, anyway: str) -> None:
    parser.add_argument("--by", metavar="NAME", help="who decides (default: your login name)")
    parser.add_argument("--anyway", action="store_true", help=anyway)


def _standing(item: Review, reviews: Reviews) -> str:
    if item.state == "pending" and (changed := reviews.changed(item)):
        return f"It cannot be approved, because {', '.join(changed)} changed after it was proposed."
    if item.decided is None:
        return f"Pending until {stamp(item.expires)}." if item.state == "pending" else f"Expired {stamp(item.expires)}."
    decision = f"{'approved' if item.applied else item.state} by {item.by}, {stamp(item.decided)}".strip()
    return f"It was {decision}{', and rolled back since' * (item.state == 'rolled_back')}. {item.note}".strip()


def _paths(holder: Review | Snapshot) -> str:
    return ", ".join(swap.path for swap in holder.files)
