"""Choosing the train examples that are shown with an input."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from evoforge.data import Example, as_text
from evoforge.data.splits import kin_keys
from evoforge.data.values import fold
from evoforge.errors import UsageError
from evoforge.genome import Genome

_CHARACTERS = 1000  # of each input column are compared
_MOST_LABELS = 200
_SMOOTHING = 0.1  # the count of a term in a label that never had it
_SHARPNESS = 2.0  # the number of independent terms that an input counts as, since its terms overlap


class DemoPool:
    """The train examples, as demos. An example is never shown its kin: itself, its duplicates or its group."""

    def __init__(self, train: Sequence[Example]) -> None:
        self._train = train
        self._by_id = {example.id: row for row, example in enumerate(train)}
        self._rows: dict[str, list[int]] = defaultdict(list)
        for row, example in enumerate(train):
            for key in kin_keys(example):
                self._rows[key].append(row)

    def choose(self, genome: Genome, example: Example) -> list[Example]:
        """The demos in the order in which they are shown. The most similar of retrieved ones is last."""
        harness = genome.harness
        if not harness.demo_count:
            return []
        kin = {row for key in kin_keys(example) for row in self._rows.get(key, ())}
        if harness.demo_selection == "fixed":
            if unknown := [id for id in genome.demos if id not in self._by_id]:
                raise UsageError(f"The demo {unknown[0]} is not a train example. Use the data that it was evolved on.")
            rows = [row for id in genome.demos if (row := self._by_id[id]) not in kin]
        else:
            rows = self._index.search(example, sorted(kin), harness.demo_count, harness.demo_selection)[::-1]
        return [self._train[row] for row in rows]

    @cached_property
    def _index(self) -> Index:
        return Index(self._train)


class Index:
    """TF-IDF over words and their character 4-grams.

    Where the answers are labels, a term also counts for more the more it keeps to one label: `refund` says more about
    a message than `yesterday`, though both are rare.
    """

    def __init__(self, train: Sequence[Example]) -> None:
        self._train = train
        postings: dict[str, list[int]] = defaultdict(list)
        for row, example in enumerate(train):
            for term in _terms(example):
                postings[term].append(row)
        self._ids = {term: id for id, term in enumerate(postings)}
        self._postings = [np.array(rows) for rows in postings.values()]
        self._sizes = np.array([len(rows) for rows in self._postings], dtype=int)

        answers: dict[str, int] = {}
        self._answers = np.array(
            [answers.setdefault(fold(as_text(e.expected)), len(answers)) for e in train], dtype=int
        )
        labelled = len(answers) <= min(_MOST_LABELS, len(train) / 2)
        self._labels = self._answers if labelled else np.zeros_like(self._answers)
        rows, terms = self._occurrences(list(range(len(postings))))
        self._counts = np.zeros((len(postings), len(answers) if labelled else 1), dtype=np.int32)
        np.add.at(self._counts, (terms, self._labels[rows]), 1)
        self._lengths = np.bincount(rows, minlength=len(train))
        self._totals = self._counts.sum(axis=0) + _SMOOTHING * max(len(postings), 1)
        self._norms = np.sqrt(np.bincount(rows, self._weights(self._counts)[terms], len(train))) + 1e-9

    def search(self, example: Example, kin: list[int], count: int, way: str = "nearest") -> list[int]:
        """The best rows, best first. Ties go to the earlier row."""
        ids = [self._ids[term] for term in _terms(example) if term in self._ids]
        rows, terms = self._occurrences(ids)
        counts = self._counts[ids]
        if kin:  # The example's own label must not steer the search, or train scores would flatter retrieval.
            own = np.isin(rows, kin, kind="table")
            np.subtract.at(counts, (terms[own], self._labels[rows[own]]), 1)
        weights = self._weights(counts)
        scores = np.bincount(rows, weights[terms], len(self._train)) / self._norms
        if way == "likely" and ids:
            scores *= self._odds(counts, kin)[self._labels]
        scores[kin] = -1
        wanted = min(4 * count + 16 if way == "diverse" else count, len(scores) - len(kin))
        if not wanted:
            return []
        best = np.flatnonzero(scores >= np.partition(scores, -wanted)[-wanted])
        best = best[np.argsort(-scores[best], kind="stable")[:wanted]]
        if way != "diverse":
            return [int(row) for row in best]

        # Each demo that is taken halves the worth of the terms that it covers, and of others with its answer.
        slots = np.full(len(scores), wanted)
        slots[best] = np.arange(wanted)
        covers = np.zeros((wanted + 1, len(ids)))
        covers[slots[rows], terms] = 1
        worth = 1 / self._norms[best]
        taken: list[int] = []
        for _ in range(min(count, wanted)):
            gains = (covers[:wanted] * weights).sum(axis=1) * worth
            gains[taken] = -1
            taken.append(int(gains.argmax()))
            weights = weights / (1 + covers[taken[-1]])
            worth[self._answers[best] == self._answers[best[taken[-1]]]] /= 2
        return [int(row) for row in best[taken]]

    def _odds(self, counts: np.ndarray, kin: list[int]) -> np.ndarray:
        """How well each label accounts for the input's terms, by a tempered naive Bayes model of the other rows."""
        totals = self._totals - np.bincount(self._labels[kin], self._lengths[kin], len(self._totals))
        fit = np.log((counts + _SMOOTHING) / totals).mean(axis=0)
        return np.asarray(np.exp(_SHARPNESS * (fit - fit.max())))

    def _occurrences(self, ids: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Each row that has one of these terms, and that term's place in `ids`."""
        rows = np.concatenate([np.zeros(0, dtype=int), *(self._postings[id] for id in ids)])
        return rows, np.repeat(np.arange(len(ids)), self._sizes[ids])

    def _weights(self, counts: np.ndarray) -> np.ndarray:
        """The squared weight of each term, from how many rows of each label have it."""
        total = counts.sum(axis=1)
        rarity = 1 + np.log((1 + len(self._train)) / (1 + total))
        purity = (counts.max(axis=1, initial=0) / (total + 1)) ** 2 if counts.shape[1] > 1 else 1
        return np.asarray(rarity**2 * purity)


def _terms(example: Example) -> list[str]:
    terms = []
    for text in example.inputs.values():
        for word in re.findall(r"\w+|[^\w\s.,]", fold(text[:_CHARACTERS])):
            padded = f" {word} "
            size = 2 if word[0] >= "\u0e00" else 4  # Scripts without spaces have short words within long runs.
            terms += [padded, *(padded[start : start + size] for start in range(len(padded) - size + 1))]
    return list(dict.fromkeys(terms))
