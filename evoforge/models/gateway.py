"""The one door through which a run calls its models."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from evoforge.errors import UsageError
from evoforge.models.budget import Budget, Limits
from evoforge.models.catalogue import listed_price
from evoforge.models.channel import Channel
from evoforge.models.function import FunctionModel
from evoforge.models.hosted import HostedModel
from evoforge.models.prices import Price
from evoforge.models.protocol import Model, Reply, Request, Usage
from evoforge.models.settings import ModelSettings, ModelSpec, redactor_for
from evoforge.models.text_tools import as_chat, with_calls


class Gateway:
    """A run's models by name, behind its budget. Making one loads no weights and sends nothing.

    Attributes:
        task, reflect, holdout: The names of the models in each role.
    """

    def __init__(self, settings: ModelSettings, budget: Budget, concurrency: int = 0) -> None:
        """A model with no `concurrency` of its own is allowed at least this many calls in flight."""
        roles, specs = settings.resolve()
        self.task, self.reflect, self.holdout = roles["task"], roles["reflect"], roles["holdout"]
        if settings.price is not None:
            price = Price.parse(settings.price, "models.price")
            specs |= {spec.name: replace(spec, price=price) for spec in _takers_of_shared_price(specs)}
        redactor = redactor_for(specs)
        self._channels = {
            name: Channel(spec, _provider(spec, settings, budget.limits), budget, redactor, concurrency)
            for name, spec in specs.items()
        }

    async def complete(self, name: str, request: Request, purpose: str) -> Reply:
        """The model's answer without its thinking. Every attempt is reserved and journalled under `purpose`.

        Raises `BudgetExhausted`, `CallFailed`, `ContextOverflow` or `ModelUnavailable`.
        """
        sent = self.as_sent(name, request)
        reply = await self._channel(name).complete(sent, purpose)
        return reply if sent is request else with_calls(reply, request)

    def as_sent(self, name: str, request: Request) -> Request:
        """The request as this model gets it: in the text protocol, if it has tools and the model takes none."""
        return as_chat(request) if request.tools and not self._channel(name).model.calls_tools else request

    def worst_case(self, name: str, request: Request) -> Usage:
        """What one attempt at the request would reserve."""
        return self._channel(name).worst_case(self.as_sent(name, request))

    def estimate(self, name: str, input_tokens: float, output_tokens: float) -> float | None:
        """The dollars for one call of this size, or None if the price is unknown."""
        price = self._channel(name).model.price
        return None if price is None else price.cost(input_tokens, output_tokens)

    @property
    def paid(self) -> bool:
        """Whether any model is known to cost real money."""
        prices = (channel.model.price for name, channel in self._channels.items() if not self.is_embedded(name))
        return any(price is not None and not price.free for price in prices)

    def is_embedded(self, name: str) -> bool:
        return self._channel(name).spec.kind == "embedded"

    def genes(self, name: str) -> frozenset[str]:
        """Which of temperature, top_p and max_tokens act on the model."""
        channel = self._channel(name)
        return channel.model.genes - ({"max_tokens"} if channel.thinking_room else set())

    def describe(self) -> dict[str, Any]:
        """Each model's kind and price, and whether that price is notional, as JSON."""
        return {
            name: {
                "kind": channel.spec.kind,
                "price": None if channel.model.price is None else channel.model.price.to_json(),
                "notional": self.is_embedded(name),
            }
            for name, channel in self._channels.items()
        }

    def close(self) -> None:
        for channel in self._channels.values():
            channel.model.close()

    def _channel(self, name: str) -> Channel:
        if name not in self._channels:
            raise UsageError(f"{name} is not one of this run's models ({', '.join(self._channels)}). Add it to models.")
        return self._channels[name]


def _takers_of_shared_price(specs: dict[str, ModelSpec]) -> list[ModelSpec]:
    """The models that `models.price` is meant for. A 0 for one's own server must not make a paid model free."""
    unpriced = [spec for spec in specs.values() if spec.price is None]
    own = [spec for spec in unpriced if spec.kind == "hosted" and (spec.api_base or listed_price(spec.name) is None)]
    return own or unpriced


def _provider(spec: ModelSpec, settings: ModelSettings, limits: Limits) -> Model:
    if spec.kind == "hosted":
        return HostedModel(spec)
    if spec.kind == "embedded":
        try:
            from evoforge.models.embedded import EmbeddedModel
        except ModuleNotFoundError as error:
            raise UsageError(f"{spec.name} needs {error.name}. Install evoforge with its `local` extra.") from None
        return EmbeddedModel(spec, settings.notional_price_per_billion)
    model = FunctionModel(spec)
    free = model.price is not None and model.price.free
    for unit in ("tokens",) if free else ("tokens", "usd"):
        if getattr(limits, unit) is not None and not model.reports_usage:
            raise UsageError(
                f"budget.{unit} cannot be kept, because {spec.name} does not say what it uses. Limit budget.rollouts "
                "instead, or return a Reply with its Usage and annotate the function `-> Reply` (or give it as "
                "ModelSpec(function=..., reports_usage=True))."
            )
    return model
