"""Loading a network in the form that runs fastest on this machine."""

from __future__ import annotations

from typing import Any

import torch
from huggingface_hub.utils.tqdm import are_progress_bars_disabled, enable_progress_bars
from torch import nn
from transformers import AutoModelForCausalLM
from transformers.utils import logging

from evoforge.models.embedded.runners import PACKABLE

SMALL = 600_000_000
"""Up to this many parameters, memory is spent on speed: wider weights, or a second copy while they are laid out."""


def count_parameters(config: Any) -> int:
    with torch.device("meta"):
        return int(AutoModelForCausalLM.from_config(config, trust_remote_code=False).num_parameters())


def load_network(source: str, parameters: int, device: str | None, dtype: str | None, revision: str | None) -> Any:
    place = torch.device(device or torch.accelerator.current_accelerator(check_available=True) or "cpu")
    native = torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    small = parameters <= SMALL
    if dtype is None:
        dtype = "auto" if place.type != "cpu" else "float32" if small and not native else "bfloat16"
    if not are_progress_bars_disabled():  # show downloads, but not the reading of weights
        logging.disable_progress_bar()
        enable_progress_bars()
    network = AutoModelForCausalLM.from_pretrained(source, dtype=dtype, revision=revision, trust_remote_code=False)
    network = network.to(place).eval().requires_grad_(False)
    if place.type == "cpu" and network.dtype == torch.bfloat16:
        linears: list[Any] = [module for module in network.modules() if type(module) is nn.Linear]
        if not native:
            for linear in linears:
                linear.forward = _widened(linear)
        elif small and network.config.model_type in PACKABLE:  # these only ever call their linear layers
            for linear in linears:
                linear.forward, linear.weight = _prepacked(linear), None
            for parameter in network.parameters():  # so that nothing keeps the weights' file mapped
                parameter.data = parameter.data.clone()
    return network


def _prepacked(linear: nn.Linear) -> Any:
    """Lay the weights out for oneDNN once, which it otherwise does on every call. It halves a decoding step."""
    weight, bias = torch.ops.mkldnn._reorder_linear_weight(linear.weight, None), linear.bias
    multiply = torch.ops.mkldnn._linear_pointwise.default
    return lambda rows: multiply(rows, weight, bias, "none", [], "")


def _widened(linear: nn.Linear) -> Any:
    """Multiply in float32, for processors that have no bfloat16 arithmetic, while the weights stay half the size."""
    weight, bias = linear.weight, linear.bias

    def forward(rows: torch.Tensor) -> torch.Tensor:
        if rows.shape[:-1].numel() <= 8:
            return nn.functional.linear(rows, weight, bias)
        return nn.functional.linear(rows.float(), weight.float(), None if bias is None else bias.float()).to(rows.dtype)

    return forward
