"""A scripted classification task that never runs out of rules to find, for the benchmarks of the engine itself."""

from __future__ import annotations

import random
import re
import zlib

TOPICS = 3000
_WORDS = ("Topic", "Theme", "Matter", "Subject", "Issue", "Field", "Area", "Kind")  # only the first makes a rule help
_RULES = random.Random(0)


def rows(count: int) -> list[dict[str, str]]:
    questions = (f"Case {i}, topic: {int(TOPICS ** (i * 0.618034 % 1))}" for i in range(count))
    return [{"input": question, "expected": _label(question)} for question in questions]


def is_right(prompt: str, question: str) -> bool:
    known = f"Topic {question.split()[-1]} " in prompt
    return zlib.crc32(question.encode()) / 2**32 < (0.9 if known else 0.3)


def answer(messages: list[dict[str, str]]) -> str:
    question = messages[-1]["content"].partition("\n")[0]
    return _label(question) if "topic: " in question and is_right(messages[0]["content"], question) else "none"


def reflect(request: str) -> str:
    word, topics = _RULES.choice(_WORDS), re.findall(r"topic: (\d+)", request) or [0]
    rules = "\n".join(f"{word} {topic} needs rule {_RULES.getrandbits(20)}." for topic in topics)
    return f"<<<<<<< SEARCH\n=======\n{rules}\n>>>>>>> REPLACE"


def _label(question: str) -> str:
    return f"class {int(question.split()[-1]) % 20}"
