"""A Markdown file as sections that can be edited one at a time, and what an edit must leave alone."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import count, pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from evoforge.tasks.files import changed_lines, lines_of, plain, restored

_FRONT_MATTER = re.compile(
    r"\ufeff?(?:(---|\+\+\+)[ \t]*\r?\n(?:.*?\n)??(?:\1|\.\.\.)[ \t]*(?:\r?\n|\Z)(?:[ \t]*\r?\n)*)?", re.DOTALL
)
_MARKDOWN = MarkdownIt().disable("inline")
_PROBE = "\n\n# probe\n"
_SHORT = 4  # lines under a heading, which may all be replaced


class Document:
    """Front matter is no section, so nothing can change it.

    Attributes:
        sections: By name, each heading with the lines up to the next heading of any level, with plain line ends.
    """

    def __init__(self, text: str) -> None:
        front = _FRONT_MATTER.match(text)
        assert front is not None, "every part of the pattern is optional"
        self._text, self._front, lines = text, front[0], lines_of(text[front.end() :])
        titles = {0: "top"} | dict(_headings(_MARKDOWN.parse(plain("".join(lines)))))
        self._originals: dict[str, str] = {}
        for start, end in pairwise([*titles, len(lines)]):
            stem = "-".join(re.findall(r"\w+", titles[start].lower()))[:40] or "section"
            name = next(n for i in count(1) if (n := stem if i == 1 else f"{stem}-{i}") not in self._originals)
            self._originals[name] = "".join(lines[start:end])
        self.sections = {name: plain(original) for name, original in self._originals.items()}

    def render(self, texts: Mapping[str, str]) -> str:
        """The file with these sections in it."""
        return self._front + "".join(
            original if texts[name] == self.sections[name] else restored(original, texts[name], self._text)
            for name, original in self._originals.items()
        )

    def objection(self, texts: Mapping[str, str], max_lines: int) -> str:
        """Why these sections are no small edit of the file, or the empty string."""
        changed = [name for name, text in self.sections.items() if texts[name] != text]
        for name in changed:
            if problem := _section_objection(self.sections[name], texts[name]):
                return f"the section {name} {problem}"
        was, now = (Counter("\n".join(each.values()).lower().split("\n")) for each in (self.sections, texts))
        if any(now[line] > max(1, was[line]) and len(line.split()) > 2 for line in now):
            return "it repeats a line of the file"
        lines = sum(changed_lines(self.sections[name], texts[name]) for name in changed)
        return f"it changes {lines} lines, and the limit is {max_lines}" if lines > max_lines else ""


class _Outline(NamedTuple):
    """`ends_open` is whether an unclosed fence or comment would swallow a heading that came next."""

    heading: str
    fences: list[str]
    ends_open: bool


@lru_cache(maxsize=512)  # each section is asked about again for every child
def _outline(section: str) -> _Outline:
    tokens, lines = _MARKDOWN.parse(section + _PROBE), section.split("\n")
    first = tokens[0].map if tokens[0].type == "heading_open" else None
    return _Outline(
        "\n".join(lines[: first[1]]) if first and first[0] < len(lines) else "",
        ["\n".join(lines[slice(*token.map)]) for token in tokens if token.type == "fence" and token.map],
        (len(lines) + 1, "probe") not in _headings(tokens),
    )


def heading_of(section: str) -> str:
    """The lines of the heading that the section opens with, if it has one."""
    return _outline(section).heading


def _section_objection(old: str, new: str) -> str:
    was, now = _outline(old), _outline(new)
    if was.heading and now.heading != was.heading:
        return "loses its heading"
    if old.endswith("\n") and not new.endswith("\n"):
        return "runs into the next line"
    kept = iter(now.fences)
    if not all(fence in kept for fence in was.fences):
        return "changes a fenced block"
    if now.ends_open and not was.ends_open:
        return "leaves a block open"
    if _FRONT_MATTER.sub("", new, 1) != new and _FRONT_MATTER.sub("", old, 1) == old:
        return "adds front matter"
    before, after = ([line for line in text.split("\n") if line.strip()] for text in (old, new))
    if len(before) > _SHORT + 1 and 2 * len(set(before) & set(after)) < len(set(before)):
        return "loses more than half of its lines"
    return ""


def _headings(tokens: Sequence[Token]) -> Iterator[tuple[int, str]]:
    for token, title in pairwise(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            yield token.map[0], title.content
