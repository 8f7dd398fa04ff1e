"""What tokens cost."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from evoforge.errors import UsageError


@dataclass(frozen=True)
class Price:
    """Dollars per million tokens.

    Attributes:
        cached_input: The rate for input that the provider read from its cache, if that is not the usual rate.
        tiers: Other rates for long requests. A tier prices the whole of a request with more input tokens than `above`.
    """

    input: float
    output: float
    cached_input: float | None = None
    tiers: tuple[Price, ...] = ()
    above: int = 0

    @classmethod
    def parse(cls, value: Any, setting: str) -> Price:
        """Read a mapping of the fields, an `[input, output]` pair, or one number for both."""
        try:
            return cls._parse(value)
        except (TypeError, ValueError):
            raise UsageError(
                f"{setting} is {value!r}, which is not a price. Give dollars per million tokens, such as "
                "{input: 0.15, output: 0.6}, with optional cached_input and tiers: [{above, input, output}]."
            ) from None

    @classmethod
    def _parse(cls, value: Any) -> Price:
        if isinstance(value, Price):
            return value
        if isinstance(value, Mapping):
            price = cls(**value)
        else:
            first, second = value if isinstance(value, Sequence) and not isinstance(value, str) else (value, value)
            price = cls(first, second)
        tiers = tuple(map(cls._parse, price.tiers))
        rates = (price.input, price.output, price.cached_input or 0)
        if not all(0 <= rate < math.inf for rate in rates) or not all(tier.above > 0 for tier in tiers):
            raise ValueError
        return replace(price, tiers=tiers)

    @property
    def free(self) -> bool:
        return not (self.input or self.output or self.cached_input) and all(tier.free for tier in self.tiers)

    def cost(self, input_tokens: float, output_tokens: float, cached_tokens: float = 0) -> float:
        """The dollars for one call. `cached_tokens` is the part of `input_tokens` that was read from the cache."""
        rate = max(self._reached(input_tokens), key=lambda tier: tier.above)
        cached_rate = rate.input if rate.cached_input is None else rate.cached_input
        fresh = input_tokens - cached_tokens
        return (fresh * rate.input + cached_tokens * cached_rate + output_tokens * rate.output) / 1e6

    def most(self, input_tokens: int, output_tokens: int) -> float:
        """The most that a call of at most this size can cost, whichever tier it falls in."""
        return max(
            (input_tokens * max(rate.input, rate.cached_input or 0) + output_tokens * rate.output) / 1e6
            for rate in self._reached(input_tokens)
        )

    def to_json(self) -> dict[str, Any]:
        """The form that `parse` reads."""
        given = {**asdict(self), "tiers": [tier.to_json() for tier in self.tiers] or None, "above": self.above or None}
        return {key: value for key, value in given.items() if value is not None}

    def _reached(self, input_tokens: float) -> list[Price]:
        return [self, *(tier for tier in self.tiers if input_tokens > tier.above)]
