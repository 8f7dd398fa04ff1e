"""How two genomes differ."""

from __future__ import annotations

import difflib
import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from evoforge.genome import Genome

_SECTION = re.compile(r"^(?:#{1,6} +\S.*|[^\s:][^:\n]{0,60}:[ \t\r]*|<[a-z_-]+>[ \t\r]*)$", re.MULTILINE)
_RULE = re.compile(r"\b(?:must|never)\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")


@dataclass(frozen=True)
class Diff:
    """From one genome to another.

    Attributes:
        texts: The lines of a unified diff, for each text that changed.
        genes: Before and after, for everything else that changed.
        counts: Before and after for lines, tokens (one for four bytes), sections, and sentences with MUST or NEVER.
    """

    texts: Mapping[str, list[str]]
    genes: Mapping[str, tuple[Any, Any]]
    counts: Mapping[str, tuple[int, int]]

    def __repr__(self) -> str:
        lines = []
        for name, changes in self.texts.items():
            lines += [f"--- {name}", f"+++ {name}", *changes, ""]
        lines += [f"{gene}: {shown(before)} -> {shown(after)}" for gene, (before, after) in self.genes.items()]
        if not lines:
            return "The genomes are the same."
        counts = [f"{name:18}{before:>8}{after:>8}" for name, (before, after) in self.counts.items()]
        return "\n".join([*lines, *[""] * bool(self.genes), f"{'':18}{'before':>8}{'after':>8}", *counts])


def diff(before: Genome, after: Genome) -> Diff:
    texts = {}
    for name in {**before.texts, **after.texts}:
        old, new = before.texts.get(name, ""), after.texts.get(name, "")
        if old != new:
            texts[name] = list(difflib.unified_diff(old.split("\n"), new.split("\n"), lineterm="", n=2))[2:]
    was, now = genes(before), genes(after)
    changed = {gene: (was.get(gene), now.get(gene)) for gene in was | now if was.get(gene) != now.get(gene)}
    first, second = _counts(before), _counts(after)
    return Diff(texts, changed, {name: (first[name], second[name]) for name in first})


def genes(genome: Genome, *, defaults: bool = True) -> dict[str, Any]:
    """All that a genome holds but its texts, by dotted name, with or without the genes at their defaults."""
    rest = {name: value for name, value in genome.to_json().items() if name not in ("texts", "harness")}
    return dict(flatten({**(vars(genome.harness) if defaults else genome.harness.to_json()), **rest}))


def flatten(nested: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in nested.items():
        yield from flatten(value, f"{prefix}{name}.") if isinstance(value, Mapping) else [(f"{prefix}{name}", value)]


def shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _counts(genome: Genome) -> dict[str, int]:
    texts = genome.texts.values()
    return {
        "lines": sum(len(text.splitlines()) for text in texts),
        "tokens (about)": sum(math.ceil(len(text.encode(errors="replace")) / 4) for text in texts),
        "sections": sum(len(_SECTION.findall(text)) for text in texts),
        "MUST/NEVER rules": sum(bool(_RULE.search(part)) for text in texts for part in _SENTENCE_END.split(text)),
    }
