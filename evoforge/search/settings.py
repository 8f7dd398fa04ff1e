"""The `search.*` and `archive.*` settings."""

from __future__ import annotations

from dataclasses import dataclass, field

from evoforge.data.values import listed
from evoforge.errors import UsageError
from evoforge.mutation import OPERATORS

AXES = ("cost", "latency", "tokens", "length")


@dataclass
class SearchSettings:
    """How to search. The switches are there for ablations.

    Attributes:
        pin: Texts and genes that keep the seed's value. `harness` stands for every gene, demos included.
        target: Stop searching once the leader has probably reached this score.
        perfect_score: The score of a rollout that has nothing to fix.
        max_chars: The longest that a text may grow. None is 12,000 characters, or twice the seed's if that is more.
        test_rows: The most test rows to use. None takes up to 15% of the budget for each of the seed and the winner.
        holdout_rows: The most val rows to run on each held-out model.
        memory: Earlier runs, whose elites, failed edits, bandit evidence and guidance this run starts from.
        bandit: Off, operators and reflection models are drawn uniformly.
        novelty: Off, an edit that is nearly the same as an earlier one is run all the same.
        staging: Off, there is no smoke test and no early stop: every child gets the longest race.
        archive: Off, the parent is always the leader.
        reflection: Off, no operator sees failures' records.
        together: Off, a child is raced whole, and no edits or genes are tested together.
        meta: Off, the reflection prompt is not evolved.
    """

    pin: list[str] = field(default_factory=list)
    operators: list[str] = field(default_factory=lambda: list(OPERATORS))
    target: float | None = None
    perfect_score: float = 1.0
    max_chars: int | None = None
    test_rows: int | None = None
    holdout_rows: int = 40
    memory: list[str] = field(default_factory=list)
    bandit: bool = True
    novelty: bool = True
    staging: bool = True
    archive: bool = True
    reflection: bool = True
    crossover: bool = True
    together: bool = True
    meta: bool = True

    def __post_init__(self) -> None:
        for name in ("pin", "operators", "memory"):
            setattr(self, name, list(map(str, listed(getattr(self, name)))))
        for name in ("max_chars", "test_rows", "holdout_rows"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise UsageError(f"search.{name} must be at least 1, not {value}.")

    @property
    def operator_names(self) -> list[str]:
        switches = {"reflect": self.reflection, "describe": self.reflection, "crossover": self.crossover}
        return [name for name in self.operators if switches.get(name, True)]


@dataclass
class ArchiveSettings:
    """The grid, and what wins a cell.

    Attributes:
        axes: Out of cost (dollars a rollout), latency (seconds), tokens and length (characters of text).
            One that the task does not report is left out, and with none left the axis is length.
        bins: The number of bins on each axis, evenly spaced in the logarithm.
        ranges: The lowest and highest edge by axis. Any other axis gets bins that double, set around the seed.
        objective: `metric`, or `grounded`: the metric less the two penalties.
        latency_penalty: Score lost for each second of latency.
        cost_penalty: Score lost for each dollar that a rollout costs.
    """

    axes: list[str] = field(default_factory=lambda: ["cost", "latency", "tokens"])
    bins: int = 8
    ranges: dict[str, list[float]] = field(default_factory=dict)
    objective: str = "metric"
    latency_penalty: float = 0.01
    cost_penalty: float = 10.0

    def __post_init__(self) -> None:
        if unknown := [axis for axis in (*self.axes, *self.ranges) if axis not in AXES]:
            raise UsageError(f"The archive has no axis {unknown[0]!r}. Choose from {', '.join(AXES)}.")
        if not 1 <= self.bins <= 32:
            raise UsageError(f"archive.bins must be from 1 to 32, not {self.bins}.")
        if self.objective not in ("metric", "grounded"):
            raise UsageError(f"archive.objective must be metric or grounded, not {self.objective!r}.")
        for axis, edges in self.ranges.items():
            if len(edges) != 2 or not 0 < edges[0] < edges[1]:
                raise UsageError(f"archive.ranges.{axis} must be [low, high] with 0 < low < high, not {edges}.")
