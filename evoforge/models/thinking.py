"""Separating a reasoning model's answer from its thinking."""

from __future__ import annotations

import re

_TAG = re.compile(r"<(/?)(?:think|thinking)>|\[(/?)THINK\]")


def strip_thinking(text: str) -> str:
    """The text after the thinking that leads it.

    A block that is never closed was cut off, so it has no answer after it. A closing tag with no opening one ends a
    block that the chat template opened. Tags inside the answer stay: a proposed prompt may well mention them.
    """
    tag = _TAG.search(text)
    if tag and _closes(tag) and not _quoted(text, tag):
        text = text[tag.end() :].lstrip()
    while (tag := _TAG.match(text.lstrip())) and not _closes(tag):
        _, closed, text = text.partition(tag[0][0] + "/" + tag[0][1:])
        text = text.lstrip() if closed else ""
    return text


def _closes(tag: re.Match[str]) -> bool:
    return bool(tag[1] or tag[2])


def _quoted(text: str, tag: re.Match[str]) -> bool:
    """Whether the tag stands in a code fence or span that is closed after it."""
    return text.count("`", 0, tag.start()) % 2 == 1 and text.count("`", tag.end()) % 2 == 1
