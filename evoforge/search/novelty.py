"""The novelty gate: has nearly this edit been tried before?"""

from __future__ import annotations

import re
from collections import Counter, defaultdict

from evoforge.genome import Edit

_ALIKE = 0.8  # the Jaccard similarity from which two edits count as one
_RECENT = 64  # edits kept for each n-gram, so that common phrases do not slow a long run down

Gram = tuple[str, ...]


class Novelty:
    """Compares the word trigrams that an edit adds and removes with those of earlier edits.

    It looks at the edit alone: a threshold on whole texts would reject every small change to a long one.
    """

    def __init__(self) -> None:
        self._sizes: dict[str, int] = {}
        self._holders: defaultdict[Gram, list[str]] = defaultdict(list)

    def add(self, edit: Edit) -> None:
        if edit.id not in self._sizes:
            grams = _changed_grams(edit)
            self._sizes[edit.id] = len(grams)
            for gram in grams:
                self._holders[gram] = [*self._holders[gram][-_RECENT:], edit.id]

    def twin(self, edit: Edit) -> str | None:
        """The id of an earlier edit that is this one, or nearly."""
        if edit.id in self._sizes:
            return edit.id
        grams = _changed_grams(edit)
        shared = Counter(other for gram in grams for other in self._holders.get(gram, ()))
        alike = [
            other for other, count in shared.items() if count >= _ALIKE * (len(grams) + self._sizes[other] - count)
        ]
        return min(alike, default=None)


def _changed_grams(edit: Edit) -> set[Gram]:
    removed, added = _grams(edit.removed), _grams(edit.added)
    return {(edit.target, "-", *gram) for gram in removed - added} | {(edit.target, "+", *g) for g in added - removed}


def _grams(pieces: tuple[str, ...]) -> set[tuple[str, ...]]:
    words = ["", *re.findall(r"\w+|[^\w\s.,]", "".join(pieces).lower()), ""]
    return set(zip(words, words[1:], words[2:], strict=False))
