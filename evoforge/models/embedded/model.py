"""An embedded model as a provider: messages in, text and usage out."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from jinja2 import TemplateError
from transformers import AutoConfig, AutoTokenizer

from evoforge.errors import ContextOverflow, UsageError
from evoforge.models.embedded.engine import Engine
from evoforge.models.embedded.generation import Generation
from evoforge.models.embedded.loading import count_parameters, load_network
from evoforge.models.embedded.worker import WORKER
from evoforge.models.prices import Price
from evoforge.models.protocol import GENES, AttemptFailed, Model, Reply, Request, Usage
from evoforge.models.settings import LOCAL, ModelSpec

LOADING = ("device", "dtype", "revision")
PARAMS = frozenset({*GENES, *LOADING, "chat_template_kwargs"})


class EmbeddedModel(Model):
    """Making one reads the model's configuration and tokenizer. The first request loads its weights."""

    concurrency = 64

    def __init__(self, spec: ModelSpec, price_per_billion: Any) -> None:
        self._name = spec.name
        if unknown := sorted(set(spec.params) - PARAMS):
            raise UsageError(f"{spec.name} takes no `params.{unknown[0]}`. It takes {', '.join(sorted(PARAMS))}.")
        self._pinned = {gene: spec.params[gene] for gene in GENES if gene in spec.params}
        self.genes = GENES - set(self._pinned)
        self._template_options = {"enable_thinking": False, **spec.params.get("chat_template_kwargs", {})}
        folder = Path(spec.name.removeprefix(LOCAL)).expanduser()
        source = str(folder) if folder.is_dir() else spec.name.removeprefix(LOCAL)
        options = {"revision": spec.params.get("revision"), "trust_remote_code": False}
        try:
            config = AutoConfig.from_pretrained(source, **options)
            self._tokenizer = AutoTokenizer.from_pretrained(source, **options)
            parameters = count_parameters(config)
        except (OSError, ValueError) as error:
            raise UsageError(
                f"{spec.name} cannot be opened. After local/ give a folder that holds a chat model, or its full name "
                f"on the Hugging Face hub. {str(error).splitlines()[0]}"
            ) from None
        if not self._tokenizer.chat_template:
            raise UsageError(f"{spec.name} has no chat template. Choose a chat model, such as an -Instruct one.")
        self._context = getattr(config.get_text_config(), "max_position_embeddings", self._tokenizer.model_max_length)
        self._price: Price = spec.price or _notional_price(spec.name, price_per_billion, parameters)
        self._load = partial(load_network, source, parameters, *map(spec.params.get, LOADING))
        self._engine: Engine | None = None

    @property
    def price(self) -> Price:
        return self._price

    def worst_case(self, request: Request) -> Usage:
        prompt, limit = self._encode(replace(request, **self._pinned))
        return Usage(len(prompt), limit, self._price.most(len(prompt), limit)) if limit > 0 else Usage()

    async def complete(self, request: Request) -> Reply:
        request = replace(request, **self._pinned)
        prompt, limit = self._encode(request)
        if limit <= 0:
            raise ContextOverflow(f"The request has {len(prompt)} tokens, and {self._name} holds {self._context}.")
        engine = self._engine = self._engine or Engine(self._name, self._load, {self._tokenizer.eos_token_id})
        generation = Generation(prompt, limit, request.temperature, request.top_p, request.seed)
        WORKER.submit(engine, generation)
        await asyncio.wrap_future(generation.done)
        output = generation.output
        stopped = output[-1] in engine.stops
        seconds = len(prompt) * engine.input_seconds + (len(output) - 1) * engine.output_seconds
        return Reply(
            self._tokenizer.decode(output[:-1] if stopped else output, skip_special_tokens=True),
            Usage(len(prompt), len(output), self._price.cost(len(prompt), len(output)), seconds),
            truncated=not stopped,
        )

    def close(self) -> None:
        self._engine = None

    def _encode(self, request: Request) -> tuple[list[int], int]:
        """The prompt's tokens, and how many more may follow them."""
        text = self._render([dict(message) for message in request.messages])
        prompt = self._tokenizer.encode(text, add_special_tokens=False, verbose=False)
        return prompt, min(max(1, request.max_tokens), self._context - len(prompt))

    def _render(self, messages: list[dict[str, Any]]) -> str:
        try:
            text: str = self._tokenizer.apply_chat_template(
                messages, add_generation_prompt=True, tokenize=False, **self._template_options
            )
        except TemplateError as error:
            if [message["role"] for message in messages[:2]] != ["system", "user"]:
                raise AttemptFailed(f"its chat template refused the messages: {error}", Usage(), attempts=1) from None
            system, user, *rest = messages  # some templates have no system role
            return self._render([{"role": "user", "content": f"{system['content']}\n\n{user['content']}"}, *rest])
        return text


def _notional_price(name: str, per_billion: Any, parameters: int) -> Price:
    if per_billion is None:
        raise UsageError(f"{name} has no price. Set its `price`, or models.notional_price_per_billion.")
    rate = Price.parse(per_billion, "models.notional_price_per_billion")
    return Price(rate.input * parameters / 1e9, rate.output * parameters / 1e9)
