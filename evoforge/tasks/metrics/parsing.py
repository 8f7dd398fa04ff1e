"""Finding the label, the number or the JSON value in what a model wrote, and showing one in feedback."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from evoforge.data.values import fold

_NUMBER = re.compile(
    r"(?P<sign>(?<![\w)])-)?[$€£]?"
    r"(?P<digits>(?:\d{1,3}(?:,\d{3}(?!\d)){1,30}|\d{1,100})(?:\.\d{1,100})?|(?<![\w.])\.\d{1,100})"
    r"(?:(?P<exponent>[eE][+-]?\d{1,2})|/(?P<divisor>[1-9]\d{0,30}))?"
)
_MARKER = re.compile(r"####(?= *-?\$?\d)|\\boxed\{|\banswer(?: is\b|\**:)", re.IGNORECASE)
_FENCE = re.compile(r"```\w*\s(.*?)```", re.DOTALL)


def plain(text: str) -> str:
    """The text folded, without a final full stop or the quotes and emphasis around it."""
    text = fold(text)
    while True:
        if len(text) > 2 and text[0] == text[-1] and text[0] in "\"'`*":
            text = text[1:-1].strip()
        elif len(text) > 1 and text[-1] in ".\u3002" and text[-2] != ".":
            text = text[:-1].strip()
        else:
            return text


def mentions(text: str, phrase: str) -> bool:
    """Whether the phrase is in the text as whole words: `valid` is not in `invalid`, nor `5` in `1.5`."""
    phrase = fold(phrase)
    if not phrase:
        return not text.strip()
    # Scripts from Thai onward in Unicode are mostly written without spaces, so they have no word edges to look for.
    first, last = (edge.isalnum() and edge < "\u0e00" for edge in (phrase[0], phrase[-1]))
    before = r"(?<![^\W_\u0e00-\uffff])" * first + r"(?<!\d[.,])" * phrase[0].isdigit()
    after = r"(?![^\W_\u0e00-\uffff])" * last + r"(?![.,]\d)" * phrase[-1].isdigit()
    return re.search(before + re.escape(phrase) + after, fold(text)) is not None


def numbers(text: str) -> list[Fraction]:
    """The number that the text marks as its answer, or else every number in it."""
    text = re.sub(r"\\d?frac\{(\d+)\}\{(\d+)\}", r"\1/\2", text.replace("\u2212", "-").replace("{,}", ","))
    *before, rest = _MARKER.split(text)
    # In "the answer is 3 + 4 = 7", the answer follows the last equals sign.
    marked = _NUMBER.search(rest.strip().partition("\n")[0].rpartition("=")[2]) if before else None
    return [
        Fraction((found["sign"] or "") + found["digits"].replace(",", "") + (found["exponent"] or ""))
        / int(found["divisor"] or 1)
        for found in ([marked] if marked else _NUMBER.finditer(text))
    ]


def find_json(text: str) -> Any:
    """The JSON value that is the text, is in its code fence, or is amid its prose. Raises `ValueError` if none is."""
    fenced = _FENCE.findall(text)
    starts = sorted(start for bracket in "{[" if (start := text.find(bracket)) >= 0)
    try:
        for candidate in (text, *reversed(fenced)):
            try:
                return json.loads(candidate)
            except ValueError:
                continue
        # Only the first bracket is tried: a later one would pass off a part of a broken object as the whole.
        return json.JSONDecoder().raw_decode(text, starts[0] if starts else len(text))[0]
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def json_objects(text: str) -> Iterator[dict[str, Any]]:
    """Each whole JSON object in a text that may be broken elsewhere. One that wraps a list stands for its items."""
    end = 0
    while (start := text.find("{", end)) >= 0:
        try:
            found, end = json.JSONDecoder().raw_decode(text, start)
        except (ValueError, RecursionError):
            end = start + 1
            continue
        lists = [value for value in found.values() if isinstance(value, list)] if len(found) == 1 else []
        yield from (item for item in (lists[0] if lists else [found]) if isinstance(item, dict))


def same_value(given: Any, wanted: Any) -> bool:
    """For JSON values: text is compared folded, and `true` is not `1`."""
    if isinstance(given, str) and isinstance(wanted, str):
        return fold(given) == fold(wanted)
    return bool(given == wanted) and isinstance(given, bool) == isinstance(wanted, bool)


def shown_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)[:500]


def clipped(text: str, limit: int) -> str:
    half = max(1, limit // 2)
    return text if len(text) <= limit else f"{text[:half]} [...] {text[-half:]}"


def quoted(text: str, limit: int = 300) -> str:
    return f'"{text}"' if len(text) <= limit else f'"{text[:limit]}..."'
