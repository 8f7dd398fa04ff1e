"""Reading new texts out of a reflector's reply."""

from __future__ import annotations

import re
from collections.abc import Mapping

from evoforge.mutation.patches import UnusableReply, apply_patches, has_patches

_FENCE = re.compile(r"^[ \t]*(`{3,})([^`\n]*)$")
_INLINE = re.compile(r"(`{3,})(?:[\w+-]*\n)?(.+?)\1(?!`)", re.DOTALL)
_CHOICE = re.compile(r"^[^\w\n]*edit[^\w\n]*:[ \t*`'\"]*(.+?)[ \t*`'\".]*$", re.IGNORECASE | re.MULTILINE)
_CHATTER = re.compile(r"\W*(sure|certainly|of course|okay|ok|here|i|sorry|unfortunately|as an|diagnosis)\b", re.I)


def read_reply(reply: str, texts: Mapping[str, str]) -> tuple[dict[str, str], str]:
    """The texts that the reply rewrites, out of those that it may, and its reasoning.

    A line `Edit: NAME` says which text follows. The text is a fenced block, or search-and-replace patches.
    """
    reply = reply.replace("\r\n", "\n")
    choices = [match for match in _CHOICE.finditer(reply) if match[1] in texts]
    if not choices:
        if len(texts) > 1:
            raise UnusableReply("the reply does not say which text it edits")
        [(name, old)] = texts.items()
        text, reasoning = _read_text(reply, old)
        return {name: text}, reasoning
    rewritten, thoughts = {}, [reply[: choices[0].start()].strip()]
    for choice, end in zip(choices, [*(match.start() for match in choices[1:]), len(reply)], strict=True):
        rewritten[choice[1]], thought = _read_text(reply[choice.end() : end], texts[choice[1]])
        thoughts.append(thought)
    return rewritten, "\n".join(filter(None, thoughts))


def fenced(text: str) -> str:
    """The text in a fence that is longer than any run of backticks in it."""
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`+", text)), 0)
    return f"{fence}\n{text}\n{fence}"


def _read_text(reply: str, old: str) -> tuple[str, str]:
    if has_patches(reply):
        return apply_patches(reply, old)
    text, reasoning = _read_block(reply, old) if "```" in reply else (reply, "")
    if not text.strip():
        raise UnusableReply("the reply is empty")
    if text is reply and _CHATTER.match(reply) and not _CHATTER.match(old):
        raise UnusableReply("the reply has no fenced block")
    # The white space around a text is the user's, and no model can be relied on to repeat it.
    lead, trail = old[: len(old) - len(old.lstrip())], old[len(old.rstrip()) :] if old.strip() else ""
    text = text.strip().replace("\n", "\r\n") if "\r\n" in old else text.strip()
    return lead + text + trail, reasoning.strip()


def _read_block(reply: str, old: str) -> tuple[str, str]:
    lines = reply.split("\n")
    fences = [(i, len(match[1]), match[2].strip()) for i, line in enumerate(lines) if (match := _FENCE.match(line))]
    if len(fences) < 2:
        inline = list(_INLINE.finditer(reply))
        if len(inline) != 1 or "```" in reply[inline[0].end() :]:
            raise UnusableReply("a fenced block is never closed")
        return inline[0][2], reply[: inline[0].start()]
    blocks = _outer_blocks(fences)
    if len(blocks) > 1 and "```" in old and not any("```" in "\n".join(lines[i + 1 : j]) for i, j in blocks):
        blocks = [(blocks[0][0], blocks[-1][1])]  # the text's own bare fences, inside a fence of the same length
    found = [("\n".join(lines[i + 1 : j]), "\n".join(lines[:i])) for i, j in blocks]
    changed = [block for block in found if block[0].strip() != old.strip()] or found[-1:]
    if len(changed) > 1:
        raise UnusableReply("the reply has several fenced blocks, and any could be the new text")
    return changed[0]


def _outer_blocks(fences: list[tuple[int, int, str]]) -> list[tuple[int, int]]:
    """The first and last line of each outermost block. A fence with a language tag always opens one."""
    blocks, opened = [], list[tuple[int, int]]()
    for line, length, tag in fences:
        if opened and length < opened[0][1]:
            continue
        if tag or not opened:
            opened.append((line, length))
        elif len(opened) > 1:
            opened.pop()
        else:
            blocks.append((opened.pop()[0], line))
    if opened:
        raise UnusableReply("a fenced block is never closed")
    return blocks
