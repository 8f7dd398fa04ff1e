"""Finding hard limits, such as `under 300 ms`, in a phrase."""

from __future__ import annotations

import re

from evoforge.results.selection.priority import Limit

_WORDS = {"zero": 0, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7, "eight": 8, "nine": 9}
_WORDS |= {"ten": 10, "fifteen": 15, "twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60}
_WORDS |= {"seventy": 70, "eighty": 80, "ninety": 90}
_SIZES = {"hundred": 100, "k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6}
_PARTS = {"half": 0.5, "quarter": 0.25, "tenth": 0.1}
_SECONDS = {"ms|msecs?|millis|milli-?seconds?": 0.001, "s|secs?|seconds?": 1.0, "mins?|minutes?": 60.0}

_WORD = "|".join(_WORDS)
_DIGITS = r"\d{1,3}(?:,\d{3})+(?:\.\d+)?(?!\d)|\d*\.\d+(?:e-?\d+)?|\d+(?:e-?\d+)?"
_PART = r"(?:(?:a|one) )?(?:half|quarter|tenth)(?: of)?(?: an?)?"
_NUMBER = (
    rf"(?<![\w.])(?<!\d,)(?:{_PART}|{_DIGITS}|(?:{_WORD})(?:[ -](?:{_WORD}))?\b|an?\b)"
    r"(?: ?(?:hundred|thousand|million|k)\b)?"
)
_CALL = (
    r"(?:calls?|requests?|quer(?:y|ies)|runs?|answers?|rollouts?|repl(?:y|ies)|responses?|messages?|questions?|items?)"
)
_PER = (
    rf" ?(?:(?:per|/|for(?: every| each)?|an?|every) ?(?P<calls>{_NUMBER}|hundred|thousand|million|k|1m)?\b ?{_CALL}?)?"
)
_SCORE = r"(?:accura(?:cy|te)|scor(?:e|es|ing)|quality|precision|correct|right|f1)"
_AMOUNTS = [
    ("cost", rf"\$ ?(?P<n>{_NUMBER}){_PER}", 1.0),
    ("cost", rf"(?P<n>{_NUMBER}) ?(?:\$|(?:dollars?|usd|bucks?)\b){_PER}", 1.0),
    ("cost", rf"(?P<n>{_NUMBER}) ?(?:¢|(?:cents?|penn(?:y|ies)|c)\b){_PER}", 0.01),
    *(("latency", rf"(?P<n>{_NUMBER})[ -]?(?:{unit})\b", size) for unit, size in _SECONDS.items()),
    ("tokens", rf"(?P<n>{_NUMBER})[ -]?(?:tokens?|toks?)\b", 1.0),
    ("tokens", rf"(?<=tokens)(?P<gap>[a-z <>=:]{{1,20}}?)(?P<n>{_DIGITS})\b", 1.0),
    ("accuracy", rf"(?P<n>{_NUMBER}) ?(?P<percent>%|percent\b)(?! ?(?:\w+er|less|more|of the (?:cost|price))\b)", 0.01),
    ("accuracy", rf"(?P<n>(?<![\w.,])-?(?:{_DIGITS}))(?= {_SCORE})", 1.0),
    ("accuracy", rf"{_SCORE}(?P<gap>[a-z <>=:]{{1,28}}?)(?P<n>-?(?:{_DIGITS}))(?![\w%]|[.,]\d)", 1.0),
]
_ABOVE = r"at least|minimum(?: of)?|min|above|over|(?:more|greater|higher|longer|slower) than|exceed\w*|beyond|past|>=?"
_BELOW = r"at most|maximum(?: of)?|max|under|below|within|up to|(?:less|fewer|lower|faster|cheaper) than|sub-?|<=?"
_BOUND = re.compile(rf"(?<![a-z])(?:(?P<above>{_ABOVE})|{_BELOW}) ?$")
_AFTER = re.compile(r" ?(?:(?P<above>\+|or (?:more|higher|above)\b)|or (?:less|fewer|faster|under)\b)")
_REFUSED = re.compile(r"\b(?:no|not|never|nothing|cannot|without|avoid|too)\b")
_CLAUSE_END = re.compile(r"[,;|]|\b(?:and|but|with)\b")
_NAMED = re.compile(rf"^ ?(?:{_SCORE}|latency|response time|budget|cost)\b")
_OTHER_RATE = re.compile(r" ?(?:(?:per|/|an?|each) ?)?(?:tokens?|hour|day|week|month|year|total|in total)")


def take_limits(text: str) -> tuple[list[Limit], str]:
    """The limits in a phrase in lower case, and the phrase with `@axis` in the place of each."""
    limits = []
    text = re.sub(r"\bsub[ -]?second\b", "under 1 s", text)
    for axis, pattern, size in _AMOUNTS:
        for found in reversed(list(re.finditer(pattern, text))):
            parts, after = found.groupdict(), text[found.end() :]
            lead = _CLAUSE_END.split(text[: found.start("n") if parts.get("gap") else found.start()])[-1]
            bound = _BOUND.search(lead)
            if (axis == "cost" and _OTHER_RATE.match(after)) or (parts["n"] in ("a", "an") and not bound):
                continue
            if bound:
                at_least = bool(bound["above"]) != bool(_REFUSED.search(lead) or after.startswith(" is too"))
            else:
                at_least = bool(ending["above"]) if (ending := _AFTER.match(after)) else axis == "accuracy"
            if axis == "accuracy" and not at_least:  # nobody wants a low score, so this number is something else
                continue
            value = _value(parts["n"]) * size / (_value(parts.get("calls") or "1") or 1)
            limits.append(Limit(axis, float(f"{value:.12g}"), at_least, bool(parts.get("percent"))))
            text = f"{_BOUND.sub('', text[: found.start()])} @{axis} |{_NAMED.sub('', after)}"
    return limits, text


def _value(number: str) -> float:
    value = 0.0
    for word in re.findall(rf"(?:^-)?(?:{_DIGITS})|[a-z]+", number):
        if word in _SIZES or word in _PARTS:
            value = (value or 1) * (_SIZES | _PARTS)[word]
        elif not word.isalpha() or word in _WORDS:
            value += _WORDS[word] if word in _WORDS else float(word.replace(",", ""))
    return 1.0 if number in ("a", "an") else value
