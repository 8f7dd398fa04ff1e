"""The Pareto front."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from operator import le
from typing import TypeVar

T = TypeVar("T")


def front(items: Iterable[T], losses: Callable[[T], Sequence[float]]) -> list[T]:
    """The items that no other matches on every loss and beats on one, in order of their losses."""
    kept: list[tuple[tuple[float, ...], T]] = []
    for own, item in sorted(((tuple(losses(item)), item) for item in items), key=lambda pair: pair[0]):
        if not any(other != own and all(map(le, other, own)) for other, _ in kept):
            kept.append((own, item))
    return [item for _, item in kept]
