"""Search-and-replace patches, with which a reflector edits a long text without repeating it."""

from __future__ import annotations

import re

PATCH_FORM = "<<<<<<< SEARCH\nlines copied exactly from the text\n=======\nthe lines that replace them\n>>>>>>> REPLACE"

_MARKER = re.compile(r"^(?:<{5,} ?SEARCH|>{5,} ?REPLACE)[ \t]*$", re.MULTILINE)
_PATCH = re.compile(r"^<{5,} ?SEARCH[ \t]*\n(.*?)^={7}[ \t]*\n(.*?)^>{5,} ?REPLACE[ \t]*$", re.MULTILINE | re.DOTALL)


class UnusableReply(Exception):
    """A reflector's reply holds no new text that can be trusted. The message says why."""


def has_patches(reply: str) -> bool:
    return _MARKER.search(reply) is not None


def apply_patches(reply: str, text: str) -> tuple[str, str]:
    """The text with every patch in the reply applied, and what the reply says before them.

    Each search must match exactly one place. An empty search appends. The text keeps its line ends.
    """
    patches = list(_PATCH.finditer(reply))
    if 2 * len(patches) != len(_MARKER.findall(reply)) or any(re.search(r"^={7}\s*$", p[2], re.M) for p in patches):
        raise UnusableReply("a patch is incomplete")
    newline = "\r\n" if "\r\n" in text else "\n"
    for patch in patches:
        search, replace = (part.removesuffix("\n").replace("\n", newline) for part in patch.groups())
        if not search.strip():
            body = text.rstrip("\r\n")
            text = body + newline + replace + text[len(body) :]
        elif (count := text.count(search)) != 1:
            raise UnusableReply(f"a patch matches {count} places, not one")
        else:
            whole_lines = not replace and newline + search + newline in newline + text
            text = text.replace(search + newline if whole_lines else search, replace)
    return text, reply[: patches[0].start()].strip().rstrip("`").strip()
