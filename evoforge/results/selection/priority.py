"""What a user wants from an agent."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from evoforge.results.axes import AXES, figure

KEYWORDS = {"accuracy": "accurate", "cost": "cheap", "latency": "fast", "tokens": "concise"}
_UNSAID_ACCURACY, _WAIVED_ACCURACY = 0.2, 0.05  # next to 1 for a wish: nobody wants wrong answers


@dataclass(frozen=True)
class Limit:
    """A hard bound, in score, dollars a call, seconds or tokens. `percent` says that a score was written as one."""

    axis: str
    value: float
    at_least: bool = False
    percent: bool = False

    def excess(self, value: float) -> float:
        """How far past the bound a value is, as a share of the bound. It is 0 for one that meets it."""
        return max(0.0, (self.value - value if self.at_least else value - self.value) / (abs(self.value) or 1))

    def __str__(self) -> str:
        side = "at least" if self.at_least else "at most"
        if self.axis == "accuracy":
            return f"score {side} {figure(self.value)}"
        return f"{side} {AXES[self.axis].text(self.value)}"


@dataclass(frozen=True)
class Priority:
    """A phrase as it was read.

    Attributes:
        wishes: How much each of accuracy, cost, latency and tokens was asked for. 0 is one that was waived.
        verbose: The wish on tokens is for more of them.
        reader: `rules`, or the name of the model that read the phrase.
    """

    wishes: Mapping[str, float]
    limits: tuple[Limit, ...] = ()
    verbose: bool = False
    reader: str = "rules"

    @property
    def weights(self) -> dict[str, float]:
        """The share of each axis in the distance to the target. With no wish at all, accuracy has it all."""
        weights = {axis: self.wishes.get(axis, 0.0) for axis in KEYWORDS}
        weights["accuracy"] = self.wishes.get("accuracy", _UNSAID_ACCURACY) or _WAIVED_ACCURACY
        return {axis: weight / sum(weights.values()) for axis, weight in weights.items()}

    def __str__(self) -> str:
        """A standard wording, which phrases of the same meaning share."""
        words = KEYWORDS | ({"tokens": "verbose"} if self.verbose else {})
        levels = sorted({wish for wish in self.wishes.values() if wish}, reverse=True)
        ranks = [" and ".join(words[axis] for axis in words if self.wishes.get(axis) == level) for level in levels]
        return ", ".join([", then ".join(ranks) or "accurate", *map(str, self.limits)])
