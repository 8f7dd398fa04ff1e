"""Hosted and self-served models, through LiteLLM."""

from __future__ import annotations

import asyncio
import copy
import json
import os
import re
import time
from typing import Any

from evoforge.errors import UsageError
from evoforge.models.catalogue import accepts, listed_price, listing, load_litellm, split_name
from evoforge.models.failures import classify
from evoforge.models.prices import Price
from evoforge.models.protocol import GENES, AttemptFailed, Model, Reply, Request, ToolCall, Usage
from evoforge.models.settings import ModelSpec

# What a server adds to the text: a default system prompt, role markers, and its own words about a schema or tools.
TEMPLATE_TOKENS = 96
MESSAGE_TOKENS = 8
SCHEMA_TOKENS = 640
CONNECT_SECONDS = 4.0

_LONGEST_GAP = 0.005  # seconds between calls: about the CPU time that LiteLLM takes for one
_OPTIONAL = {"temperature": 0.5, "top_p": 0.5, "seed": 1}
_OURS = {"model", "messages", "stream", "n", "best_of", "api_base", "base_url", "timeout", "fallbacks"}
_OURS |= {"max_retries", "num_retries"}
_ANY_TOOL = {"type": "function", "function": {"name": "any", "parameters": {"type": "object", "properties": {}}}}
_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens")
_BROKEN_OFF = {"abort", "error", "network_error", "insufficient_system_resource"}
_UNSUPPORTED = re.compile(r"unsupported|not support|unknown (field|name|param)|unrecognized|deprecated", re.IGNORECASE)


class HostedModel(Model):
    timeout = 180.0

    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec
        self._params = dict(spec.params)
        if taken := sorted(_OURS & {*self._params, *self._params.get("extra_body", ())}):
            raise UsageError(f"Remove `{taken[0]}` from the `params` of {spec.name}: evoforge sets it for every call.")
        if spec.api_base and not spec.api_base.startswith(("http://", "https://")):
            raise UsageError(f"The `api_base` of {spec.name} must start with http:// or https://.")
        self._price = _price(spec)
        self._key = _key(spec)
        self._pinned_limit = max(self._params.pop(key, None) or 0 for key in _OUTPUT_LIMITS)
        self._limit_name = "max_tokens"
        self._extra_tokens = TEMPLATE_TOKENS
        self._heard_at = 0.0
        self._next_turn = self._gap = 0.0
        self._in_flight = 0
        entry = listing(spec.name)
        self._longest_output = entry.get("max_output_tokens")
        self._sent = {key for key, value in _OPTIONAL.items() if accepts(spec.name, self._params, **{key: value})}
        told_to_think = self._params.get("reasoning_effort", "none") != "none" or "thinking" in self._params
        if "claude" in spec.name:  # it takes temperature or top_p but not both, and neither while it thinks
            self._sent -= {"top_p", "temperature"} if told_to_think else {"top_p"}
        always_thinks = entry.get("thinking_always_on") or entry.get("thinking_on_by_default")
        cannot_sample = entry.get("supports_reasoning") and "temperature" not in self._sent
        self.thinks = bool(told_to_think or always_thinks or cannot_sample)
        supported = accepts(spec.name, self._params, tools=[_ANY_TOOL], tool_choice="auto")
        listed_without = entry.get("supports_function_calling") is False
        self.calls_tools = spec.tool_calls == "native" if spec.tool_calls else supported and not listed_without
        self.genes = GENES & {*self._sent, "max_tokens"} - {*self._params, "max_tokens" if self._pinned_limit else ""}

    @property
    def price(self) -> Price:
        return self._price

    def worst_case(self, request: Request) -> Usage:
        """No tokenizer makes more than one token of a byte."""
        tokens = self._extra_tokens + sum(MESSAGE_TOKENS + _bytes(*message.values()) for message in request.messages)
        for schema in (request.response_format, request.tools, *map(self._params.get, ("response_format", "tools"))):
            tokens += SCHEMA_TOKENS + _bytes(schema) if schema else 0
        limit = self._output_limit(request)
        return Usage(tokens, limit, self._price.most(tokens, limit))

    async def complete(self, request: Request) -> Reply:
        if not self._spec.api_base:
            return await self._call(request)
        call, since = asyncio.create_task(self._call(request)), time.monotonic()
        patience = self._spec.wait or CONNECT_SECONDS
        try:  # a frozen server looks like a slow model, until it is asked for something that takes no time
            while not (await asyncio.wait([call], timeout=max(0, since + patience - time.monotonic())))[0]:
                if self._heard_at > since or await _responds(self._spec.api_base):
                    since = self._heard_at if self._heard_at > since else time.monotonic()
                elif not call.done() and self._heard_at <= since:
                    raise AttemptFailed("it takes connections and answers nothing", down=True, away=patience)
            return call.result()
        finally:
            call.cancel()

    async def _call(self, request: Request) -> Reply:
        await self._take_turn()
        arguments = self._arguments(request)
        started = time.perf_counter()
        self._in_flight += 1
        try:
            response = await load_litellm().acompletion(**arguments)
        except Exception as error:  # noqa: BLE001 - LiteLLM lets errors of any provider's client through
            failure = classify(error, self._spec)
            if isinstance(failure, AttemptFailed) and failure.attempts == 1 and self._adapt(failure.reason, arguments):
                failure.attempts = len(_OPTIONAL) + 3
            raise failure from None
        finally:
            self._in_flight -= 1
        self._heard_at = time.monotonic()
        usage = self._usage(response.usage, time.perf_counter() - started)
        self._gap = min(_LONGEST_GAP, usage.seconds / (2 * self._in_flight + 2))  # never what limits the rate
        if usage.input_tokens:  # a server with a long prompt of its own is allowed for from now on
            self._extra_tokens += 2 * max(0, usage.input_tokens - (self.worst_case(request).input_tokens or 0))
        return _reply(response, usage, may_be_silent=request.messages[-1]["role"] == "tool")

    async def _take_turn(self) -> None:
        """Space calls out. Sent in a bunch they queue for LiteLLM's CPU, which idles slots and counts as latency."""
        now = time.monotonic()
        turn = max(now, self._next_turn)
        self._next_turn = turn + self._gap
        await asyncio.sleep(turn - now)

    def _output_limit(self, request: Request) -> int:
        return int(self._pinned_limit or min(request.max_tokens, self._longest_output or request.max_tokens))

    def _arguments(self, request: Request) -> dict[str, Any]:
        import httpx

        sampling = {"temperature": request.temperature, "top_p": request.top_p, "seed": request.seed % 2**31}
        arguments = {
            "model": self._spec.name,
            "messages": [dict(message) for message in request.messages],
            "response_format": request.response_format,
            **(
                {"tools": copy.deepcopy(list(request.tools)), "tool_choice": request.tool_choice}
                if request.tools
                else {}
            ),
            "api_base": self._spec.api_base,
            "api_key": self._key,
            "timeout": httpx.Timeout(self._spec.timeout or self.timeout, connect=CONNECT_SECONDS),
            "max_retries": 0,
            "num_retries": 0,
            self._limit_name: self._output_limit(request),
            **{key: sampling[key] for key in self._sent},
            **self._params,
        }
        return {key: value for key, value in arguments.items() if value is not None}

    def _adapt(self, refusal: str, arguments: dict[str, Any]) -> bool:
        """Stop sending what the server says that it does not take, as a reasoning model under a private name does."""
        if not _UNSUPPORTED.search(refusal):
            return False
        if "max_completion_tokens" in refusal and "max_tokens" in arguments:
            self._limit_name = "max_completion_tokens"
            return True
        refused = {key for key in _OPTIONAL if key in refusal and key in arguments and key not in self._params}
        self._sent -= refused
        self.genes -= refused
        return bool(refused)

    def _usage(self, reported: Any, seconds: float) -> Usage:
        if not getattr(reported, "prompt_tokens", 0):  # LiteLLM fills in zeros when a reply has no usage
            return Usage(None, None, 0.0 if self._price.free else None, seconds)
        read = reported.prompt_tokens
        written = max(reported.completion_tokens, reported.total_tokens - read)  # some count thinking in the total only
        cached = min(read, getattr(reported.prompt_tokens_details, "cached_tokens", None) or 0)
        return Usage(read, written, self._price.cost(read, written, cached), seconds)


