"""Edits: the changes between two genomes' texts, as things that can be put in and taken out."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property

from evoforge.genome.genome import Genome, digest
from evoforge.genome.pieces import join_pieces, split_text, whole_lines

_ANCHORS = 12
_MOST_EDITS = 12  # a change in more places than this is a rewrite, whose parts cannot be assumed to stand alone
_REWORDED = 0.4  # the share of words that a line keeps when it is reworded rather than replaced

Pieces = tuple[str, ...]


@dataclass(frozen=True)
class Edit:
    """Replaces the pieces `removed` by the pieces `added`. Its identity is that content, wherever it lands.

    Attributes:
        target: The name of the text.
        after: The pieces before it, nearest first. An insertion goes after the first that is still there.
    """

    target: str
    removed: Pieces
    added: Pieces
    after: Pieces = field(default=(), compare=False)

    @cached_property
    def id(self) -> str:
        return digest([self.target, self.removed, self.added])

    @cached_property
    def inverse(self) -> Edit:
        return Edit(self.target, self.added, self.removed, self.after)

    def apply(self, pieces: list[str]) -> bool:
        """Change the pieces in place. False, with nothing changed, if the edit does not fit them."""
        if self.removed:
            start = _find(pieces, self.removed)
        elif not self.after:
            start = 0
        else:
            found = (at + 1 for anchor in self.after if (at := _find(pieces, (anchor,))) is not None)
            start = next(found, len(pieces))
        if start is None:
            return False
        pieces[start : start + len(self.removed)] = self.added
        return True

    def __str__(self) -> str:
        removed, added = "".join(self.removed).strip(), "".join(self.added).strip()
        return "\n".join(f"{sign} {text}" for sign, text in (("-", removed), ("+", added)) if text)


def apply_edits(genome: Genome, edits: Iterable[Edit]) -> tuple[Genome, list[Edit]]:
    """The genome with the edits applied in order, and the edits that fitted."""
    changed: dict[str, list[str]] = {}
    applied = []
    for edit in edits:
        if edit.target not in changed:
            changed[edit.target] = list(split_text(genome.texts[edit.target]))
        if edit.apply(changed[edit.target]):
            applied.append(edit)
    return genome.with_texts({name: join_pieces(pieces) for name, pieces in changed.items()}), applied


def edits_between(parent: Genome, child: Genome, *, divisible: bool = True) -> list[Edit]:
    """The smallest edits that stand alone and together turn the parent's texts into the child's."""
    edits = []
    for name, text in child.texts.items():
        if text != parent.texts[name]:
            old, new = split_text(parent.texts[name]), split_text(text)
            parts = list(_text_edits(name, old, new))
            edits += parts if divisible and len(parts) <= _MOST_EDITS else [_one_edit(name, old, new)]
    return edits


def _text_edits(name: str, old: Pieces, new: Pieces) -> Iterator[Edit]:
    for tag, i, j, start, end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if tag != "equal":
            for removed, added in _pair_up(whole_lines(old[i:j]), whole_lines(new[start:end])):
                yield Edit(name, removed, added, new[:start][: -_ANCHORS - 1 : -1])
                start += len(added)


def _pair_up(removed: list[Pieces], added: list[Pieces]) -> list[tuple[Pieces, Pieces]]:
    """Split one changed region into reworded lines, dropped lines and new lines, or leave it whole."""
    pairs: list[tuple[Pieces, Pieces]] = []
    left, dropped = list(added), 0
    for line in removed:
        match = next((i for i, other in enumerate(left) if _likeness(line, other) >= _REWORDED), None)
        if match is None:
            pairs.append((line, ()))
            dropped += 1
        else:
            pairs += [((), other) for other in left[:match]] + [(line, left[match])]
            del left[: match + 1]
    if dropped and added and (dropped > 1 or len(added) == 1):
        return [(sum(removed, ()), sum(added, ()))]
    return pairs + [((), other) for other in left]


def _one_edit(name: str, old: Pieces, new: Pieces) -> Edit:
    changes = [code for code in SequenceMatcher(None, old, new, autojunk=False).get_opcodes() if code[0] != "equal"]
    (_, i, _, start, _), (_, _, j, _, end) = changes[0], changes[-1]
    return Edit(name, old[i:j], new[start:end], new[:start][: -_ANCHORS - 1 : -1])


def _likeness(first: Pieces, second: Pieces) -> float:
    ours, theirs = (set(re.findall(r"\w+", "".join(pieces).lower())) for pieces in (first, second))
    return len(ours & theirs) / max(len(ours | theirs), 1)


def _find(pieces: list[str], run: Pieces) -> int | None:
    at = -1
    try:
        while tuple(pieces[(at := pieces.index(run[0], at + 1)) : at + len(run)]) != run:
            pass
    except ValueError:
        return None
    return at
