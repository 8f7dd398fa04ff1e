"""The task of one prompt: answer each example through the harness, and score the answer."""

from __future__ import annotations

import copy
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from evoforge.data import Example, as_text
from evoforge.errors import ContextOverflow, UsageError
from evoforge.genome import Genome
from evoforge.models import Gateway, Usage
from evoforge.tasks.answer_form import AnswerForm
from evoforge.tasks.answerer import PROMPT, Answerer
from evoforge.tasks.metrics import Grade, Judge, Metric, make_metric
from evoforge.tasks.prompt_genes import PromptGenes
from evoforge.tasks.protocol import Remote, Rollout, Task
from evoforge.tasks.template import placeholders


def overflowed(example: Example, error: ContextOverflow) -> Rollout:
    feedback = f"The request is too long for the model. Shorten the prompt or show fewer demos. ({error})"
    return Rollout(example, 0.0, feedback=feedback, cause="context overflow")


def with_judging(answer: Usage, metric: Metric, examples: Sequence[Example]) -> Usage:
    """A rollout's forecast. A judge is no part of the agent's cost, but it draws on the same budget."""
    return answer + metric.forecast(examples, answer.output_tokens or 0) if isinstance(metric, Judge) else answer


class PromptTask(Task):
    """Evolves the single text `prompt`, its demos and its harness. `harness` holds the seed's genes."""

    def __init__(
        self,
        prompt: str,
        train: Sequence[Example],
        metric: str | Metric | Callable[..., Any],
        gateway: Gateway,
        harness: Mapping[str, Any] | None = None,
        response_format: Mapping[str, Any] | None = None,
    ) -> None:
        if not train:
            raise UsageError("A prompt needs train examples to evolve on. Set data.path.")
        self.metric = make_metric(metric, gateway=gateway)
        self._grade: Callable[[str, Example], Awaitable[Grade]] = self.metric.grade
        self.check(train)
        self._gateway, self._sample = gateway, train[:50]
        self._columns = list(train[0].inputs)
        demos = [replace(example, expected=self.metric.model_answer(example)) for example in train]
        if any(demo.expected is None for demo in demos):
            demos = []
        structured = response_format is not None and response_format.get("type") != "text"
        form = AnswerForm.infer("json" if structured else self.metric.form, [demo.expected for demo in demos])
        self.answerer = Answerer(demos, form, response_format)
        self._genes = PromptGenes(demos, form, gateway, harness or {}, structured)
        self.seed = self._genes.seed({PROMPT: prompt})
        self.genes = self._genes.values()

    def check(self, examples: Iterable[Example]) -> None:
        """Raise `UsageError` if the metric cannot score one of these examples."""
        for example in examples:
            self.metric.check(example)

    async def run(self, genome: Genome, example: Example) -> Rollout:
        try:
            answer = await self.answerer.answer(genome, example, self._gateway)
        except ContextOverflow as error:
            return overflowed(example, error)
        grade = await self._grade(answer.text, example)
        feedback, cause, form = grade.feedback, grade.cause, self.answerer.form
        if grade.score < 1:
            if form.labels and form.key(answer.text) is None:
                feedback += " The reply is not one of the labels."
                cause = cause if cause in ("extra words", "empty reply") else "not a label"
            elif answer.truncated:
                cause = "cut off"
            if answer.truncated:
                feedback += f" The reply was cut off at the limit of {genome.harness.max_tokens} tokens."
        trace = answer.reply if answer.reply.strip() != answer.text else None
        return Rollout(example, grade.score, answer.text, feedback.strip(), cause, trace, answer.usage)

    def offloaded(self, remote: Remote) -> Task:
        twin = copy.copy(self)
        twin._grade = remote(self.metric.grade, repeatable=True)
        return twin

    def forecast(self) -> Usage | None:
        requests = [self.answerer.request(self.seed, example) for example in self._sample]
        read = fmean(sum(len(message["content"]) / 4 + 6 for message in r.messages) for r in requests)
        written = min(self.seed.harness.max_tokens, 8 + fmean(len(as_text(e.expected)) / 4 for e in self._sample))
        usd = self._gateway.estimate(str(self.seed.harness.model), read, written)
        return with_judging(Usage(round(read), round(written), usd), self.metric, self._sample)

    def normalise(self, genome: Genome) -> Genome:
        """Votes get a temperature, reasoning gets room, and genes that cannot act go back to where they began."""
        return self._genes.normalise(genome)

    def placeholders(self, text: str) -> set[str]:
        return placeholders(text, self._columns)

    def describe(self) -> dict[str, Any]:
        return {
            "kind": "prompt",
            "inputs": self._columns,
            "metric": self.metric.describe(),
            "form": self.answerer.form.kind,
            "labels": list(self.answerer.form.labels),
            "response_format": self.answerer.response_format,
        }