async def _responds(api_base: str) -> bool:
    import httpx

    try:
        async with httpx.AsyncClient(timeout=CONNECT_SECONDS) as client:
            await client.get(f"{api_base.rstrip('/')}/models")
    except httpx.HTTPError as error:
        return not isinstance(error, httpx.TimeoutException)
    return True


def _reply(response: Any, usage: Usage, may_be_silent: bool) -> Reply:
    """An empty reply is a provider's fault, except after a tool's result, when a model may have nothing to add."""
    if not response.choices:
        raise AttemptFailed("the reply had no choices", usage)
    choice = response.choices[0]
    text, finish = choice.message.content or "", choice.finish_reason
    details = getattr(response.usage, "completion_tokens_details", None)
    thought = bool(getattr(choice.message, "reasoning_content", None) or getattr(details, "reasoning_tokens", None))
    if finish == "content_filter":
        raise AttemptFailed("the provider's content filter stopped the reply", usage, attempts=1)
    if (getattr(choice, "provider_specific_fields", None) or {}).get("native_finish_reason") in _BROKEN_OFF:
        raise AttemptFailed("the provider broke the reply off", usage)
    made = [(call.id, call.function) for call in getattr(choice.message, "tool_calls", None) or ()]
    calls = [ToolCall(id, function.name or "", function.arguments or "{}") for id, function in made]
    if not (text.strip() or calls or may_be_silent) and finish != "length":
        raise AttemptFailed("the reply was empty", usage, attempts=4)
    return Reply(
        text,
        usage,
        truncated=finish == "length",
        thought=thought or (finish == "length" and not (text or calls)),
        calls=calls,
    )


def _bytes(*values: Any) -> int:
    texts = (value if isinstance(value, str) else json.dumps(value, default=str) for value in values)
    return sum(len(text.encode(errors="surrogatepass")) for text in texts)


def _price(spec: ModelSpec) -> Price:
    listed = listed_price(spec.name)
    price: Price | None = spec.price or (None if "service_tier" in spec.params else listed)
    if price is None:
        raise UsageError(
            f"The price of {spec.name} is unknown. Check the name, or declare dollars per million tokens with "
            "'models.price={input: 0.15, output: 0.6}' or the model's own `price`. Use models.price=0 if it is free."
        )
    return price


def _key(spec: ModelSpec) -> str | None:
    """None leaves it to the provider's usual variable. One's own server often wants no key, but the client does."""
    if spec.api_key_env:
        if key := os.environ.get(spec.api_key_env, "").strip():
            return key
        shown = f" ({spec.api_key_env})" if spec.api_key_env.isupper() else ""
        raise UsageError(
            f"The variable{shown} that `api_key_env` of {spec.name} names is not set. Export the key there."
        )
    keyless = spec.api_base and split_name(spec.name)[0] == "openai" and not os.environ.get("OPENAI_API_KEY")
    return "none" if keyless else None
