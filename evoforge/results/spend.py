"""What a run has spent, worked out from its journal."""

from __future__ import annotations

from collections.abc import Sequence

from evoforge.journal import parse_events
from evoforge.models.budget import journalled_spend


def spent(lines: Sequence[str]) -> dict[str, float | None]:
    """Rollouts, tokens, dollars and seconds. Tokens and dollars are None if any part of them was never reported."""
    events = list(parse_events(lines, "start", "reserve", "call"))
    known = journalled_spend(events)
    reserved = {event["call"]: event for event in events if event["event"] == "reserve"}
    first = next(parse_events(lines, "rollout"), None)
    metered = any(event["event"] == "call" and event["purpose"] == "task" for event in events)
    reports = [event for event in events if event["event"] == "call"] + ([first] if first and not metered else [])

    def if_known(unit: str, field: str) -> float | None:
        missing = any(e[field] is None and reserved.get(e.get("call"), {}).get(unit) is None for e in reports)
        return None if missing else getattr(known, unit)

    return {
        "rollouts": sum(event["rollouts"] for event in events if event["event"] == "start"),
        "tokens": if_known("tokens", "input_tokens"),
        "usd": if_known("usd", "usd"),
        "seconds": next(parse_events(lines[-1:]))["time"] if lines else 0.0,
    }
