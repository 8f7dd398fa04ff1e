"""Users' files as a genome's texts. A model sees plain line ends, and the lines that it leaves keep their bytes."""

from __future__ import annotations

import ast
import difflib
import re
import warnings
from collections import Counter
from collections.abc import Iterator

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_END = re.compile(r"\r\n|\r|\n")
_BOM = "\ufeff"


def lines_of(text: str) -> list[str]:
    """Lines with their ends. Unlike `str.splitlines`, it takes no form feed or Unicode separator for an end."""
    return _LINE.findall(text)


def plain(original: str) -> str:
    return _END.sub("\n", original.removeprefix(_BOM))


def restored(original: str, edited: str, whole: str = "") -> str:
    """An edit of `plain(original)` in the original's form.

    A new line gets the original's commonest line end or, if it has none, that of the `whole` which it is part of.
    """
    old, new = lines_of(original.removeprefix(_BOM)), lines_of(edited)
    ends = Counter(_END.findall(original) or _END.findall(whole))
    usual = max(ends, key=ends.__getitem__, default="\n")
    lines = [line.replace("\n", usual) for line in new]
    for tag, i, j, start, end in _opcodes(list(map(plain, old)), new):
        if tag == "equal":
            lines[start:end] = old[i:j]
    return _BOM * original.startswith(_BOM) + "".join(lines)


def changed_lines(old: str, new: str) -> int:
    """How many lines are added, removed or replaced. A replaced line counts once."""
    if old == new:
        return 0
    codes = _opcodes(old.split("\n"), new.split("\n"))
    return sum(max(j - i, end - start) for tag, i, j, start, end in codes if tag != "equal")


def unified_diff(name: str, old: str, new: str) -> str:
    lines = difflib.unified_diff(lines_of(old), lines_of(new), f"a/{name}", f"b/{name}")
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def parse_python(source: str) -> ast.Module | None:
    """The source's tree, or None if it is not Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _opcodes(old: list[str], new: list[str]) -> Iterator[tuple[str, int, int, int, int]]:
    """Matching frequent lines, such as blank ones, takes quadratic time. So it is done only between the rare ones."""
    for tag, i, j, start, end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if tag != "replace":
            yield tag, i, j, start, end
            continue
        for inner, a, b, c, d in difflib.SequenceMatcher(None, old[i:j], new[start:end], False).get_opcodes():
            yield inner, i + a, i + b, start + c, start + d
