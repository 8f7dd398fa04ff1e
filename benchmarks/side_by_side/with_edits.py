"""evoforge on a text alone, with a scripted reflector, since no embedded model writes edits that help.

For each failure the reflector adds one line, made of the words that say most about its label. The answers and their
scores are the real model's, so whether the lines add up is the real model's doing too.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import with_evoforge
from bench import CONCURRENCY, Bench, Found, Option

import evoforge
from evoforge.data import Example
from evoforge.tasks.protocol import Rollout

ARROW = " -> "
TEXT_ALONE = {"operators": ["reflect"], "meta": False}

Line = Callable[[list[str], list[str], str], str]  # from an input's words, the same by how telling they are, its label


def rules(bench: Bench, *, together: bool) -> Found:
    """The lines are rules in the system prompt."""
    reflector = _reflector(
        bench, lambda _, best, label: f"If the request mentions {' or '.join(best[:2])}, answer {label}."
    )
    found = with_evoforge.search(bench, reflector, pin=["harness"], together=together, **TEXT_ALONE)
    return Found(found.winner, spent=found.spent)


def examples(bench: Bench, *, together: bool) -> Found:
    """The lines are short examples, and each is sent as a question and its answer."""
    by_text = {row.text: row for row in (*bench.splits.train, *bench.splits.val)}

    def run(text: str, example: Example) -> Rollout:
        prompt, *lines = filter(None, text.splitlines())
        messages = [{"role": "system", "content": prompt}]
        for question, answer in (line.split(ARROW) for line in lines):
            messages += [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
        reply = bench.answer([*messages, {"role": "user", "content": example.text}])
        return Rollout(example, bench.grade(reply.text.strip(), example), reply.text, usage=reply.usage)

    def evaluator(text: str, row: dict[str, str]) -> tuple[float, dict[str, Any]]:
        rollout = run(text, by_text[row["input"]])
        return rollout.score, {"output": rollout.output, "usage": rollout.usage}

    def line(words: list[str], best: list[str], label: str) -> str:
        return " ".join(word for word in words if word in best[:4]) + ARROW + label

    text = evoforge.evolve(
        bench.prompt,
        bench.splits,
        evaluator=evaluator,
        models={"reflect": [_reflector(bench, line)]},
        budget={"rollouts": bench.rollouts},
        search={"together": together, **TEXT_ALONE},
        concurrency=CONCURRENCY,
        seed=bench.seed,
        verbose=False,
    ).best.genome.texts["prompt"]
    return Found(Option(f"{text.count(ARROW)} examples", lambda example: run(text, example)))


def _reflector(bench: Bench, line: Line) -> Callable[[str], str]:
    labels = {row.text: row.expected for row in bench.splits.train}
    counts = Counter(word for text in labels for word in set(_words(text)))
    by_label = Counter((word, label) for text, label in labels.items() for word in set(_words(text)))

    def reflector(prompt: str) -> str:
        lines = []
        for text in filter(labels.__contains__, re.findall(r"^Input: (.*)$", prompt, re.MULTILINE)):
            words, label = _words(text), labels[text]
            best = sorted(set(words), key=lambda word: (-by_label[word, label] / (counts[word] + 5), word))
            lines.append(line(words, best, label))
        return "\n".join(["<<<<<<< SEARCH", "=======", *lines, ">>>>>>> REPLACE"])

    return reflector


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z]+", text.lower())
