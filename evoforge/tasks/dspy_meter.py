"""Putting every LM call that DSPy code makes on the run's budget."""

from __future__ import annotations

import asyncio
import contextlib
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import replace
from typing import Any

import dspy
from dspy.utils import exceptions
from dspy.utils.callback import BaseCallback

from evoforge.errors import BudgetExhausted, CallFailed, EvoforgeError, ModelUnavailable
from evoforge.models import Budget, Price, Reservation, Usage
from evoforge.models.protocol import UNKNOWN
from evoforge.models.redaction import Redactor
from evoforge.models.threads import Caller
from evoforge.tasks.dspy_prices import Pricing

_USUAL_OUTPUT = 4096  # tokens reserved for a reply that has no limit
_HISTORY = 1000  # entries that an LM must keep, so that each call in flight can find its own
_HOPELESS = (
    exceptions.LMAuthError,
    exceptions.LMBillingError,
    exceptions.LMConfigurationError,
    exceptions.LMUnsupportedFeatureError,
    exceptions.LMUnsupportedModelError,
)


class Meter:
    """Runs users' DSPy code with a callback that hears of every LM call, whichever LM makes it."""

    def __init__(self, budget: Budget, call: Caller, pricing: Pricing) -> None:
        self.budget, self.loop = budget, asyncio.get_running_loop()
        self._call, self.pricing = call, pricing
        self._default_lm = uncached(dspy.settings.lm)

    async def run(self, function: Callable[[], Any], purpose: str, lm: Any = None) -> tuple[Any, Usage]:
        """What the function returns or raises, and what its calls took.

        An outage or the budget's end is raised here, even if the function caught it and went on.
        """
        tally = _Tally(self, purpose)

        def metered() -> Any:
            callbacks = [tally, *dspy.settings.callbacks]
            with dspy.context(lm=lm or self._default_lm, callbacks=callbacks, trace=[]), keeping_history():
                try:
                    return function()
                except (Exception, _Stopped) as error:  # noqa: BLE001 - users' code; the task decides what it means
                    return error

        try:
            result = await self._call(metered)
        except asyncio.CancelledError:
            tally.stop = CallFailed("The run was stopped.")
            raise
        if tally.stop is not None:
            raise tally.stop
        if isinstance(result, EvoforgeError):
            raise result
        return result, tally.usage


class _Stopped(BaseException):
    """Ends users' code before a call is sent. DSPy would log and drop an `Exception` from a callback."""


