"""Reading a phrase by rule, with no model: its limits first, then the wishes in each clause."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from evoforge.errors import UsageError
from evoforge.results.selection import lexicon
from evoforge.results.selection.limits import take_limits
from evoforge.results.selection.priority import Priority

_LONGEST = 1000
_STRESSED, _PLAIN, _ASIDE, _WAIVED = 1.5, 1.0, 0.5, 0.0


class NotUnderstood(UsageError):
    def __init__(self, phrase: str, why: str = "") -> None:
        super().__init__(
            f"The phrase {phrase!r} was not understood.{why and ' ' + why} Use words such as fast, cheap, accurate, "
            "best, concise or verbose, and limits such as 'under 300 ms' or 'at most $1 per 1,000 calls'."
        )


@dataclass(frozen=True)
class _Cue:
    axis: str
    kind: str
    start: int
    end: int


def understand(phrase: str, stored: Mapping[str, Any], model: Any = None) -> Priority:
    """By rule if that works, and otherwise by the given model or one out of a run's `stored` model settings."""
    try:
        return read_phrase(phrase)
    except NotUnderstood:
        from evoforge.results.selection.by_model import read_with_model, reader_settings

        if not phrase.strip() or (settings := reader_settings(stored, model)) is None:
            raise
    return read_with_model(phrase, settings)


def read_phrase(phrase: str) -> Priority:
    """Raises `NotUnderstood` if the phrase states no wish or limit, or holds a number that is no limit."""
    if len(phrase) > _LONGEST:
        raise UsageError(f"The phrase has {len(phrase):,} characters. Say what matters in at most {_LONGEST:,}.")
    text = phrase.casefold()
    for pattern, spelt in lexicon.SPELLINGS.items():
        text = re.sub(pattern, spelt, text)
    limits, text = take_limits(text)
    if re.search(r"(?<![a-z])\d", text):
        raise NotUnderstood(phrase, "It has a number that is no limit on one call's cost, time, tokens or score.")
    wishes: dict[str, float] = {}
    verbose = False
    for clause in re.split(lexicon.CLAUSE_END, text):
        for axis, wish in _ranked(clause):
            verbose |= axis == "verbose" and wish > 0
            for meant in lexicon.MEANS.get(axis, (axis,)):
                wishes[meant] = max(wish, wishes.get(meant, _WAIVED))
    if not limits and not wishes:
        raise NotUnderstood(phrase)
    if wishes.get("accuracy") == _WAIVED and not any(wishes.values()):  # what is left to want is thrift
        wishes = {"cost": _PLAIN, "latency": _PLAIN} | wishes
    return Priority(wishes, tuple(limits), verbose)


def _ranked(clause: str) -> Iterator[tuple[str, float]]:
    """The wishes of a clause, which may set one against another."""
    for found in filter(None, (re.fullmatch(ranking, clause) for ranking in lexicon.RANKINGS)):
        traded = found.groupdict().get("also", "")
        more, less = _cues(found["more"] + traded), _cues(found["less"])
        if not more or not less:
            continue
        if _says(lexicon.NEGATION, found["more"]):  # "fast, but not at the cost of accuracy"
            more, less = (less, _cues(traded)) if traded else (more + less, [])
        evils = _says("rather|better|prefer", found["more"])  # "I would rather wait than be wrong"
        for cues, wanted in ((more, True), (less, False)):
            yield from ((cue.axis, _PLAIN * (wanted != (evils and cue.kind == "bad"))) for cue in cues)
        return
    yield from _wishes(clause)


def _wishes(clause: str) -> Iterator[tuple[str, float]]:
    cues = _cues(clause)
    starts, ends = [0, *(cue.end for cue in cues)], [*(cue.start for cue in cues), len(clause)]
    gaps = [clause[start:end] for start, end in zip(starts, ends, strict=True)]  # the words around the cues

    def listed(place: int) -> bool:
        """Whether this cue and the one before it are a list, which shares the words before and after it."""
        joint = re.fullmatch(r" (or|nor|and) (?:the |too )?| ?/? ?", gaps[place]) if 0 < place < len(cues) else None
        return joint is not None and (joint[1] in ("or", "nor") or cues[place].kind == cues[place - 1].kind)

    for place, cue in enumerate(cues):
        if f"@{cue.axis}" in clause and cue.kind != "good":
            continue  # it only names what a limit is on
        praised = place + 1 < len(cues) and re.fullmatch(r" (?:(?:for|on|at|in) )?", gaps[place + 1])
        if praised and (cue.axis, cue.kind, cues[place + 1].kind) == ("accuracy", "good", "topic"):
            gaps[place + 1] = gaps[place]
            continue  # "best price"
        first, last = place, place + 1
        while listed(first):
            first -= 1
        while listed(last):
            last += 1
        before, after = gaps[first], gaps[last]
        around = before.rpartition(" and ")[2] + " " + after.partition(" and ")[0]
        strength = _ASIDE if _says(lexicon.ASIDE, around) else _STRESSED if _says(lexicon.STRESS, around) else _PLAIN
        if cue.axis == "verbose" and _says(f"{lexicon.NEGATION}|{lexicon.DISLIKE}", before):
            yield "tokens", _WAIVED if _says("care|mind", before) else strength
        else:
            yield cue.axis, strength if _is_wanted(cue.kind, before, after) else _WAIVED


def _is_wanted(kind: str, before: str, after: str) -> bool:
    if kind in ("want", "waive"):
        return kind == "want"
    if _says(lexicon.SHRUG_BEFORE, before) or _says(lexicon.SHRUG_AFTER, after):
        return False
    negated = _says(lexicon.NEGATION, before)
    if kind == "good":
        upheld = _says(lexicon.UPHELD, before) or after.startswith(" enough")
        return upheld if negated else not before.endswith("less ")
    if _says(lexicon.TOLERATED, after) or (_says(lexicon.ACCEPTING, before) and not negated):
        return False
    if kind == "topic":
        return not re.fullmatch(r" ?(?:and )?not (?:about |for |on )?", before)  # "cost, not speed"
    if negated or _says(lexicon.DISLIKE, f"{before} {after}") or _says(lexicon.NEGATION, after):
        return True
    return bool((before + after).strip()) and not _says(lexicon.ALLOWING, before)  # a complaint, unlike "slow but sure"


def _cues(text: str) -> list[_Cue]:
    found = [
        _Cue(axis, kind, *match.span())
        for (axis, kind), pattern in lexicon.CUES.items()
        for match in re.finditer(rf"(?<![@\w])(?:{pattern})\b", text)
    ]
    kept: list[_Cue] = []
    for cue in sorted(found, key=lambda cue: (cue.start, -cue.end)):
        if not kept or cue.start >= kept[-1].end:
            kept.append(cue)
    return kept


def _says(pattern: str, text: str) -> bool:
    return re.search(rf"\b(?:{pattern})\b", text) is not None
