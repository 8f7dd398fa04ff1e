"""Attention for a packed row of tokens, in which each generation sees only its own keys and values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.attention import SDPBackend
from torch.nn.functional import scaled_dot_product_attention

from evoforge.models.embedded.generation import Generation

# Not cuDNN's, which is built anew for each length of keys.
KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Span:
    """Generations that each read `count` tokens, and are attended to in one call.

    One alone is worked on in place. Several are copied side by side for the step, padded on the left.
    """

    def __init__(self, generations: Sequence[Generation], count: int) -> None:
        self.generations, self.count = generations, count
        states = [generation.state[..., : generation.read + count, :] for generation in generations]
        self._lengths = [state.shape[-2] for state in states]
        self._state = states[0][:, :, None]  # (layer, key or value, generation, head, token, feature)
        if len(states) > 1:
            layers, _, heads, _, features = states[0].shape
            self._state = states[0].new_zeros(layers, 2, len(states), heads, max(self._lengths), features)
            for row, state in zip(self._state.unbind(2), states, strict=True):
                row[..., -state.shape[-2] :, :] = state
        self._new = self._state[..., -count:, :].permute(0, 2, 4, 1, 3, 5).unbind()
        self._keys, self._values = self._state[:, 0].unbind(), self._state[:, 1].unbind()
        self._masks: dict[int | None, torch.Tensor | None] = {}

    def attend(
        self, layer: int, query: torch.Tensor, new: torch.Tensor, scale: float | None, window: int | None
    ) -> torch.Tensor:
        """`query` is (token, key head, query heads that share it, feature). Those heads are run as more tokens."""
        self._new[layer].copy_(new.view_as(self._new[layer]))
        if window not in self._masks:
            self._masks[window] = self._mask(query, window)
        query = query.unflatten(0, (-1, self.count)).transpose(1, 2)
        keys, values, mask = self._keys[layer], self._values[layer], self._masks[window]
        output = scaled_dot_product_attention(query.flatten(2, 3), keys, values, mask, scale=scale)
        return output.view_as(query).transpose(1, 2).flatten(0, 1)

    def finish(self) -> None:
        """Leave each generation with the keys and values of what it has now read."""
        for row, generation in enumerate(self.generations):
            start, generation.read = generation.read, generation.read + self.count
            if len(self.generations) > 1:
                generation.state[..., start : generation.read, :] = self._state[:, :, row, :, -self.count :]

    def _mask(self, query: torch.Tensor, window: int | None) -> torch.Tensor | None:
        width = max(self._lengths)
        if self.count == 1 and min(self._lengths) == width <= (window or width):
            return None
        positions = torch.arange(width, device=query.device)
        distance = positions[-self.count :, None] - positions
        padding = positions < width - positions.new_tensor(self._lengths)[:, None, None, None]
        hidden = (distance < 0) | (distance >= (window or width)) | padding
        return query.new_zeros(hidden.shape).masked_fill_(hidden, -torch.inf).repeat_interleave(query.shape[2], 2)


def attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    spans: list[Span],
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    """An attention function in the form that transformers calls. Tokens after the last span are filler."""
    counts = [span.count * len(span.generations) for span in spans]
    counts.append(query.shape[2] - sum(counts))
    *queries, filler = query[0].transpose(0, 1).unflatten(1, (key.shape[1], -1)).split(counts)
    *new, _filler = torch.cat([key, value]).permute(2, 0, 1, 3).split(counts)
    outputs = [
        span.attend(module.layer_idx, span_query, span_new, scaling, sliding_window)
        for span, span_query, span_new in zip(spans, queries, new, strict=True)
    ]
    return torch.cat([*outputs, filler]).flatten(1, 2)[None], None
