"""A Python callable as a model."""

from __future__ import annotations

import inspect
import time
from dataclasses import replace
from typing import Any

from evoforge.errors import CallFailed, EvoforgeError, UsageError
from evoforge.models.prices import Price
from evoforge.models.protocol import GENES, UNKNOWN, AttemptFailed, Model, Reply, Request, Usage
from evoforge.models.settings import ModelSpec
from evoforge.models.threads import in_thread


class FunctionModel(Model):
    """Calls a plain or async function with one argument, in the form that its first parameter asks for.

    A parameter named `request` gets the `Request`, one named `messages` a list of messages, and one annotated `str`
    a string. Any other gets what GEPA would pass: a string for a lone user message, and otherwise the list.
    """

    timeout = 600.0

    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec
        try:
            signature = inspect.signature(spec.function)
        except ValueError:
            signature = inspect.Signature()
        first = next(iter(signature.parameters.values()), None)
        self._wants = ""
        if first is not None:
            declared = {"Request": "request", "str": "text"}.get(_type_name(first.annotation))
            self._wants = declared or (first.name if first.name in ("request", "messages") else "")
        self.genes = GENES if self._wants == "request" else frozenset()
        self.reports_usage = spec.reports_usage or _type_name(signature.return_annotation) == "Reply"
        self._is_async = any(map(inspect.iscoroutinefunction, (spec.function, type(spec.function).__call__)))

    @property
    def price(self) -> Price | None:
        price: Price | None = self._spec.price
        return price

    def worst_case(self, request: Request) -> Usage:
        return self._priced(UNKNOWN)

    async def complete(self, request: Request) -> Reply:
        function, argument = self._spec.function, self._argument(request)
        started = time.perf_counter()
        try:
            result = function(argument) if self._is_async else await in_thread(lambda: function(argument))
            if inspect.isawaitable(result):
                result = await result
        except CallFailed as error:
            raise AttemptFailed(str(error), self._priced(UNKNOWN), attempts=1) from error
        except EvoforgeError:
            raise
        except Exception as error:
            raise AttemptFailed(f"{type(error).__name__}: {error}", self._priced(UNKNOWN), attempts=3) from error
        if isinstance(result, list) and len(result) == 1:  # as a `dspy.LM` returns it
            result = result[0]
        if result is None:
            raise AttemptFailed("it returned None", self._priced(UNKNOWN), attempts=3)
        reply = Reply(result, UNKNOWN) if isinstance(result, str) else result
        if not isinstance(reply, Reply):
            raise UsageError(f"{self._spec.name} returned a {type(result).__name__}. Return a string or a Reply.")
        seconds = reply.usage.seconds or time.perf_counter() - started
        return replace(reply, usage=replace(self._priced(reply.usage), seconds=seconds))

    def _argument(self, request: Request) -> Any:
        messages = [dict(message) for message in request.messages]
        if self._wants == "request":
            return request
        if self._wants == "text":
            return "\n\n".join(str(message["content"]) for message in messages)
        lone = len(messages) == 1 and messages[0]["role"] == "user" and isinstance(messages[0]["content"], str)
        return messages[0]["content"] if lone and self._wants != "messages" else messages

    def _priced(self, usage: Usage) -> Usage:
        """Apply the declared price, unless the function reported its own dollars."""
        if self.price is None or usage.usd:
            return usage
        if usage.input_tokens is None or usage.output_tokens is None:
            return replace(usage, usd=0.0 if self.price.free else None)
        return replace(usage, usd=self.price.cost(usage.input_tokens, usage.output_tokens))


def _type_name(annotation: Any) -> str:
    return annotation.rpartition(".")[2] if isinstance(annotation, str) else getattr(annotation, "__name__", "")
