"""The harness genes that can act on a prompt task, and the values that suit its data."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from evoforge.data import Example
from evoforge.errors import UsageError
from evoforge.genome import Genome, Harness
from evoforge.genome.harness import AGENT_GENES, DEMO_SELECTIONS, GENES, STRATEGIES
from evoforge.models import Gateway
from evoforge.tasks.answer_form import AnswerForm
from evoforge.tasks.planning import VOTING_TEMPERATURE

_USUAL = vars(Harness())
_DEMO_CHARACTERS = 16_000  # the most that the demos of one request may add up to, on average
_SHORT_ANSWER = 32  # tokens; longer free text is never given twice, so it cannot be voted on


class PromptGenes:
    """`demos` are the train examples with the reply to show as `expected`, or none if there are no such replies."""

    inactive: Mapping[str, str] = dict.fromkeys(AGENT_GENES, "acts only on an agent. Give it tools=")

    def __init__(
        self, demos: Sequence[Example], form: AnswerForm, gateway: Gateway, given: Mapping[str, Any], structured: bool
    ) -> None:
        if unknown := sorted(given.keys() - set(GENES)):
            raise UsageError(f"There is no gene harness.{unknown[0]}. The genes are {', '.join(GENES)}.")
        if not gateway.task:
            raise UsageError("A prompt needs a model to run on. Set models.task.")
        self._demos, self._form, self._gateway, self._structured = demos, form, gateway, structured
        self._answer_tokens = max((_tokens(demo.expected) for demo in demos), default=0)
        self._given = {gene: value for gene, value in given.items() if value is not None}
        self._model = self._given.get("model", gateway.task[0])
        if self._model not in gateway.task:
            raise UsageError(f"harness.model must be one of models.task ({', '.join(gateway.task)}).")
        if idle := [gene for gene in self.inactive if self._given.get(gene, _USUAL[gene]) != _USUAL[gene]]:
            raise UsageError(f"harness.{idle[0]} {self.inactive[idle[0]]}, or leave it out.")
        if self._given.get("planner", self._model) not in (*gateway.task, *gateway.reflect):
            raise UsageError("harness.planner must be one of models.task or models.reflect.")
        if self._given.get("demo_count") and not demos:
            raise UsageError("harness.demo_count needs train examples whose expected answers can be shown as replies.")
        if structured and self._given.get("strategy") == "reason":
            raise UsageError(
                "harness.strategy=reason cannot work with response_format, which leaves no room to reason."
            )

    def seed(self, texts: Mapping[str, str]) -> Genome:
        """The user's genes, with defaults that agree with them."""
        harness = Harness(**{"model": self._model, "max_tokens": self._ample(self._model), **self._given})
        fixed = self._demos[: harness.demo_count] if harness.demo_selection == "fixed" else ()
        genome = Genome(texts, tuple(demo.id for demo in fixed), harness)
        return self.normalise(genome).with_genes(**self._given)

    def values(self) -> dict[str, Sequence[Any]]:
        models = self._gateway.task
        acting = frozenset().union(*map(self._gateway.genes, models))
        genes: dict[str, Sequence[Any]] = {"model": models}
        if not self._structured:
            genes["strategy"] = STRATEGIES if self._divisible else STRATEGIES[:2]
        if self._divisible:
            genes["planner"] = (None, *models) if len(models) > 1 else ()
            genes["plan_votes"] = (1, 2, 3) if "temperature" in acting else ()
        if "temperature" in acting:
            genes["temperature"] = (0.0, 0.3, VOTING_TEMPERATURE, 1.0)
            if "top_p" in acting:
                genes["top_p"] = (0.8, 0.95, 1.0)
            if self._form.checkable or 0 < self._answer_tokens <= _SHORT_ANSWER:
                genes["votes"] = (1, 2, 3)
        if "max_tokens" in acting:
            ample = set(map(self._ample, models))
            tight = _round_up(1.25 * self._answer_tokens) if self._demos else max(ample) // 16
            genes["max_tokens"] = sorted({tight, min(4 * tight, max(ample)), *ample})
        if self._form.checkable:
            genes["retries"] = (0, 1, 2)
        if len(self._demos) > 1:
            size = sum(len(demo.text) + len(demo.expected) for demo in self._demos) / len(self._demos)
            most = max(1, min(len(self._demos) / 2, _DEMO_CHARACTERS / max(size, 1)))
            genes["demo_count"] = [count for count in (0, 1, 2, 4, 8, 16, 32) if count <= most]
            genes["demo_selection"] = [way for way in DEMO_SELECTIONS if way != "likely" or self._form.labels]
        return {gene: tuple(values) for gene, values in genes.items() if len(values) > 1}

    def normalise(self, genome: Genome) -> Genome:
        harness = genome.harness
        model = harness.model or self._model
        acting = self._gateway.genes(model)
        temperature, votes, max_tokens = harness.temperature, harness.votes, harness.max_tokens
        if "temperature" not in acting:
            temperature, votes = self._given.get("temperature", 0.0), self._given.get("votes", 1)
        elif votes > 1 and not temperature:
            temperature = VOTING_TEMPERATURE
        top_p = harness.top_p if temperature and "top_p" in acting else self._given.get("top_p", 1.0)
        if "max_tokens" not in acting:
            max_tokens = self._given.get("max_tokens", self._ample(model))
        elif harness.strategy != "direct":
            room = _round_up(self._answer_tokens + (128 if self._gateway.is_embedded(model) else 1024))
            if self._given.get("strategy") == harness.strategy:  # The user has said how much room is enough.
                room = self._given.get("max_tokens", room)
            max_tokens = max(max_tokens, room)
        if harness.strategy != "decompose":
            genome = genome.with_genes(**self._as_given("planner", "plan_votes"))
        elif harness.planner == model != self._given.get("planner"):
            genome = genome.with_genes(planner=None)
        return genome.with_genes(temperature=temperature, top_p=top_p, votes=votes, max_tokens=max_tokens)

    @property
    def _divisible(self) -> bool:
        """Whether subtasks may pay. Choosing one of a few labels has no parts."""
        return not (self._structured or self._form.labels)

    def _as_given(self, *genes: str) -> dict[str, Any]:
        return {gene: self._given.get(gene, _USUAL[gene]) for gene in genes}

    def _ample(self, model: str) -> int:
        """An output limit that cuts off no right answer. An embedded model's rambling costs the user's own time."""
        if not self._gateway.is_embedded(model):
            return max(2048 if self._demos else 4096, _round_up(4 * self._answer_tokens))
        bare = self._form.kind == "label" and self._demos
        return max(16 if bare else 256, _round_up(2 * self._answer_tokens))


def _tokens(text: str) -> int:
    """More tokens than most tokenisers need for the text and the end of the reply."""
    return 1 + sum(1 if piece.isascii() else 2 for piece in re.findall(r"[A-Za-z]{1,4}|[^ ]", text))


def _round_up(tokens: float) -> int:
    return max(8, 1 << int(tokens - 1).bit_length())
