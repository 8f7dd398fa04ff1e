"""Filling an example's inputs into a prompt."""

from __future__ import annotations

import re
from collections.abc import Mapping

from evoforge.data.columns import PLACEHOLDER, column_key, placeholders

__all__ = ["fill", "placeholders", "split_head"]


def fill(text: str, inputs: Mapping[str, str]) -> str:
    """Replace each `{name}` or `{{name}}` that names an input. Other braces stay, and so do those in the values."""
    values = {column_key(name): value for name, value in inputs.items()}

    def value(found: re.Match[str]) -> str:
        return values.get(column_key(found[1] or found[2]), found[0])

    return PLACEHOLDER.sub(value, text)


def split_head(text: str, inputs: Mapping[str, str]) -> tuple[str, str]:
    """The lines that are the same for every example, and the rest, from the first line that has a placeholder."""
    for found in PLACEHOLDER.finditer(text):
        if placeholders(found[0], inputs):
            # A line such as `Review:` or `<document>` just above belongs with the placeholder, so cut at a paragraph.
            paragraph = text.rfind("\n\n", 0, found.start())
            cut = paragraph if paragraph >= 0 else max(text.rfind("\n", 0, found.start()), 0)
            return text[:cut].strip(), text[cut:].strip()
    return text.strip(), ""
