"""One request on its way through a model."""

from __future__ import annotations

import random
from concurrent.futures import Future
from typing import Any

import numpy as np
import torch


class Generation:
    """A prompt, the tokens sampled after it, and how far the model has read.

    Attributes:
        read: How many of `tokens` the model has processed.
        state: The runner's memory of those tokens.
        done: Resolves when the generation ends. It stays cancellable until then.
    """

    def __init__(self, prompt: list[int], limit: int, temperature: float = 0.0, top_p: float = 1.0, seed: int = 0):
        self.prompt = np.array(prompt)
        self.tokens = list(prompt)
        self.longest = len(prompt) + limit
        self.read = 0
        self.state: Any = None
        self.done: Future[None] = Future()
        self._temperature = temperature
        self._top_p = top_p
        self._random = random.Random(hash((seed, *prompt)))

    @property
    def output(self) -> list[int]:
        return self.tokens[len(self.prompt) :]

    @property
    def unread(self) -> int:
        return len(self.tokens) - self.read

    @property
    def in_prompt(self) -> bool:
        return self.read < len(self.prompt)

    def sample(self, logits: torch.Tensor) -> None:
        """Append the next token. The draw depends on this request alone, never on the rest of its batch."""
        if self._temperature <= 0:
            self.tokens.append(int(logits.numpy().argmax()))
            return
        chances = torch.softmax(logits / self._temperature, -1).numpy()
        candidates = np.flatnonzero(chances >= min(chances.max(), (1 - self._top_p) / len(chances)))
        if self._top_p < 1:
            ranked = candidates[np.argsort(-chances[candidates], kind="stable")]
            candidates = np.sort(ranked[: np.searchsorted(chances[ranked].cumsum(), self._top_p) + 1])
        edges = chances[candidates].cumsum(dtype=np.float64)
        self.tokens.append(int(candidates[np.searchsorted(edges, self._random.random() * edges[-1], side="right")]))

    def end(self, error: Exception | None = None) -> None:
        self.state = None
        if self.done.done() or not self.done.set_running_or_notify_cancel():
            return
        if error is None:
            self.done.set_result(None)
        else:
            self.done.set_exception(error)
