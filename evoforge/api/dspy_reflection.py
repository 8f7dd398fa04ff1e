"""A DSPy LM as a reflection model."""

from __future__ import annotations

from typing import Any

from dspy.utils.exceptions import ContextWindowExceededError, LMError

from evoforge.errors import ContextOverflow
from evoforge.models import ModelSpec, Price, Reply, Request
from evoforge.tasks.dspy_meter import failure, keeping_history, uncached, usage_of


def dspy_reflector(given: Any, price: Price | None) -> ModelSpec:
    """It keeps its own settings and retries. From the cache, a repeated request would bring the same proposal."""
    lm = uncached(given)

    def reflect(request: Request) -> Reply:
        try:
            with keeping_history():
                outputs = lm("\n\n".join(message["content"] for message in request.messages), n=1)
        except ContextWindowExceededError as error:
            raise ContextOverflow(str(failure(lm, error))) from None
        except LMError as error:
            raise failure(lm, error) from None
        [response] = [entry["response"] for entry in lm.history[:] if entry["outputs"] is outputs]
        text = outputs[0]["text"] if isinstance(outputs[0], dict) else outputs[0]
        return Reply(text or "", usage_of(lm, outputs, price)[0], truncated=response.finish_reason == "length")

    return ModelSpec(lm.model, price=price, function=reflect, reports_usage=True)
