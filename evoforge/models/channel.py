"""Calling one model reliably: reservations, retries, room to think, and noticing that it is dead."""

from __future__ import annotations

import asyncio
import itertools
import math
import random
import time
from dataclasses import replace

from evoforge.errors import CallFailed, ContextOverflow, ModelUnavailable
from evoforge.models.budget import Budget
from evoforge.models.protocol import UNKNOWN, AttemptFailed, Model, Reply, Request, Usage
from evoforge.models.redaction import Redactor
from evoforge.models.settings import ModelSpec
from evoforge.models.thinking import strip_thinking
from evoforge.models.throttle import Throttle

THINKING_TOKENS = 8192
FIRST_BACKOFF = 0.25
LONGEST_BACKOFF = 8.0
FAILED_CALLS_WHEN_DEAD = 3


class Channel:
    """Everything that a run knows about one model's health, and the only way that calls reach it."""

    def __init__(self, spec: ModelSpec, model: Model, budget: Budget, redactor: Redactor, concurrency: int) -> None:
        self.spec = spec
        self.model = model
        self._budget = budget
        self._redactor = redactor
        self._throttle = Throttle(int(spec.concurrency or max(model.concurrency, concurrency)))
        self._timeout = spec.timeout or model.timeout
        self._call_seconds = spec.wait + 3 * (self._timeout or math.inf)
        self._thinks = model.thinks
        self._jitter = random.Random()
        self._answered = False
        self._failed_calls = 0
        self._failing_since = self._down_since = math.inf
        self._dead: str | None = None

    @property
    def thinking_room(self) -> int:
        """The tokens added to each request's output limit."""
        if self.spec.reasoning_tokens is not None:
            return int(self.spec.reasoning_tokens)
        return THINKING_TOKENS if self._thinks else 0

    def worst_case(self, request: Request) -> Usage:
        return self.model.worst_case(replace(request, max_tokens=request.max_tokens + self.thinking_room))

    async def complete(self, request: Request, purpose: str) -> Reply:
        deadline = math.inf
        failures = 0
        for attempt in itertools.count():
            async with self._throttle.slot():
                sent_at = time.monotonic()
                deadline = min(deadline, sent_at + self._call_seconds)
                try:
                    return await self._answer(request, purpose, deadline)
                except AttemptFailed as error:
                    failure = error
            failures += not failure.down
            backoff = min(LONGEST_BACKOFF, FIRST_BACKOFF * 2 ** min(attempt, 10)) * self._jitter.uniform(0.5, 1)
            pause = self._pause_after(failure, sent_at, backoff)
            if failures >= failure.attempts or time.monotonic() + pause >= deadline:
                break
            if failure.busy:
                self._throttle.overloaded(sent_at, failure.retry_after)
            await asyncio.sleep(pause)
        raise self._give_up(failure, attempt + 1) from failure.__cause__

    async def _answer(self, request: Request, purpose: str, deadline: float) -> Reply:
        """One attempt, and a second if the first shows that the model thinks and had no room to."""
        room = self.thinking_room
        reply = await self._fit(request, room, purpose, deadline)
        self._answered, self._failed_calls = True, 0
        self._failing_since = self._down_since = math.inf
        self._throttle.succeeded()
        text = strip_thinking(reply.text)
        if reply.thought or text != reply.text:
            self._thinks = self._thinks or "max_tokens" in self.model.genes
            if reply.truncated and self.thinking_room > room:
                return await self._answer(request, purpose, deadline)
            if reply.truncated and not (text or reply.calls):
                reason = "it used its whole output limit on thinking. Raise its `reasoning_tokens`"
                raise AttemptFailed(reason, attempts=1)
            return replace(reply, text=text, thought=True)
        return reply

    async def _fit(self, request: Request, room: int, purpose: str, deadline: float) -> Reply:
        """The room to think shrinks to fit the context, so that it is never what makes a genome overflow."""
        try:
            return await self._attempt(replace(request, max_tokens=request.max_tokens + room), purpose, deadline)
        except ContextOverflow:
            if not room:
                raise
        return await self._fit(request, room // 2 if room > 512 else 0, purpose, deadline)

    async def _attempt(self, request: Request, purpose: str, deadline: float) -> Reply:
        if self._dead:
            raise ModelUnavailable(self._dead)
        reservation = await self._budget.reserve(self.model.worst_case(request))
        started = time.monotonic()
        timeout = self._timeout and max(0.001, min(self._timeout, deadline - started))
        usage, problem = UNKNOWN, "interrupted"
        try:
            async with asyncio.timeout(timeout):
                reply = await self.model.complete(request)
        except TimeoutError:
            problem = f"no reply within {timeout:.3g} s. Raise its `timeout` if it is only slow"
            raise AttemptFailed(problem, busy=True) from None
        except AttemptFailed as error:
            usage, problem = error.usage, self._redactor.text(error.reason)
            raise
        except ContextOverflow as error:
            usage, problem = Usage(), self._redactor.text(str(error))
            raise ContextOverflow(problem) from None
        except ModelUnavailable as error:
            usage, problem = Usage(), self._redactor.text(str(error))
            raise self._die(problem) from None
        else:
            usage, problem = reply.usage, ""
            return reply
        finally:
            if problem:
                usage = replace(usage, seconds=time.monotonic() - started)
            self._budget.settle(reservation, usage, self.spec.name, purpose, problem or None)

    def _pause_after(self, failure: AttemptFailed, sent_at: float, backoff: float) -> float:
        """How long to wait before the next attempt. Raises if the model has been, or will be, away for too long."""
        now = time.monotonic()
        self._failing_since = min(self._failing_since, now)
        if not failure.down:
            if failure.retry_after > self._call_seconds:
                raise self._die(f"{self.spec.name} takes no calls for {failure.retry_after:.0f} s: {failure}")
            self._down_since = math.inf
            return max(backoff, failure.retry_after)
        self._down_since = min(self._down_since, now - failure.away if self._answered else sent_at)
        patience = self._down_since + self.spec.wait - now
        if patience <= 0:
            where = f" at {self.spec.api_base}" if self.spec.api_base else ""
            raise self._die(
                f"{self.spec.name} cannot be reached{where}: {failure}. Check its `api_base` and that the server is "
                f"up, or raise its `wait` (now {self.spec.wait:g} s) if it is still loading, or is slow and busy."
            )
        return min(max(backoff, failure.retry_after), patience)

    def _give_up(self, failure: AttemptFailed, attempts: int) -> CallFailed | ModelUnavailable:
        """One call's failure, or the model's if nothing has come of several calls in a row.

        Once a model has answered, refusals are put down to the requests that drew them.
        """
        self._failed_calls += failure.attempts > 1 or not self._answered
        lasting = not self._answered or time.monotonic() - self._failing_since >= self.spec.wait
        if lasting and self._failed_calls >= FAILED_CALLS_WHEN_DEAD:
            return self._die(f"{self.spec.name} failed {self._failed_calls} calls in a row: {failure}")
        tries = "" if attempts == 1 else f" after {attempts} attempts"
        return CallFailed(self._redactor.text(f"A call to {self.spec.name} failed{tries}: {failure}"))

    def _die(self, reason: str) -> ModelUnavailable:
        self._dead = self._dead or self._redactor.text(reason)
        return ModelUnavailable(self._dead)
