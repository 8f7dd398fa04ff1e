"""What is sent to a model, and what comes back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from evoforge.errors import CallFailed
from evoforge.models.prices import Price

Message = Mapping[str, Any]
GENES = frozenset({"temperature", "top_p", "max_tokens"})


@dataclass(frozen=True)
class Request:
    """One chat request. `seed` makes sampling repeatable.

    Messages, `response_format`, `tools` and `tool_choice` have OpenAI's form.
    """

    messages: Sequence[Message]
    max_tokens: int
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int = 0
    response_format: Mapping[str, Any] | None = None
    tools: Sequence[Mapping[str, Any]] = ()
    tool_choice: str = "auto"


@dataclass(frozen=True)
class ToolCall:
    """A call that a model asked for. `arguments` is the JSON that it wrote, which may be broken."""

    id: str
    name: str
    arguments: str

    def to_json(self) -> dict[str, Any]:
        return {"id": self.id, "type": "function", "function": {"name": self.name, "arguments": self.arguments}}


@dataclass(frozen=True)
class Usage:
    """What a call or a rollout took. None means unknown, which is never the same as zero.

    `seconds` is the time that the model took: it leaves out queueing and retry waits.
    """

    input_tokens: int | None = 0
    output_tokens: int | None = 0
    usd: float | None = 0.0
    seconds: float = 0.0

    @property
    def tokens(self) -> int | None:
        return _add(self.input_tokens, self.output_tokens)  # type: ignore[no-any-return]

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            _add(self.input_tokens, other.input_tokens),
            _add(self.output_tokens, other.output_tokens),
            _add(self.usd, other.usd),
            self.seconds + other.seconds,
        )


def _add(first: float | None, second: float | None) -> Any:
    return None if first is None or second is None else first + second


UNKNOWN = Usage(None, None, None)


@dataclass(frozen=True)
class Reply:
    """A model's answer. `truncated` says that it stopped at the output limit, `thought` that it reasoned first."""

    text: str
    usage: Usage
    truncated: bool = False
    thought: bool = False
    calls: Sequence[ToolCall] = ()


@dataclass(eq=False)
class AttemptFailed(CallFailed):
    """A provider's failure that the gateway may retry.

    Attributes:
        usage: What the attempt took. What is unknown is charged at the reservation.
        attempts: How many attempts a call gets when it fails in this way.
        retry_after: The seconds that the provider asked us to wait.
        busy: The provider is overloaded, so fewer calls should be in flight.
        down: The endpoint is not there, or not ready. It is tried for the model's `wait`, whatever `attempts` says.
        away: The seconds for which it is known to have been down already.
    """

    reason: str
    usage: Usage = UNKNOWN
    attempts: int = 6
    retry_after: float = 0.0
    busy: bool = False
    down: bool = False
    away: float = 0.0

    def __str__(self) -> str:
        return self.reason


class Model(Protocol):
    """A provider: one attempt at one request. Budget, retries and the journal are the gateway's business.

    Attributes:
        price: None if it is unknown.
        genes: The sampling settings of a request that act on this model.
        thinks: It is known, before any call, to reason before it answers.
        calls_tools: It takes a request's tools itself. Any other model is sent them in the text protocol.
        concurrency: The most calls in flight, unless the user says otherwise.
        timeout: The seconds that an attempt may take, unless the user says otherwise.
    """

    genes: frozenset[str]
    thinks: bool = False
    calls_tools: bool = False
    concurrency: int = 16
    timeout: float | None = None

    @property
    def price(self) -> Price | None: ...

    def worst_case(self, request: Request) -> Usage:
        """The most that the request can take, with None for what cannot be bounded."""
        ...

    async def complete(self, request: Request) -> Reply:
        """Raises `AttemptFailed`, or at no cost `ContextOverflow` or `ModelUnavailable`."""
        ...

    def close(self) -> None:
        """Free what the model holds."""
        return
