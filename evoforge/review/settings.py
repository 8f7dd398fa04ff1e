"""The `review.*` settings."""

from __future__ import annotations

from dataclasses import dataclass

from evoforge.errors import UsageError


@dataclass
class ReviewSettings:
    """How a proposal enters the queue.

    Attributes:
        days: How long it stays pending before it expires.
        limit: The most pending items. A run that finds the queue full is refused before it spends.
        auto_approve: The gain above which an `accepted` proposal is applied unasked. None is never.
    """

    days: float = 14.0
    limit: int = 20
    auto_approve: float | None = None

    def __post_init__(self) -> None:
        for name in ("days", "limit"):
            if not (type(value := getattr(self, name)) in (int, float) and value > 0):
                raise UsageError(f"review.{name} must be a number above 0, not {value!r}.")
        if (least := self.auto_approve) is not None and not (type(least) in (int, float) and least >= 0):
            raise UsageError(f"review.auto_approve is the gain to exceed, such as 0.1, not {least!r}.")
