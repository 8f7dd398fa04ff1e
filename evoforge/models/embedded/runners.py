"""Two ways to advance several generations by one step: packed into one pass, or one at a time."""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, Protocol

import torch
from torch.nn.attention import sdpa_kernel
from transformers import AttentionInterface

from evoforge.models.embedded.attention import KERNELS, Span, attend
from evoforge.models.embedded.generation import Generation
from evoforge.models.embedded.prefixes import PrefixCache, shared_length

Piece = tuple[Generation, int]
"""A generation, and how many of its unread tokens a step reads."""

# In these, tokens meet only in plain causal attention. The tests compare each of them with `generate`.
PACKABLE = frozenset(
    {"gemma", "gemma3_text", "granite", "llama", "mistral", "olmo2", "phi3", "qwen2", "qwen3", "smollm3"}
)
CPU_MEMORY = 512 << 20
ACCELERATOR_MEMORY = 2 << 30
WORTH_WAITING_FOR = 12
MOST_UNPACKED = 4
IN_PLACE = ("cpu",)  # devices on which each generation is a span of its own


class Runner(Protocol):
    def continues(self, generation: Generation) -> bool:
        """Whether it repeats or extends a prompt that is still cached, as a vote, a retry or an agent's turn does."""
        ...

    def admit(self, generation: Generation, active: Sequence[Generation]) -> bool:
        """Prepare a generation to run beside the active ones, or say that it has to wait."""
        ...

    def step(self, pieces: Sequence[Piece]) -> torch.Tensor:
        """Read the pieces, and return the logits after each."""
        ...


def runner_for(network: Any) -> Runner:
    config = network.config
    rope = str(getattr(config, "rope_parameters", ""))
    depends_on_length = "dynamic" in rope or "longrope" in rope
    causal = not getattr(config, "use_bidirectional_attention", False)
    packable = config.model_type in PACKABLE and causal and not depends_on_length
    return PackedRunner(network) if packable else PlainRunner(network)


class PlainRunner:
    """Any architecture: each generation has its own pass and the model's own kind of cache."""

    def __init__(self, network: Any) -> None:
        self._network = network
        parameters = inspect.signature(network.forward).parameters
        self._cache = next((name for name in ("cache", "cache_params") if name in parameters), "past_key_values")
        self._options = {"logits_to_keep": 1} if "logits_to_keep" in parameters else {}

    def continues(self, generation: Generation) -> bool:
        return False

    def admit(self, generation: Generation, active: Sequence[Generation]) -> bool:
        return len(active) < MOST_UNPACKED

    def step(self, pieces: Sequence[Piece]) -> torch.Tensor:
        logits = []
        for generation, _ in pieces:  # a whole prompt at once: not every kind of cache can take it in parts
            tokens = torch.tensor([generation.tokens[generation.read :]], device=self._network.device)
            output = self._network(tokens, use_cache=True, **{self._cache: generation.state}, **self._options)
            generation.state, generation.read = output[self._cache], len(generation.tokens)
            logits.append(output.logits[0, -1])
        return torch.stack(logits)


class PackedRunner:
    """All the pieces go through the network as one row, with no padding between them.

    Only attention tells them apart. A generation's state is its keys and values, shaped
    (layer, key or value, head, token, feature), and starts as a copy of the longest cached prefix.
    """

    def __init__(self, network: Any) -> None:
        AttentionInterface.register("evoforge_packed", attend)
        network.set_attn_implementation("evoforge_packed")
        self._network = network
        config = network.config
        features = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        self._shape = (config.num_hidden_layers, 2, config.num_key_value_heads, features)
        self._token_bytes = torch.Size(self._shape).numel() * network.dtype.itemsize
        self._memory = CPU_MEMORY if network.device.type == "cpu" else ACCELERATOR_MEMORY
        self._prefixes = PrefixCache(self._memory // 2)

    def continues(self, generation: Generation) -> bool:
        return self._prefixes.holds_start_of(generation.prompt)

    def admit(self, generation: Generation, active: Sequence[Generation]) -> bool:
        lengths = [other.longest for other in (*active, generation)]
        if (sum(lengths) - max(lengths)) * self._token_bytes > self._memory:  # one long request never shuts others out
            return False
        reusable = generation.prompt[:-1]  # the last token is always read, for its logits
        coming = max((shared_length(reusable, other.prompt) for other in active if other.in_prompt), default=0)
        if coming >= WORTH_WAITING_FOR and coming >= self._prefixes.known(reusable) + WORTH_WAITING_FOR:
            return False
        *outer, features = self._shape
        network = self._network
        generation.state = torch.empty(*outer, generation.longest, features, dtype=network.dtype, device=network.device)
        generation.read = self._prefixes.restore(reusable, generation.state)
        return True

    def step(self, pieces: Sequence[Piece]) -> torch.Tensor:
        spans = self._spans(pieces)
        packed = [(generation, span.count) for span in spans for generation in span.generations]
        tokens = [token for g, count in packed for token in g.tokens[g.read : g.read + count]]
        positions = [position for g, count in packed for position in range(g.read, g.read + count)]
        ends = dict(zip(packed, accumulate(count for _, count in packed), strict=True))
        filler = [0] * (-len(tokens) % 8 if len(tokens) > 8 else 0)  # a kernel is compiled for each new row length
        device = self._network.device
        with sdpa_kernel(KERNELS):
            logits: torch.Tensor = self._network(
                torch.tensor([tokens + filler], device=device),
                position_ids=torch.tensor([positions + filler], device=device),
                logits_to_keep=torch.tensor([ends[piece] - 1 for piece in pieces], device=device),
                use_cache=False,
                spans=spans,
            ).logits[0]
        for span in spans:
            span.finish()
        for generation, _ in pieces:
            if generation.read == len(generation.prompt):
                self._prefixes.store(generation.prompt, generation.state)
        return logits

    def _spans(self, pieces: Sequence[Piece]) -> list[Span]:
        """On an accelerator a call costs more than a copy, so those within twice each other's length share a span."""
        if self._network.device.type in IN_PLACE:
            return [Span([generation], count) for generation, count in pieces]
        alike = defaultdict[tuple[int, int], list[Generation]](list)
        for generation, count in pieces:
            alike[count, (generation.read + count).bit_length()].append(generation)
        return [Span(generations, count) for (count, _), generations in alike.items()]
