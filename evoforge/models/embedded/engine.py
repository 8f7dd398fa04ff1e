"""Continuous batching for one model: generations join and leave between steps."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable
from typing import Any

import torch

from evoforge.errors import ModelUnavailable
from evoforge.models.embedded.generation import Generation
from evoforge.models.embedded.runners import Piece, Runner, runner_for

CPU_STEP_TOKENS = 512  # two cores read prompts a quarter faster than at 256; more gains little, and delays other models
ACCELERATOR_STEP_TOKENS = 4096
TIMED_TOKENS = 64


class Engine:
    """Any thread may append to `arrivals`. Only the worker calls `advance`, and the first call loads the model.

    Attributes:
        stops: The tokens that end a reply.
        input_seconds, output_seconds: What one token takes when a request runs alone, measured on loading.
    """

    def __init__(self, name: str, load: Callable[[], Any], stops: set[int]) -> None:
        self.arrivals: deque[Generation] = deque()
        self.stops = stops
        self.input_seconds = self.output_seconds = 0.0
        self._name = name
        self._load = load
        self._runner: Runner | None = None
        self._step_tokens = CPU_STEP_TOKENS
        self._waiting: list[Generation] = []
        self._active: list[Generation] = []

    @property
    def busy(self) -> bool:
        return bool(self.arrivals or self._waiting or self._active)

    def advance(self) -> None:
        """Run one step. A failure ends the generations in hand, and leaves the worker alive for other models."""
        while self.arrivals:
            new = self.arrivals.popleft()
            first = self._runner and self._runner.continues(new)  # before other prompts push its own out of the cache
            self._waiting.insert(0 if first else len(self._waiting), new)
        self._waiting = [generation for generation in self._waiting if not generation.done.done()]
        try:
            if self._waiting or self._active:
                self._runner = self._runner or self._start()
                with torch.inference_mode():
                    self._step(self._runner)
        except Exception as error:  # noqa: BLE001 - the user's model; its callers would otherwise wait for ever
            reason = f"{self._name} could not be {'run' if self._runner else 'loaded'}: {type(error).__name__}: {error}"
            for generation in self._waiting + self._active:
                generation.end(ModelUnavailable(reason))
        self._active = [generation for generation in self._active if not generation.done.done()]

    def _start(self) -> Runner:
        network = self._load()
        stops = network.generation_config.eos_token_id
        self.stops |= set(stops if isinstance(stops, list) else [] if stops is None else [stops])
        on_cpu = network.device.type == "cpu"
        self._step_tokens = CPU_STEP_TOKENS if on_cpu else ACCELERATOR_STEP_TOKENS
        runner = runner_for(network)
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with torch.inference_mode():
                self._time(runner, time.thread_time if on_cpu else time.perf_counter)
        finally:
            torch.set_num_threads(threads)
        return runner

    def _time(self, runner: Runner, clock: Callable[[], float]) -> None:
        """Take the best of a few passes. A CPU is timed by one thread's own clock, which other work does not move."""
        prompts: list[float] = []
        tokens: list[float] = []
        for first in range(2):
            generation = Generation([first] * TIMED_TOKENS, limit=3)
            runner.admit(generation, [])
            for times in (prompts, tokens, tokens):
                started = clock()
                generation.sample(runner.step([(generation, generation.unread)])[0].float().cpu())
                times.append(clock() - started)
        self.input_seconds, self.output_seconds = min(prompts) / TIMED_TOKENS, min(tokens)

    def _step(self, runner: Runner) -> None:
        self._admit(runner)
        pieces = self._plan()
        for (generation, _), logits in zip(pieces, runner.step(pieces).float().cpu(), strict=True):
            if not generation.unread:
                generation.sample(logits)
                if generation.tokens[-1] in self.stops or len(generation.tokens) >= generation.longest:
                    generation.end()

    def _admit(self, runner: Runner) -> None:
        """Start enough generations to fill a step. Others may pass one that waits only while a prompt is being read."""
        wanted = self._step_tokens - sum(map(self._share, self._active))
        for generation in list(self._waiting):
            if wanted <= 0:
                break
            if runner.admit(generation, self._active):
                self._waiting.remove(generation)
                self._active.append(generation)
                wanted -= self._share(generation)
            elif not any(other.in_prompt for other in self._active):
                break

    def _share(self, generation: Generation) -> int:
        """A long prompt has a claim on half of a step, so that short requests get past it."""
        return min(generation.unread, self._step_tokens // 2)

    def _plan(self) -> list[Piece]:
        spare = self._step_tokens - sum(map(self._share, self._active))
        pieces = []
        for generation in self._active:
            extra = max(0, min(spare, generation.unread - self._share(generation)))
            spare -= extra
            pieces.append((generation, self._share(generation) + extra))
        return pieces
