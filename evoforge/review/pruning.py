"""Pruning old raw traces to summaries. It happens only on request."""

from __future__ import annotations

import json
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from evoforge.errors import UsageError
from evoforge.journal import FILE_NAME, is_being_written, journal_lines, parse_events
from evoforge.review.folder import DAY, Entry, Place, stamp
from evoforge.review.record import cause, tracked
from evoforge.review.store import Store, replace_file

_RAW = {"output": None, "feedback": "", "trace": None}


def prune(days: float, root: Place = ".") -> dict[str, int]:
    """Summarise what is older than this many days, and count the `files` that shrank and the `bytes` freed.

    The hook's events become counts by tool, cause and version. Rollouts keep their scores and causes, and lose their
    outputs and traces. Candidates, lineage, reviews and snapshots stay whole.
    """
    if not days >= 0:
        raise UsageError(f"Give the age in days from which to prune, such as 30, not {days}.")
    store, cutoff, freed = Store(root), max(DAY, time.time() - days * DAY), []
    with store.open():
        by_day: defaultdict[str, list[Entry]] = defaultdict(list)
        for entry in tracked(store):
            by_day[entry["day"]].append(entry)
        for day, found in by_day.items():
            if day < stamp(cutoff, "%Y-%m-%d"):  # never today's log, which hooks append to without a lock
                freed.append(_rewrite(store.path / "tracking" / f"{day}.jsonl", _summaries(found)))
        for path in store.path.glob(f"runs/*/{FILE_NAME}"):
            if path.stat().st_mtime <= cutoff and not is_being_written(path.parent):
                events = parse_events(journal_lines(path.parent))
                freed.append(_rewrite(path, (e | _RAW if e["event"] == "rollout" else e for e in events)))
    return {"files": sum(size > 0 for size in freed), "bytes": max(0, sum(freed))}


def _summaries(found: Iterable[Entry]) -> Iterable[Entry]:
    summaries: dict[str, Entry] = {}
    for entry in found:
        kept: Entry = {key: entry[key] for key in ("event", "tool", "note", "versions") if key in entry}
        if entry["event"] == "failure":
            kept["cause"] = cause(entry)
        summary = summaries.setdefault(json.dumps(kept), {"time": entry["time"], **kept, "count": 0})
        summary["count"] += entry.get("count", 1)
    return summaries.values()


def _rewrite(path: Path, lines: Iterable[Entry]) -> int:
    old, new = path.read_bytes(), "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines).encode()
    if new != old:
        replace_file(path, new)
    return len(old) - len(new)
