"""The attention keys and values of recent prompts, so that a shared beginning is computed once."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

Tokens = NDArray[np.int_]
MOST_BRANCHES = 256


def shared_length(first: Tokens, second: Tokens) -> int:
    length = min(len(first), len(second))
    differences = np.flatnonzero(first[:length] != second[:length])
    return int(differences[0]) if len(differences) else length


@dataclass(frozen=True, eq=False)
class _Branch:
    """A prompt's keys and values from `start` on. Its parent holds what comes before."""

    tokens: Tokens
    start: int
    memory: torch.Tensor
    parent: _Branch | None


class PrefixCache:
    """A tree of prompts that forgets its least recently used leaves. Tokens are a tensor's last axis but one."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._branches: dict[_Branch, None] = {}  # least recently used first; a parent always follows its children

    def known(self, tokens: Tokens) -> int:
        """How many of the leading tokens are cached."""
        return self._longest(tokens)[1]

    def holds_start_of(self, tokens: Tokens) -> bool:
        """Whether they begin with the whole of a cached prompt."""
        leaf, length = self._longest(tokens)
        return leaf is not None and length == len(leaf.tokens)

    def restore(self, tokens: Tokens, memory: torch.Tensor) -> int:
        """Copy what is cached of the leading tokens into `memory`, and return how many they are."""
        leaf, length = self._longest(tokens)
        end = length
        for branch in self._use(leaf):
            memory[..., branch.start : end, :] = branch.memory[..., : end - branch.start, :]
            end = branch.start
        return length

    def store(self, tokens: Tokens, memory: torch.Tensor) -> None:
        parent, start = self._longest(tokens)
        new = memory[..., start : len(tokens), :]
        if not 0 < new.nbytes <= self._most_bytes:
            return
        self._use(_Branch(tokens, start, new.clone(), parent))
        size = sum(branch.memory.nbytes for branch in self._branches)
        while size > self._most_bytes or len(self._branches) > MOST_BRANCHES:
            oldest = next(iter(self._branches))
            size -= oldest.memory.nbytes
            del self._branches[oldest]

    def _longest(self, tokens: Tokens) -> tuple[_Branch | None, int]:
        best, length = None, 0
        for branch in self._branches:
            start = branch.start
            if start < len(tokens) and tokens[start] == branch.tokens[start]:
                shared = shared_length(tokens, branch.tokens)
                if shared > max(length, start):
                    best, length = branch, shared
        return best, length

    def _use(self, leaf: _Branch | None) -> list[_Branch]:
        path = list(_path(leaf))
        for branch in path:
            self._branches.pop(branch, None)
            self._branches[branch] = None
        return path


def _path(branch: _Branch | None) -> Iterator[_Branch]:
    while branch is not None:
        yield branch
        branch = branch.parent
