"""What LiteLLM knows about a model without calling it."""

from __future__ import annotations

import logging
import os
import re
import warnings
from collections.abc import Mapping
from functools import cache
from typing import Any

from evoforge.errors import UsageError
from evoforge.models.prices import Price

_OFFLINE = {"LITELLM_OFFLINE_MODE": "true", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MODE": "PRODUCTION"}
_TIER = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


@cache
def load_litellm() -> Any:
    """Import LiteLLM, which takes seconds, without letting it fetch its tables or read a `.env` file."""
    for variable, value in _OFFLINE.items():
        os.environ.setdefault(variable, value)
    import litellm

    litellm.suppress_debug_info = True
    warnings.filterwarnings("ignore", r"coroutine '.*completion.*' was never awaited")  # a call cancelled as it began
    if "LITELLM_LOG" not in os.environ:  # its warnings are about its own logging, or repeat our errors unredacted
        logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    return litellm


def split_name(name: str) -> tuple[str, str]:
    """The provider, and its own name for the model."""
    litellm = load_litellm()
    try:
        model, provider, *_ = litellm.get_llm_provider(name)
    except litellm.BadRequestError:
        raise UsageError(
            f"The model {name} names no provider. Write it as provider/model: openai/{name} for an "
            f"OpenAI-compatible server, or local/{name} for a Hugging Face model in this process."
        ) from None
    return provider, model


def listing(name: str) -> Mapping[str, Any]:
    """The entry for exactly this model, or an empty one. LiteLLM's own look-up guesses from similar names."""
    provider, model = split_name(name)
    table = load_litellm().model_cost
    entry: Mapping[str, Any] = table.get(f"{provider}/{model}") or table.get(model, {})
    return entry if str(entry.get("litellm_provider")).startswith(provider) else {}


def listed_price(name: str) -> Price | None:
    """None if it is not listed. The table also holds 0 for prices that nobody entered, so 0 is unknown too."""
    entry = listing(name)
    if "tiered_pricing" in entry:
        tiers = [_rates(tier, "", int(tier["range"][0])) for tier in entry["tiered_pricing"] if "range" in tier]
    else:
        found = filter(None, map(_TIER.fullmatch, entry))
        tiers = [_rates(entry, "", 0), *(_rates(entry, match[1], int(match[2]) * 1000) for match in found)]
    if not tiers or any(tier["input"] is None or tier["output"] is None for tier in tiers):
        return None
    price = Price.parse({**tiers[0], "tiers": tiers[1:]}, f"LiteLLM's price for {name}")
    return None if price.free else price


def accepts(name: str, params: Mapping[str, Any], **setting: Any) -> bool:
    """Whether the model takes this sampling setting, given how hard it is told to think."""
    litellm = load_litellm()
    provider, model = split_name(name)
    thinking = {key: params[key] for key in ("reasoning_effort", "thinking") if key in params}
    try:
        litellm.get_optional_params(model=model, custom_llm_provider=provider, drop_params=False, **thinking, **setting)
    except litellm.UnsupportedParamsError:
        return False
    return True


def _rates(entry: Mapping[str, Any], suffix: str, above: int) -> dict[str, Any]:
    def rate(key: str) -> float | None:
        per_token = entry.get(key + suffix, entry.get(key))
        return None if per_token is None else round(per_token * 1e6, 9)

    return {
        "input": rate("input_cost_per_token"),
        "output": rate("output_cost_per_token"),
        "cached_input": rate("cache_read_input_token_cost"),
        "above": above,
    }
