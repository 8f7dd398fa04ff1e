"""Proposed changes to users' files: review, snapshots, and the record of real use (see docs/review.md)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evoforge.review.hook import record_event
    from evoforge.review.item import Change, Review, Snapshot
    from evoforge.review.pruning import prune
    from evoforge.review.queue import Reviews
    from evoforge.review.record import rate, recurring_failures, versions
    from evoforge.review.settings import ReviewSettings
    from evoforge.review.statistics import stats

__all__ = [
    "Change",
    "Review",
    "ReviewSettings",
    "Reviews",
    "Snapshot",
    "prune",
    "rate",
    "record_event",
    "recurring_failures",
    "stats",
    "versions",
]

# Imported on first use, because the hook starts a process for every tool call of an agent.
_HOMES = {
    "hook": ("record_event",),
    "item": ("Change", "Review", "Snapshot"),
    "pruning": ("prune",),
    "queue": ("Reviews",),
    "record": ("rate", "recurring_failures", "versions"),
    "settings": ("ReviewSettings",),
    "statistics": ("stats",),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
