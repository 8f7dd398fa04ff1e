"""The prices of the LM objects that DSPy's and GEPA's users make."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

from evoforge.errors import UsageError
from evoforge.models import Price
from evoforge.models.catalogue import listed_price


@dataclass(frozen=True)
class Pricing:
    """
    Attributes:
        declared: `models.price`. It is for one's own servers and engines, so it never makes a listed model free.
        required: Whether the user set a dollar limit, which an LM of unknown price could break.
    """

    declared: Price | None
    required: bool

    def of(self, lm: Any) -> Price | None:
        options = getattr(lm, "kwargs", None) or getattr(lm, "completion_kwargs", {})
        price = self.declared
        if isinstance(getattr(lm, "engine", ""), str) and not (price and {"api_base", "base_url"} & options.keys()):
            price = _listed(lm.model) or price
        if price is None and self.required:
            raise UsageError(
                f"The dollar limit cannot be kept, because the price of {lm.model} is unknown. Use max_metric_calls "
                "alone, or declare dollars per million tokens with models={'price': {'input': 0.15, 'output': 0.6}}."
            )
        return price


@cache
def _listed(name: str) -> Price | None:
    try:
        return listed_price(name)
    except UsageError:  # a provider that only DSPy knows
        return None
