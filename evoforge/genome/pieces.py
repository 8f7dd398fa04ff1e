"""Cutting a text into the pieces that an edit can add or remove without breaking its neighbours."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

_PIECE = re.compile(
    r"""\s*(?:
        (?P<fence>`{3,}|~{3,}).*?\n[ \t]*(?P=fence)(?=\s|\Z)   # a fenced block stays whole
      | \S.*?(?:                                               # or text, up to:
            (?<=[^\d\s][.!?])(?=[ ]+[^\sa-z])                  #   the end of a sentence, but not of "1." or "e.g."
          | (?<=\w{4}[.!?])(?=[ ]+\S)
          | (?=[ \t\r]*\n) | \Z                                #   or the end of the line
        )
    )|\s+""",
    re.VERBOSE | re.DOTALL,
)


@lru_cache(maxsize=512)
def split_text(text: str) -> tuple[str, ...]:
    """Sentences, lines and fenced blocks, each with the white space before it. The first gets a line break."""
    return tuple(match.group() for match in _PIECE.finditer("\n" + text)) if text else ()


def join_pieces(pieces: Iterable[str]) -> str:
    """The inverse of `split_text`."""
    return "".join(pieces).removeprefix("\n")


def whole_lines(pieces: Iterable[str]) -> list[tuple[str, ...]]:
    """Group new pieces into the smallest runs that make sense alone.

    A new line keeps its sentences and its indented continuation, and a heading or lead-in keeps what follows it.
    Sentences that extend an existing line stand alone.
    """
    groups: list[list[str]] = []
    for piece in pieces:
        if groups and "\n" in groups[-1][0] and (_continues(piece) or _leads_in(groups[-1])):
            groups[-1].append(piece)
        else:
            groups.append([piece])
    return [tuple(group) for group in groups]


def _continues(piece: str) -> bool:
    space = piece[: len(piece) - len(piece.lstrip())]
    return not space.endswith("\n") or not piece.strip()


def _leads_in(group: list[str]) -> bool:
    return group[-1].endswith(":") or group[-1].lstrip().startswith("#")
