"""Guards: reasons to reject a child that cost no rollout."""

from __future__ import annotations

import re
from collections.abc import Sequence

from evoforge.genome import Edit, Genome
from evoforge.mutation.protocol import Scope
from evoforge.tasks.protocol import Rollout

_COPIED_WORDS = 8  # an input this long does not appear in a prompt by chance


def objection(scope: Scope, parent: Genome, child: Genome, max_chars: int | None) -> str:
    """Why the child must not run, or the empty string."""
    for name, text in child.texts.items():
        if name not in parent.texts or not isinstance(text, str):
            return f"{name!r} is not one of the texts"
        if text != parent.texts[name] and (found := _text_objection(scope, name, text, max_chars)):
            return found
    return scope.task.objection(child) or _pin_objection(scope, child)


def copies_example(edit: Edit, shown: Sequence[Rollout]) -> bool:
    """Whether an edit writes the input of an example that its author saw into a text."""
    new, old = _words("".join(edit.added)), _words("".join(edit.removed))
    inputs = (_words(value) for rollout in shown for value in rollout.example.inputs.values())
    return any(value.count(" ") > _COPIED_WORDS and value in new and value not in old for value in inputs)


def _text_objection(scope: Scope, name: str, text: str, max_chars: int | None) -> str:
    seed = scope.task.seed.texts[name]
    if name not in scope.texts:
        return f"the text {name} is pinned"
    if not text.strip():
        return f"the text {name} is empty"
    if len(text) > (limit := max_chars or max(12_000, 2 * len(seed))):
        return f"the text {name} is longer than {limit} characters"
    if lost := sorted(scope.task.placeholders(seed) - scope.task.placeholders(text)):
        return f"the placeholder {lost[0]} is lost"
    return ""


def _pin_objection(scope: Scope, child: Genome) -> str:
    seed = scope.task.seed.harness
    changed = [gene for gene in scope.pinned if getattr(child.harness, gene) != getattr(seed, gene)]
    return f"the gene {changed[0]} is pinned" if changed else ""


def _words(text: str) -> str:
    return " " + " ".join(re.findall(r"\w+", text.lower())) + " "
