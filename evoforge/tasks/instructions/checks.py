"""Checking an answer: by parsing where that can settle it, and otherwise by the judge."""

from __future__ import annotations

from evoforge.data import Example
from evoforge.errors import UsageError
from evoforge.models import Gateway
from evoforge.tasks.instructions.code import Code
from evoforge.tasks.instructions.evals import NAMED_CHECKS, label
from evoforge.tasks.metrics import Grade, Metric
from evoforge.tasks.metrics.judge import Judge

# What each named check asks of the answer. The judge is given these words, and so is the reflector.
_WANTED = {
    "has_function": "define a function in code that parses",
    "uses_async": "use async or await in its code",
    "handles_edge_cases": "handle edge cases in its code, such as empty or invalid input",
    "bug_fixed": "give code in which the bug of the input is really fixed",
    "explains_fix": "explain in words what was wrong, and why the change fixes it",
}
_JUDGED = ("bug_fixed", "explains_fix")
_PASS_MARK = 0.7
_FEWEST_WORDS = 4  # of an explanation


class ExpectedChecks(Metric):
    """The score is the share of an eval's checks that the answer passes."""

    name = "checks"

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    def check(self, example: Example) -> None:
        judged = [key for key, value in example.expected.items() if _is_judged(key, value)]
        if judged and not self._gateway.reflect:
            raise UsageError(f"The check {judged[0]} of the eval {label(example)} needs a judge. Set models.reflect.")

    async def grade(self, output: str, example: Example) -> Grade:
        code, missed = Code.of(output), {}
        for key, value in example.expected.items():
            wanted = f"{_WANTED[key]}{f' ({value})' * isinstance(value, str)}" if key in NAMED_CHECKS else ""
            holds, reason = _parsed(key, value, output, code), ""
            if holds and _is_judged(key, value):
                judge = Judge(self._gateway, f"The output must {wanted}.", _PASS_MARK)
                grade = await judge.grade(output, Example(example.id, example.inputs))
                holds, reason = grade.score > 0, grade.feedback.partition("The lowest mark")[0]
            if holds != bool(value):
                wanted = wanted or f'contain the exact text "{key}"'
                missed[key] = f"The answer must{' not' * (not value)} {wanted}. {reason}".strip()
        return Grade(1 - len(missed) / len(example.expected), " ".join(missed.values()), ", ".join(missed))


def _is_judged(key: str, value: bool | str) -> bool:
    """A text in place of `true` says which edge cases are meant, and parsing cannot tell those."""
    return key in _JUDGED or (key == "handles_edge_cases" and isinstance(value, str))


def _parsed(key: str, value: bool | str, output: str, code: Code) -> bool:
    """Whether the check holds. For a judged one, whether there is anything for the judge to look at."""
    match key:
        case "has_function":
            return value in code.functions if isinstance(value, str) else bool(code.functions)
        case "uses_async":
            return code.is_async
        case "handles_edge_cases" if not isinstance(value, str):
            return code.has_guard
        case "handles_edge_cases" | "bug_fixed":
            return code.exists or "`" in output
        case "explains_fix":
            return len(code.prose.split()) >= _FEWEST_WORDS
    return key in output
