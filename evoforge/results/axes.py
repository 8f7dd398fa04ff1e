"""The behaviours that an agent is measured on, in the units that people read them in."""

from __future__ import annotations

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Axis:
    """`scale` turns the journal's unit (dollars a rollout, seconds) into the one that is shown."""

    label: str
    scale: float
    wording: str

    def number(self, value: float | None) -> str:
        return "-" if value is None else figure(value * self.scale)

    def text(self, value: float) -> str:
        return self.wording.format(self.number(value))


AXES = {
    "cost": Axis("cost ($ per 1,000 calls)", 1000, "${} per 1,000 calls"),
    "latency": Axis("latency (ms)", 1000, "{} ms"),
    "tokens": Axis("tokens", 1, "{} tokens"),
    "length": Axis("length (characters)", 1, "{} characters"),
}


def figure(value: float, digits: int = 3) -> str:
    """A number to a few significant digits, never with an exponent."""
    if not value or not math.isfinite(value):
        return f"{value:g}"
    text = f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def score_text(score: float, decimals: int = 3) -> str:
    """Scores are mostly shares of 1, but may be on any scale."""
    return f"{score:.{decimals}f}" if not score or 10**-decimals <= abs(score) < 100 else figure(score, decimals)
