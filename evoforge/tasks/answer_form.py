"""What a valid answer looks like, judged without knowing the right one."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from evoforge.tasks.metrics.parsing import find_json, mentions, numbers, plain

_MOST_LABELS = 200
_ANSWER_LINE = re.compile(r"^[ *#]*(?:final )?answer\**:\**", re.IGNORECASE | re.MULTILINE)
_ANSWER_PHRASE = re.compile(r"\banswer(?: is\b:?|\**:\**)", re.IGNORECASE)


@dataclass(frozen=True)
class AnswerForm:
    """A metric's `form`, and the labels if the train answers are a closed set."""

    kind: str = "text"
    labels: tuple[str, ...] = ()

    @classmethod
    def infer(cls, kind: str, answers: Sequence[str]) -> AnswerForm:
        counts = Counter(map(plain, answers))
        # The share of answers seen only once estimates the chance that the next one is new (Good-Turing).
        unseen = sum(count == 1 for count in counts.values()) / max(len(answers), 1)
        closed = 1 < len(counts) <= _MOST_LABELS and unseen <= 0.05 and max(map(len, counts)) <= 60
        if kind not in ("label", "mention") or not closed:
            return cls(kind)
        return cls(kind, tuple(sorted({plain(answer): answer for answer in answers}.values())))

    @property
    def checkable(self) -> bool:
        return bool(self.labels) or self.kind in ("number", "json")

    def correction(self, answer: str) -> str:
        """What to tell a model whose answer is invalid, or the empty string."""
        if self.key(answer) is not None:
            return ""
        if self.labels:
            return f"That is not an allowed answer. Reply with only one of: {', '.join(self.labels)}."
        return f"That is not a valid answer. Reply with only {'a number' if self.kind == 'number' else 'valid JSON'}."

    def key(self, answer: str) -> str | None:
        """What equal answers share in a vote, or None for an invalid answer."""
        if self.kind == "number":
            return str(found[-1]) if (found := numbers(answer)) else None
        if self.kind == "json":
            try:
                return json.dumps(find_json(answer), sort_keys=True)
            except ValueError:
                return None
        if self.kind == "mention" and self.labels:
            return "\n".join(label for label in self.labels if mentions(answer, label)) or None
        key = plain(answer)
        return key if not self.labels or key in self._plain_labels else None

    def after_reasoning(self, reply: str) -> str:
        """The answer at the end of a reply that reasons first."""
        for marker in (_ANSWER_LINE, _ANSWER_PHRASE):
            *before, answer = marker.split(reply)
            if before:
                return answer.strip().partition("\n")[0].strip() if self.labels else answer.strip()
        return reply.strip().rpartition("\n")[2] if self.kind == "label" else reply.strip()

    @cached_property
    def _plain_labels(self) -> frozenset[str]:
        return frozenset(map(plain, self.labels))
