"""A DSPy metric: a plain one, or one that gives feedback as for `dspy.GEPA`."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable
from typing import Any

from evoforge.data import as_text
from evoforge.errors import UsageError
from evoforge.tasks.evaluator import checked_score, describe_function


class DspyMetric:
    """
    Attributes:
        per_predictor: Whether it takes `pred_name` and `pred_trace`.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        # A module, such as `dspy.evaluate.SemanticF1`, takes whatever its `forward` does.
        forward = getattr(type(function), "forward", None)
        signature = inspect.signature(function if forward is None else forward.__get__(function))
        counts = [count for count in range(2, 7) if _takes(signature, count)]
        if not counts:
            raise UsageError("The metric must take (gold, pred), then trace, pred_name and pred_trace if it likes.")
        self._function, self._fewest = function, counts[0]
        self._wants_program_trace = "program_trace" in signature.parameters
        self.per_predictor = 5 in counts

    def score(self, gold: Any, prediction: Any, trace: list[Any]) -> tuple[float, str, Any]:
        """The score, feedback and objectives. `trace` is None, as in `dspy.Evaluate`, or many give only a bool."""
        extra = {"program_trace": trace} if self._wants_program_trace else {}
        result = self._call(gold, prediction, *[None] * (min(self._fewest, 5) - 2), **extra)
        if not hasattr(result, "keys"):
            return checked_score(result, "The metric"), "", None
        score = checked_score(result.get("score"), "The metric")
        return score, as_text(result.get("feedback")), result.get("objective_scores")

    def feedback(self, gold: Any, prediction: Any, trace: list[Any], name: str, step: Any) -> str:
        result = self._call(gold, prediction, trace, name, [step])
        return as_text(result.get("feedback")) if hasattr(result, "keys") else ""

    def describe(self) -> dict[str, Any]:
        return describe_function(self._function)

    def _call(self, *arguments: Any, **named: Any) -> Any:
        result = self._function(*arguments, **named)
        return asyncio.run(result) if inspect.iscoroutine(result) else result


def _takes(signature: inspect.Signature, count: int) -> bool:
    try:
        signature.bind(*[None] * count)
    except TypeError:
        return False
    return True
