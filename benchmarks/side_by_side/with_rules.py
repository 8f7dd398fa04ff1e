"""evoforge on the prompt alone, with a scripted reflector, since no embedded model writes edits that help.

The answers and their scores are the real model's, so whether the rules add up is the real model's doing too.
"""

from __future__ import annotations

import re
from collections import Counter

import with_evoforge
from bench import Bench, Found


def search(bench: Bench, *, together: bool) -> Found:
    labels = {row.text: row.expected for row in bench.splits.train}
    counts = Counter(word for text in labels for word in set(_words(text)))
    by_label = Counter((word, label) for text, label in labels.items() for word in set(_words(text)))

    def reflector(prompt: str) -> str:
        """For each failure, a rule that names its two words that say most about its label."""
        rules = []
        for text in filter(labels.__contains__, re.findall(r"^Input: (.*)$", prompt, re.MULTILINE)):
            words = sorted(
                set(_words(text)), key=lambda word: (-by_label[word, labels[text]] / (counts[word] + 5), word)
            )
            rules.append(f"If the request mentions {' or '.join(words[:2])}, answer {labels[text]}.")
        return "\n".join(["<<<<<<< SEARCH", "=======", *rules, ">>>>>>> REPLACE"])

    found = with_evoforge.search(
        bench, reflector, pin=["harness"], operators=["reflect"], meta=False, together=together
    )
    return Found(found.winner, spent=found.spent)


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z]+", text.lower())
