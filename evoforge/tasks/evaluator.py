"""The user's own agent as a task: a function that runs named prompts on an example and scores the result."""

from __future__ import annotations

import asyncio
import contextlib
import copy
import functools
import inspect
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from evoforge.data import Example, as_text
from evoforge.errors import CallFailed, EvoforgeError, UsageError
from evoforge.genome import Genome
from evoforge.models import Budget, Usage
from evoforge.models.threads import Caller
from evoforge.tasks.answerer import PROMPT
from evoforge.tasks.metrics.function import source_digest
from evoforge.tasks.protocol import Remote, Rollout, Task

_SPELLINGS = {
    "input_tokens": ("input_tokens", "prompt_tokens"),
    "output_tokens": ("output_tokens", "completion_tokens"),
    "tokens": ("tokens", "total_tokens"),
    "usd": ("usd", "cost"),
    "seconds": ("seconds", "latency"),
}
_READ = {"score", "feedback", "output", "cause", "objectives", "usage", *sum(_SPELLINGS.values(), ())}


@dataclass(frozen=True)
class Calling:
    """How the evaluator is called.

    Attributes:
        call: Runs a plain function away from the event loop.
        timeout: The seconds that one rollout may take. A rollout that takes longer is an error, not a score.
        timed: Whether a rollout that reports no latency is given the time that it took.
        capped: The limits that the user set and that only reported usage can keep: `usd`, `tokens`.
    """

    call: Caller
    timeout: float | None = None
    timed: bool = False
    capped: tuple[str, ...] = ()


class EvaluatorTask(Task):
    """Calls `evaluator(candidate, example=row)`, which returns a score or (score, info).

    The candidate has the form of the seed: one text, or texts by name. `info` is feedback, or a mapping with any of
    `feedback`, `output`, `cause`, `objectives` and `usage`. Whatever else it holds is the trace that reflection sees.
    """

    def __init__(self, seed: str | Mapping[str, str], evaluator: Callable[..., Any], budget: Budget, calling: Calling):
        self._single = isinstance(seed, str)
        self.seed = Genome(named_texts(seed))
        self._evaluator, self._budget, self._calling = evaluator, budget, calling
        self._evaluate: Callable[[Any, Any], Awaitable[tuple[Any, float]]] = functools.partial(
            _evaluate, evaluator, _takes_example_by_name(evaluator), calling
        )

    async def run(self, genome: Genome, example: Example) -> Rollout:
        result, took = await self._evaluate(genome.texts[PROMPT] if self._single else dict(genome.texts), example.row)
        score, info = result if isinstance(result, tuple | list) and len(result) == 2 else (result, None)
        if isinstance(score, Mapping):
            score, info = score.get("score"), score
        info = info if isinstance(info, Mapping) else {"feedback": info}
        info = {key.lower() if str(key).lower() in _READ else key: value for key, value in info.items()}
        usage = _usage(info, took)
        if usage.tokens is not None or usage.usd is not None:
            self._budget.charge(usage, "task")
        for unit in self._calling.capped:
            if getattr(usage, unit) is None:
                raise UsageError(
                    f"budget.{unit} cannot be kept, because the evaluator does not report its {unit}. "
                    f"Limit budget.rollouts instead, or return (score, {{'usage': {{'{unit}': ...}}}})."
                )
        trace = {key: value for key, value in info.items() if key not in _READ}
        return Rollout(
            example,
            checked_score(score, "The evaluator"),
            info.get("output"),
            as_text(info.get("feedback")),
            as_text(info.get("cause")),
            trace["trace"] if trace.keys() == {"trace"} else trace or None,
            usage,
            info.get("objectives"),
        )

    def describe(self) -> dict[str, Any]:
        return {"kind": "evaluator", "metric": describe_function(self._evaluator)}

    def offloaded(self, remote: Remote) -> Task:
        twin = copy.copy(self)
        twin._evaluate = remote(self._evaluate, repeatable=False)
        return twin


async def _evaluate(
    evaluator: Callable[..., Any], by_name: bool, calling: Calling, candidate: Any, row: Any
) -> tuple[Any, float]:
    """The evaluator's result, and the seconds that count as its latency."""
    started = time.perf_counter()
    call = functools.partial(evaluator, candidate)
    call = functools.partial(call, example=row) if by_name else functools.partial(call, row)
    try:
        async with asyncio.timeout(calling.timeout) as limit:
            result = call() if is_async(evaluator) else await calling.call(call)
            result = await result if inspect.isawaitable(result) else result
    except EvoforgeError:
        raise
    except Exception as error:
        if limit.expired():
            raise CallFailed(f"The evaluator took more than timeout={calling.timeout:g} seconds.") from None
        raise UsageError(
            f"The evaluator raised {type(error).__name__}: {error}. Return a low score where the agent fails, "
            "or raise evoforge.CallFailed for an outage that should not count."
        ) from error
    return result, time.perf_counter() - started if calling.timed else 0.0


def named_texts(seed: str | Mapping[str, str]) -> dict[str, str]:
    texts = {PROMPT: seed} if isinstance(seed, str) else seed
    if not isinstance(texts, Mapping) or not texts or not all(isinstance(x, str) for x in (*texts, *texts.values())):
        raise UsageError("The seed must be a text, or a dict of at least one text by name.")
    return dict(texts)


def describe_function(function: Callable[..., Any]) -> dict[str, Any]:
    return {"name": getattr(function, "__name__", type(function).__name__), "source": source_digest(function)}


def is_async(function: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def checked_score(score: Any, source: str) -> float:
    """A score on any scale, as long as it is a finite number."""
    if isinstance(score, str | bytes) or not hasattr(score, "__float__") or not math.isfinite(float(score)):
        raise UsageError(f"{source} gave the score {score!r:.80}. Give a finite number, where higher is better.")
    return float(score)


def _takes_example_by_name(evaluator: Callable[..., Any]) -> bool:
    signature = inspect.signature(evaluator)
    with contextlib.suppress(TypeError):
        signature.bind(None, example=None)
        return True
    with contextlib.suppress(TypeError):
        signature.bind(None, None)
        return False
    raise UsageError(f"The evaluator must take (candidate, example), and it takes {signature}.")


def _usage(info: Mapping[str, Any], took: float) -> Usage:
    given = info.get("usage")

    def read(field: str) -> Any:
        for name in _SPELLINGS[field]:
            value = given.get(name) if isinstance(given, Mapping) else getattr(given, name, None)
            if isinstance(value := info.get(name) if value is None else value, int | float) and 0 <= value < math.inf:
                return value
        return None

    tokens = read("input_tokens"), read("output_tokens")
    if None in tokens and read("tokens") is not None:
        tokens = read("tokens"), 0
    return Usage(*tokens, read("usd"), read("seconds") or took)
