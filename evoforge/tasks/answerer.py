"""Answering one input with a genome's prompt and harness. Nothing here scores, or reads the input's expected answer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from evoforge.data import Example, as_text
from evoforge.errors import ContextOverflow
from evoforge.genome import Genome, digest
from evoforge.models import Gateway, Message, Request, Usage
from evoforge.tasks.answer_form import AnswerForm
from evoforge.tasks.demos import DemoPool
from evoforge.tasks.metrics import METRICS
from evoforge.tasks.planning import SAMPLES_PER_VOTE, Respond, decompose
from evoforge.tasks.template import fill, placeholders, split_head

PROMPT = "prompt"
REASON = (
    'First reason step by step, briefly. Then end with a line that starts with "Answer:" and gives only the answer.'
)


@dataclass(frozen=True)
class Answer:
    """The answer that a harness settled on, the whole reply that held it, and what all its calls took."""

    text: str
    reply: str
    usage: Usage
    truncated: bool = False


class Answerer:
    """Runs a genome on an input, in the search and after it. `demos` carry the reply to show as `expected`."""

    reason = REASON

    def __init__(
        self, demos: Sequence[Example], form: AnswerForm, response_format: Mapping[str, Any] | None = None
    ) -> None:
        self.form = form
        self.response_format = response_format
        self._pool = DemoPool(demos)

    @classmethod
    def rebuild(cls, described: Mapping[str, Any], train: Sequence[Example]) -> Answerer:
        """The answerer of the `PromptTask` that had this `describe()` and these train examples."""
        metric = next((metric for metric in METRICS.values() if metric.describe() == described["metric"]), None)
        demos = [replace(example, expected=metric.model_answer(example)) for example in train] if metric else train
        form = AnswerForm(described["form"], tuple(described["labels"]))
        return cls(demos, form, described["response_format"])

    def request(self, genome: Genome, example: Example) -> Request:
        """The first request for this input. Demos are chat turns, so inputs share all that comes before their own."""
        prompt, harness = genome.texts[PROMPT], genome.harness
        demos = self._pool.choose(genome, example)
        system, template = split_head(prompt, example.inputs)
        if template and not demos:  # The user wrote the whole message, so it is sent as it is.
            system, template = "", prompt.strip()
        messages: list[Message] = [{"role": "system", "content": system}] if system else []
        for demo in demos:
            messages.append({"role": "user", "content": _question(template, demo)})
            messages += self.demo_reply(demo)
        question = _question(template, example)
        messages.append(
            {"role": "user", "content": f"{question}\n\n{self.reason}" if harness.strategy == "reason" else question}
        )
        seed = int(digest(example.text)[:7], 16)
        return Request(messages, harness.max_tokens, harness.temperature, harness.top_p, seed, self.response_format)

    def demo_reply(self, demo: Example) -> list[Message]:
        return [{"role": "assistant", "content": as_text(demo.expected)}]

    def after_reasoning(self, reply: str) -> str:
        return self.form.after_reasoning(reply)

    async def answer(self, genome: Genome, example: Example, gateway: Gateway, purpose: str = "task") -> Answer:
        """Raises `ContextOverflow` if the request does not fit."""
        respond = partial(gateway.complete, genome.harness.model or gateway.task[0], purpose=purpose)
        return await self.settle(genome, example, gateway, purpose, respond)

    async def settle(
        self, genome: Genome, example: Example, gateway: Gateway, purpose: str, respond: Respond
    ) -> Answer:
        """Sample from `respond` until one valid answer has `votes` votes."""
        harness, request = genome.harness, self.request(genome, example)
        usage = Usage()
        if harness.strategy == "decompose":
            request, usage = await decompose(request, harness, gateway, purpose, respond)
        votes: Counter[str | None] = Counter()
        first: dict[str | None, Answer] = {}
        for sample in range(SAMPLES_PER_VOTE * harness.votes if harness.votes > 1 else 1):
            seeded = replace(request, seed=request.seed + sample * (harness.retries + 1))
            answer = await self._sample(genome, seeded, respond)
            usage += answer.usage
            key = self.form.key(answer.text)
            first.setdefault(key, answer)
            votes[key] += key is not None
            if votes[key] == harness.votes:
                break
        return replace(first[votes.most_common(1)[0][0]], usage=usage)

    async def _sample(self, genome: Genome, request: Request, respond: Respond) -> Answer:
        """One answer, sent back for correction while it is invalid and retries are left."""
        harness = genome.harness
        answer = Answer("", "", Usage())
        for retry in range(harness.retries + 1):
            try:
                reply = await respond(request)
            except ContextOverflow:
                if not retry:
                    raise
                break  # There is no room for a correction, so the invalid answer stands.
            text = self.after_reasoning(reply.text) if harness.strategy == "reason" else reply.text.strip()
            answer = Answer(text, reply.text, answer.usage + reply.usage, reply.truncated)
            if retry == harness.retries or not (correction := self.form.correction(text)):
                break
            turns = [
                {"role": "assistant", "content": reply.text.strip() or "..."},
                {"role": "user", "content": correction},
            ]
            request = replace(request, messages=[*request.messages, *turns], seed=request.seed + 1)
        return answer


def _question(template: str, example: Example) -> str:
    """The template filled in, followed by the inputs that it does not name."""
    if not template:
        return example.text
    named = placeholders(template, example.inputs)
    rest = {name: value for name, value in example.inputs.items() if name not in named}
    filled = fill(template, example.inputs)
    return f"{filled}\n\n{replace(example, inputs=rest).text}" if rest else filled
