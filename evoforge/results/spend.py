"""What a run has spent, worked out from its journal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from evoforge.journal import Event, Journal, parse_events
from evoforge.models.budget import journalled_spend

_TALLY_EVERY = 2000  # lines
_REPORTED_AS = {"tokens": "input_tokens", "usd": "usd"}
_NOTHING: Event = {"rollouts": 0, "tokens": 0, "usd": 0.0, "open": [], "unknown": [], "metered": False}


def spent(lines: Sequence[str]) -> dict[str, float | None]:
    """Rollouts, tokens, dollars and seconds. Tokens and dollars are None if any part of them was never reported."""
    total = _tally(lines)
    in_flight = journalled_spend(total["open"])
    first = None if total["metered"] else next(parse_events(lines, "rollout"), None)
    unknown = {*total["unknown"], *(unit for unit, field in _REPORTED_AS.items() if first and first[field] is None)}
    return {
        "rollouts": total["rollouts"],
        **{unit: None if unit in unknown else total[unit] + getattr(in_flight, unit) for unit in _REPORTED_AS},
        "seconds": next(parse_events(lines[-1:]))["time"] if lines else 0.0,
    }


def keep_tally(journal: Journal) -> None:
    """Journal a subtotal now and then, so that `spent` reads only the end of a long journal."""
    due = _TALLY_EVERY

    def listen(event: Event) -> None:
        nonlocal due
        if event["event"] == "rollout" and len(journal.lines) >= due:
            due = len(journal.lines) + _TALLY_EVERY
            journal.write("tally", **_tally(journal.lines))

    journal.listeners.append(listen)


def _tally(lines: Sequence[str]) -> dict[str, Any]:
    """The last subtotal, with the events after it added. Tokens and dollars leave out the `open` reservations."""
    at = next((i for i in reversed(range(len(lines))) if lines[i].startswith('{"event":"tally"')), -1)
    before = _NOTHING if at < 0 else next(parse_events([lines[at]]))
    events = [*before["open"], *parse_events(lines[at + 1 :], "start", "reserve", "call")]
    calls = {event["call"]: event for event in events if event["event"] == "call"}
    reserved = {event["call"]: event for event in events if event["event"] == "reserve"}
    settled = journalled_spend(event for event in events if event.get("call") in calls)
    unknown = {
        unit
        for unit, field in _REPORTED_AS.items()
        if any(call[field] is None and reserved.get(id, {}).get(unit) is None for id, call in calls.items())
    }
    return {
        "rollouts": before["rollouts"] + sum(event["rollouts"] for event in events if event["event"] == "start"),
        **{unit: before[unit] + getattr(settled, unit) for unit in _REPORTED_AS},
        "open": [event for id, event in reserved.items() if id not in calls],
        "unknown": sorted(unknown.union(before["unknown"])),
        "metered": before["metered"] or any(call["purpose"] == "task" for call in calls.values()),
    }