class _Tally(BaseCallback):  # type: ignore[misc]
    """The calls of one piece of users' code, which may make them from several threads."""

    def __init__(self, meter: Meter, purpose: str) -> None:
        self.usage = Usage()
        self.stop: EvoforgeError | None = None
        self._meter, self._purpose = meter, purpose
        self._open: dict[str, tuple[Any, Reservation | Usage, int, float]] = {}
        self._lock = threading.Lock()

    def on_lm_start(self, call_id: str, instance: Any, inputs: dict[str, Any]) -> None:
        try:
            if self.stop is None:
                held = self._reserve(self._worst_case(instance, inputs))
                self._open[call_id] = instance, held, threading.get_ident(), time.perf_counter()
                return
        except EvoforgeError as error:
            self.stop = error
        except (CancelledError, RuntimeError):  # the engine's loop has ended
            self.stop = CallFailed("The run was stopped.")
        raise _Stopped

    def on_lm_end(self, call_id: str, outputs: Any, exception: BaseException | None = None) -> None:
        lm, held, _, started = self._open.pop(call_id)
        if exception is None:
            took, cached = usage_of(lm, outputs, self._meter.pricing.of(lm))
        else:
            refused = isinstance(exception, (exceptions.LMProviderError, *_HOPELESS))
            took, cached = (
                Usage() if refused and not isinstance(exception, exceptions.LMTimeoutError) else UNKNOWN,
                False,
            )
            if not isinstance(exception, exceptions.ContextWindowExceededError):
                self.stop = self.stop or failure(lm, exception)
        took = replace(took, seconds=time.perf_counter() - started)
        with self._lock:
            self.usage += took
        budget, paid = self._meter.budget, Usage() if cached else took
        error = None if exception is None else type(exception).__name__
        with contextlib.suppress(RuntimeError):  # a run that has ended counts the call at its reservation
            if isinstance(held, Usage):
                paid = held if paid.tokens is None else paid
                self._meter.loop.call_soon_threadsafe(budget.charge, paid, self._purpose)
            else:
                self._meter.loop.call_soon_threadsafe(budget.settle, held, paid, lm.model, self._purpose, error)
        if cached:
            warnings.warn(
                f"{lm.model} answered from DSPy's cache, which evoforge cannot turn off for an LM that your code holds "
                "outside the program's attributes. Such calls are charged nothing. Make it with cache=False.",
                stacklevel=1,
            )

    def _reserve(self, need: Usage) -> Reservation | Usage:
        """The room held for a call or, where it cannot wait for room, its worst case."""
        budget = self._meter.budget
        if any(thread == threading.get_ident() for _, _, thread, _ in list(self._open.values())):
            # The user's event loop has calls in flight. Waiting here for their room would keep them from ending.
            if (need.tokens or 0) > budget.left.tokens or (need.usd or 0) > budget.left.usd:
                raise BudgetExhausted("The next call does not fit in the budget. Raise it to go on.")
            return need
        return asyncio.run_coroutine_threadsafe(budget.reserve(need), self._meter.loop).result()

    def _worst_case(self, lm: Any, inputs: dict[str, Any]) -> Usage:
        price = self._meter.pricing.of(lm)
        if price is None and self._meter.budget.limits.tokens is None and not isinstance(lm.engine, str):
            return UNKNOWN  # so that an engine that reports nothing is shown as unknown, not at a guess
        request, options = inputs["prompt"], {**lm.kwargs, **inputs["options"]}
        limits = [getattr(getattr(request, "config", None), "max_tokens", None)]
        limits += [options.get("max_tokens"), options.get("max_completion_tokens")]
        read, written = len(repr(request).encode()), next(filter(None, limits), _USUAL_OUTPUT)
        return Usage(read, written, None if price is None else price.most(read, written))


def uncached(lm: Any) -> Any:
    """A copy that neither reads nor fills DSPy's cache, and has a history of its own."""
    return lm.copy(cache=False) if isinstance(lm, dspy.BaseLM) else lm


def keeping_history() -> Any:
    """A context in which `usage_of` works."""
    return dspy.context(disable_history=False, max_history_size=_HISTORY)


def usage_of(lm: Any, outputs: Any, price: Price | None) -> tuple[Usage, bool]:
    """What the call that gave these outputs took when it was made, and whether it came from the cache this time."""
    entry = next((e for e in reversed(lm.history[:]) if outputs is e["response"] or outputs is e["outputs"]), None)
    if entry is None:
        return UNKNOWN, False
    total = Usage()
    for response in entry["response"] if isinstance(entry["response"], tuple) else [entry["response"]]:
        read, written = response.usage.input_tokens, response.usage.output_tokens
        known = price is not None and None not in (read, written)
        usd = price.cost(read, written, response.usage.cache_read_tokens or 0) if price and known else None
        total += Usage(read, written, usd)
    if total.usd is None:
        total = replace(total, usd=0.0 if price and price.free else entry["cost"] or None)
    return total, not entry["usage"] and total.tokens is not None


def failure(lm: Any, error: BaseException) -> EvoforgeError:
    """What an LM's error means for the run, without its key."""
    said = Redactor(lm.kwargs).text(f"A call to {lm.model} failed. {type(error).__name__}: {error}")
    return ModelUnavailable(said) if isinstance(error, _HOPELESS) else CallFailed(said)
