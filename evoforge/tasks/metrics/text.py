"""Metrics that compare a reply with an expected text: exact, contains, regex, number and f1."""

from __future__ import annotations

import math
import re
from collections import Counter

from evoforge.data import Example, as_text
from evoforge.data.values import Assertion, fold
from evoforge.errors import UsageError
from evoforge.tasks.metrics.parsing import mentions, numbers, plain, quoted
from evoforge.tasks.metrics.protocol import Grade, Metric

CORRECT = Grade(1.0, "Correct.")
_SHORT = 40  # An answer up to this long is taken for a label, and named in a cause.
_TOKEN = re.compile(r"[\u3040-\u9fff]|\d+(?:[.,]\d+)+|[^\W\u3040-\u9fff]+")


def require_expected(metric: Metric, example: Example) -> None:
    if example.expected is None:
        raise UsageError(
            f"The {metric.name} metric needs an expected answer, and {quoted(example.text, 60)} has none. "
            "Set data.expected to the column that holds it, or give a metric of your own that takes none."
        )


class TextMetric(Metric):
    """An expected list holds the accepted answers, and the best match counts."""

    def compare(self, output: str, expected: str) -> Grade:
        raise NotImplementedError

    def check_answer(self, expected: str) -> None:
        """Raise `UsageError` if no output could be compared with this answer."""

    async def grade(self, output: str, example: Example) -> Grade:
        self.check(example)
        grades = [self._judge(example).compare(output, answer) for answer in accepted(example)]
        best = max(grades, key=lambda grade: grade.score)
        if best.score < 1 and not output.strip():
            return Grade(best.score, f"The reply was empty. {best.feedback}", "empty reply")
        return best

    def check(self, example: Example) -> None:
        require_expected(self, example)
        for answer in accepted(example):
            self._judge(example).check_answer(answer)

    def model_answer(self, example: Example) -> str | None:
        return None if isinstance(self._judge(example), Regex) else accepted(example)[0]

    def _judge(self, example: Example) -> TextMetric:
        """This metric, unless the example names its own check."""
        kind = example.expected.kind if isinstance(example.expected, Assertion) else "equals"
        judges = {"equals": self, "contains": Contains(), "icontains": Contains(), "regex": Regex()}
        if kind not in judges:
            raise UsageError(f"The assertion {kind!r} is not one of {', '.join(judges)}. Give a metric of your own.")
        return judges[kind]


def accepted(example: Example) -> list[str]:
    several = isinstance(example.expected, list | tuple) and example.expected
    return [as_text(answer) for answer in (several or [example.expected])]


class Exact(TextMetric):
    name = "exact"
    form = "label"

    def compare(self, output: str, expected: str) -> Grade:
        given, wanted = plain(output), plain(expected)
        if given == wanted:
            return CORRECT
        feedback = f"The right answer is {quoted(expected)}."
        if mentions(given, wanted):
            return Grade(0.0, f"{feedback} The reply has it, but must have nothing else.", "extra words")
        if max(len(given), len(wanted)) <= _SHORT and re.search(r"[^\W\d]", wanted):
            return Grade(0.0, feedback, f"{wanted} taken for {given}")
        return Grade(0.0, feedback, "wrong answer")


class Contains(TextMetric):
    name = "contains"
    form = "mention"

    def compare(self, output: str, expected: str) -> Grade:
        if mentions(output, expected):
            return CORRECT
        cause = f"{fold(expected)} missing" if len(expected) <= _SHORT else "expected text missing"
        return Grade(0.0, f"The reply must contain {quoted(expected)}.", cause)


class Regex(TextMetric):
    name = "regex"

    def check_answer(self, expected: str) -> None:
        try:
            re.compile(expected)
        except re.error as error:
            raise UsageError(f"The expected answer {expected!r} is not a regular expression: {error}.") from None

    def compare(self, output: str, expected: str) -> Grade:
        if re.search(expected, output.strip()):
            return CORRECT
        return Grade(
            0.0, f"The reply must match the regular expression {expected}", f"no match for {expected[:_SHORT]}"
        )


class Number(TextMetric):
    name = "number"
    form = "number"

    def check_answer(self, expected: str) -> None:
        if len(numbers(expected)) != 1:
            raise UsageError(
                f"The number metric needs one number as each expected answer, not {quoted(expected, 60)}. "
                "Write it like 1234.5, or after #### at the end of a worked solution."
            )

    def compare(self, output: str, expected: str) -> Grade:
        [wanted], found = numbers(expected), numbers(output)
        feedback = f"The right answer is {quoted(expected, 1000)}."
        if not found:
            return Grade(0.0, f"The reply has no number. {feedback}", "no number")
        given = found[-1]
        if given == wanted or (
            given.denominator * wanted.denominator > 1 and math.isclose(given, wanted, rel_tol=1e-12)
        ):
            return CORRECT
        cause = "wrong number"
        if given == -wanted:
            cause = "wrong sign"
        elif wanted in found:
            cause = "right number, but not last"
        elif math.isclose(given, wanted, rel_tol=0.01):
            cause = "nearly right"
        return Grade(0.0, f"The reply's answer was read as {float(given):.12g}. {feedback}", cause)


class F1(TextMetric):
    name = "f1"

    def compare(self, output: str, expected: str) -> Grade:
        if plain(output) == plain(expected):
            return CORRECT
        given, wanted = _words(output), _words(expected)
        missing, extra, shared = wanted - given, given - wanted, (given & wanted).total()
        if shared and not missing and not extra:
            return CORRECT
        feedback = f"The right answer is {quoted(expected, 1000)}."
        if not shared:
            return Grade(0.0, feedback, "wrong answer")
        for title, words in (("Missing", missing), ("Extra", extra)):
            if words:
                feedback += f" {title} words: {', '.join(list(words)[:20])}."
        cause = "missing words" if missing.total() >= extra.total() else "extra words"
        return Grade(2 * shared / (given.total() + wanted.total()), feedback, cause)


def _words(text: str) -> Counter[str]:
    return Counter(word for word in _TOKEN.findall(fold(text)) if word not in ("a", "an", "the"))
