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
_MEANS = {"value": ("accuracy", "cost"), "all": ("accuracy", "cost", "latency"), "verbose": ("tokens",)}
_SPELLINGS = {
    "[\u2018\u2019`]": "'",
    "\u2264": "<=",
    "\u2265": ">=",
    r"\bcan'?t\b|\bcan not\b": "cannot",
    r"\bwon'?t\b": "will not",
    r"n't\b|(?:(?<=\bdo)|(?<=\bdoes)|(?<=\bis))nt\b": " not",
    r"\bi'?m\b": "i am",
    r"'re\b": " are",
    r"'ll\b": " will",
    r"'s\b": " is",
    r"\bnot (?:only|just)\b|\bnothing but\b": "",
    r"\s+": " ",
}
_CLAUSE = re.compile(
    r"[,;:|!?()\u2013\u2014]|\.(?!\d)| - |\b(?:but|yet|just|(?:as|so) long as(?= (?:it is|the|we|i)\b)|provided|because|so|while)\b"
    r"|\b(?=then\b)|\band\b(?= (?:i|we|it|do|not|no|keep|make|be|must)\b)"
)
# Ways to rank two wishes. `less` is the one that gives way.
_RANKINGS = [
    r"(?P<more>.*)\b(?:trade|sacrific\w+|give up|swap|lose|pay)\b(?P<less>.+)\bfor\b(?P<also>.+)",
    r"(?P<less>.+)\b(?:less (?:\w+ ){0,2}than|not as \w+ as)\b(?P<more>.+)",
    r"(?P<more>.+)(?:\b(?:over|than|before|beats|trumps|ahead of|above(?! all)|at the (?:expense|cost) of|instead of)\b|>)"
    r"(?P<less>.+)",
]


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
    for pattern, spelt in _SPELLINGS.items():
        text = re.sub(pattern, spelt, text)
    limits, text = take_limits(text)
    if re.search(r"(?<![a-z])\d", text):
        raise NotUnderstood(phrase, "It has a number that is no limit on one call's cost, time, tokens or score.")
    wishes: dict[str, float] = {}
    verbose = False
    for clause in _CLAUSE.split(text):
        for axis, wish in _ranked(clause):
            verbose |= axis == "verbose" and wish > 0
            for meant in _MEANS.get(axis, (axis,)):
                wishes[meant] = max(wish, wishes.get(meant, _WAIVED))
    if not limits and not wishes:
        raise NotUnderstood(phrase)
    if wishes.get("accuracy") == _WAIVED and not any(wishes.values()):  # what is left to want is thrift
        wishes = {"cost": _PLAIN, "latency": _PLAIN} | wishes
    return Priority(wishes, tuple(limits), verbose)


def _ranked(clause: str) -> Iterator[tuple[str, float]]:
    for ranking in _RANKINGS:
        if found := re.fullmatch(ranking, clause):
            more, less = _cues(found["more"] + found.groupdict().get("also", "")), _cues(found["less"])
            if more and less:
                if _says(lexicon.NEGATION, found["more"]) and not _says(lexicon.NEGATION, found["less"]):
                    if "also" not in found.groupdict():
                        break
                    more, less = less, _cues(found["also"])  # "I will not trade accuracy for speed"
                yield from ((cue.axis, _PLAIN) for cue in more)
                yield from ((cue.axis, _WAIVED) for cue in less)
                return
    yield from _wishes(clause)


def _wishes(clause: str) -> Iterator[tuple[str, float]]:
    cues = _cues(clause)
    plain = clause  # without the cues, whose own words must not negate their neighbours
    for cue in cues:
        plain = plain[: cue.start] + "_" * (cue.end - cue.start) + plain[cue.end :]
    for place, cue in enumerate(cues):
        before, after = plain[: cue.start], plain[cue.end :]
        near = plain[cues[place - 1].end if place else 0 : cue.start]
        if re.fullmatch(r" (?:or|nor|and) (?:\w+ )?| ?/? ?", near):  # a list shares what stands before it
            near = before
        if f"@{cue.axis}" in clause and cue.kind != "good":
            continue  # it only names what a limit is on
        praises = (cue.axis, cue.kind) == ("accuracy", "good") and re.match(r" (?:(?:for|on|at|in) )?_", after)
        if praises and cues[place + 1].kind == "topic" and not _says(lexicon.NEGATION, near):
            continue  # "best price"
        strength = _STRESSED if _says(lexicon.STRESS, near + after.partition("_")[0]) else _PLAIN
        strength = _ASIDE if _says(lexicon.ASIDE, near + after.partition("_")[0]) else strength
        wanted = _is_wanted(cue, near, after)
        if cue.axis == "verbose" and _says(f"{lexicon.NEGATION}|{lexicon.DISLIKE}", near):
            yield "tokens", _WAIVED if _says("care|mind", near) else strength
        else:
            yield cue.axis, strength if wanted else _WAIVED


def _is_wanted(cue: _Cue, near: str, after: str) -> bool:
    if cue.kind in ("want", "waive"):
        return cue.kind == "want"
    own = re.sub(r"^(?:[ _]|\b(?:and|or)\b)*", "", after).partition("_")[
        0
    ]  # up to the next cue that is not in its list
    if _says(lexicon.SHRUG_BEFORE, near) or _says(lexicon.SHRUG_AFTER, own):
        return False
    negated = _says(lexicon.NEGATION, near)
    if cue.kind == "bad":
        disliked = _says(lexicon.DISLIKE, near + own) or _says(lexicon.NEGATION, own)
        return (negated or disliked) and not _says(lexicon.TOLERATED, own)
    if cue.kind == "topic":
        return not (_says(lexicon.TOLERATED, own) or _says("sacrifice|give up", near)) or negated
    return not negated or _says("unless|without|compromis\\w+", near)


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
