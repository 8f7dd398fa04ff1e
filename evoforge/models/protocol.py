"""What is sent to a model, and what comes back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

Message = Mapping[str, Any]


@dataclass(frozen=True)
class Request:
    """One chat request. Messages and `response_format` have OpenAI's form; `seed` makes sampling repeatable."""

    messages: Sequence[Message]
    max_tokens: int
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int = 0
    response_format: Mapping[str, Any] | None = None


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


@dataclass(frozen=True)
class Reply:
    """A model's answer. `truncated` says that it stopped at the output limit."""

    text: str
    usage: Usage
    truncated: bool = False


class Model(Protocol):
    """A provider: one attempt at one request. Budget, retries and the journal are the gateway's business."""

    def worst_case(self, request: Request) -> Usage:
        """The most that the request can take, with None for what cannot be bounded."""
        ...

    async def complete(self, request: Request) -> Reply: ...
