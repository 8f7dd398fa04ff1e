"""GEPA's `task_lm` shortcut as a task: the text is the system message, and a row's `input` is the user's."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from evoforge.data import Example, as_text
from evoforge.errors import ContextOverflow, UsageError
from evoforge.genome import Genome
from evoforge.models import Gateway, Request
from evoforge.models.threads import Caller
from evoforge.tasks.evaluator import checked_score
from evoforge.tasks.protocol import Rollout, Task

_MAX_TOKENS = 4096


class SystemPromptTask(Task):
    """`evaluator(row, reply)` gives (score, feedback, objectives). By default a reply must contain the `answer`."""

    def __init__(self, texts: Mapping[str, str], gateway: Gateway, evaluator: Callable[..., Any] | None, call: Caller):
        if len(texts) != 1:
            raise UsageError("task_lm runs one text, as the system message. For several, pass evaluator= or adapter=.")
        self.seed = Genome(dict(texts)).with_genes(model=gateway.task[0], max_tokens=_MAX_TOKENS)
        self._gateway, self._evaluator, self._call = gateway, evaluator, call

    async def run(self, genome: Genome, example: Example) -> Rollout:
        row, needed = example.row, ("input",) if self._evaluator else ("input", "answer")
        if not isinstance(row, Mapping) or not all(key in row for key in needed):
            raise UsageError(f"With task_lm, each example must be a dict with {' and '.join(map(repr, needed))}.")
        [system] = genome.texts.values()
        messages = [{"role": "system", "content": system}, {"role": "user", "content": str(row["input"])}]
        try:
            reply = await self._gateway.complete(str(genome.harness.model), Request(messages, _MAX_TOKENS), "task")
        except ContextOverflow as error:
            return Rollout(example, 0.0, feedback=str(error), cause="context overflow")
        result = await self._call(lambda: (self._evaluator or _contains_answer)(row, reply.text))
        if hasattr(result, "score"):
            result = result.score, getattr(result, "feedback", ""), getattr(result, "objective_scores", None)
        score, feedback, objectives = (*(result if isinstance(result, tuple) else [result]), None, None)[:3]
        score = checked_score(score, "The evaluator")
        return Rollout(example, score, reply.text, as_text(feedback), usage=reply.usage, objectives=objectives)

    def describe(self) -> dict[str, Any]:
        return {"kind": "system_prompt"}


def _contains_answer(row: Mapping[str, Any], reply: str) -> tuple[float, str]:
    if str(row["answer"]) in reply:
        return 1.0, "The reply holds the right answer."
    context = f" Context: {as_text(row['additional_context'])}" if row.get("additional_context") else ""
    return 0.0, f"The reply must hold exactly this answer: {row['answer']}.{context}"
