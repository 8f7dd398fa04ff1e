"""How priorities have done in real use, by type of task."""

from __future__ import annotations

import json
import math
import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from typing import Any

from evoforge.errors import UsageError
from evoforge.results.selection import NotUnderstood, read_phrase

FORMAT = 1
DEFAULT_PATH = Path(".evoforge/profile.jsonl")
_Z = 1.96
_STEM = 5  # letters that two forms of a word share
_FILLER = (
    "a about an and are as at be by do for from i in into is it my need of on or our please some task that the these "
    "this to want we with"
)


@dataclass(frozen=True)
class Record:
    """The outcomes of one priority on one type of task. `low` and `high` are Wilson's 95% interval of the `score`."""

    task_type: str
    priority: str
    uses: int
    score: float
    low: float
    high: float
    cost: float | None
    latency: float | None


class Profile:
    """A file of outcomes, one JSON object a line, which is only ever appended to."""

    def __init__(self, path: str | os.PathLike[str] = DEFAULT_PATH) -> None:
        self.path = Path(path).expanduser()

    def record(
        self,
        task_type: str,
        priority: str,
        score: float,
        *,
        description: str = "",
        cost: float | None = None,
        latency: float | None = None,
    ) -> dict[str, Any]:
        """Add one outcome, scored from 0 (or False) to 1 (or True). Phrases of the same meaning count as one."""
        if not task_type.strip() or not priority.strip():
            raise UsageError("Name the type of task, such as `triage`, and the priority that chose the agent.")
        if not 0 <= score <= 1:
            raise UsageError(f"An outcome's score is from 0 to 1, not {score}.")
        if not all(value is None or 0 <= value < math.inf for value in (cost, latency)):
            raise UsageError("Cost (dollars) and latency (seconds) are numbers of 0 or more.")
        try:
            priority = str(read_phrase(priority))
        except NotUnderstood:
            priority = _plain(priority)
        outcome = {"format": FORMAT, "time": datetime.now(UTC).isoformat(timespec="seconds")}
        outcome |= {"task_type": _plain(task_type), "priority": priority, "score": float(score)}
        outcome |= {"description": description, "cost": cost, "latency": latency}
        self._outcomes()  # never append to a file that is something else
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(outcome) + "\n")
        return outcome

    def statistics(self, task_type: str | None = None) -> list[Record]:
        """By type, and within a type the priority with the highest lower bound first: one lucky use proves little."""
        groups = defaultdict(list)
        for outcome in self._outcomes():
            if task_type is None or outcome["task_type"] == _plain(task_type):
                groups[outcome["task_type"], outcome["priority"]].append(outcome)
        records = [_record(*key, outcomes) for key, outcomes in groups.items()]
        return sorted(records, key=lambda record: (record.task_type, -round(record.low, 9), -record.high))

    def suggest(self, task: str) -> Record:
        """The priority that has done best for this type of task, or for the type that this description is most like."""
        if records := self.statistics(task):
            return records[0]
        words: dict[str, set[str]] = defaultdict(set)
        for outcome in self._outcomes():
            words[outcome["task_type"]] |= _stems(f"{outcome['task_type']} {outcome['description']}")
        if not words:
            raise UsageError(f"{self.path} has no outcomes yet. Add some with `evoforge profile record`.")
        spread, asked = Counter(stem for stems in words.values() for stem in stems), _stems(task)
        likeness = {
            name: sum((1 + (stem in _stems(name))) / spread[stem] for stem in sorted(stems & asked))
            for name, stems in words.items()
        }
        closest = [name for name, value in likeness.items() if value and value == max(likeness.values())]
        if len(closest) != 1:
            raise UsageError(f"No one recorded type is like {task!r}. Name one of: {', '.join(closest or words)}.")
        return self.statistics(closest[0])[0]

    def _outcomes(self) -> list[dict[str, Any]]:
        lines = self.path.read_bytes().splitlines() if self.path.exists() else []
        outcomes = []
        for number, line in enumerate(lines, 1):
            try:
                outcomes += [json.loads(line)] if line.strip() else []
                newer = outcomes and outcomes[-1]["format"] > FORMAT
            except (ValueError, KeyError, TypeError):
                raise UsageError(
                    f"Line {number} of {self.path} is not an outcome. Remove it, or use another file."
                ) from None
            if newer:
                raise UsageError(f"{self.path} was written by a newer evoforge. Upgrade to open it.")
        return outcomes


def _record(task_type: str, priority: str, outcomes: list[dict[str, Any]]) -> Record:
    def mean(name: str) -> float | None:
        known = [outcome[name] for outcome in outcomes if outcome[name] is not None]
        return fmean(known) if known else None

    uses, score = len(outcomes), mean("score") or 0.0
    middle = (score * uses + _Z**2 / 2) / (uses + _Z**2)
    half = _Z * math.sqrt(uses * score * (1 - score) + _Z**2 / 4) / (uses + _Z**2)
    low, high = max(0.0, middle - half), min(1.0, middle + half)
    return Record(task_type, priority, uses, score, low, high, mean("cost"), mean("latency"))


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def _stems(text: str) -> set[str]:
    words = set(re.findall(r"[^\W_]+", text.casefold())) - set(_FILLER.split())
    return {re.sub(r"(?<=\w{3})(?:ing|ed|es|e|s)$", "", word)[:_STEM] for word in words}
