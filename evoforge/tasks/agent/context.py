"""Keeping an agent's earlier turns within its context budget."""

from __future__ import annotations

from collections.abc import Sequence

from evoforge.data import as_text
from evoforge.genome import Harness
from evoforge.models import Message, Request, Usage
from evoforge.tasks.metrics.parsing import clipped
from evoforge.tasks.planning import Respond

_CHARACTERS = 4  # to a token
_LONGEST_RESULT = 40_000  # characters, where there is no budget
_SUMMARISE = (
    "Below is a task and the work on it so far. Write brief notes of every fact and result that is still needed."
)


class Context:
    """The turns after the question. A turn is the model's calls with their results, and is kept or dropped whole."""

    def __init__(self) -> None:
        self._turns: list[list[Message]] = []
        self._notes = ""

    def add(self, calls: Message, results: Sequence[tuple[str, str]], harness: Harness) -> None:
        """`results` holds each call's id and result."""
        room = _CHARACTERS * harness.context_budget // (2 * len(results)) or _LONGEST_RESULT
        answers = [{"role": "tool", "tool_call_id": id, "content": clipped(result, room)} for id, result in results]
        self._turns.append([calls, *answers])

    def after(self, opening: Sequence[Message]) -> list[Message]:
        *before, question = opening
        noted = {**question, "content": f"{question['content']}\n\nNotes on your work so far:\n{self._notes}"}
        return [*before, noted if self._notes else question, *(message for turn in self._turns for message in turn)]

    async def fit(self, question: str, harness: Harness, respond: Respond) -> Usage:
        """Summarise or drop the earlier turns as the harness says. The latest always stays."""
        budget, usage = harness.context_budget, Usage()
        if budget and harness.compaction and len(self._turns) > 1 and self._tokens() > harness.compaction * budget:
            work = "\n".join([self._notes, *map(_as_text, self._turns[:-1])])
            message = {"role": "user", "content": f"{_SUMMARISE}\n\nTask: {question}\n\nWork:\n{work.strip()}"}
            reply = await respond(Request([message], budget // 4))
            self._notes, self._turns, usage = reply.text.strip(), self._turns[-1:], reply.usage
        while budget and len(self._turns) > 1 and self._tokens() > budget:
            del self._turns[0]
        return usage

    def _tokens(self) -> float:
        return (len(self._notes) + sum(len(_as_text(turn)) for turn in self._turns)) / _CHARACTERS


def _as_text(turn: Sequence[Message]) -> str:
    calls = (f"{call['function']['name']}({call['function']['arguments']})" for call in turn[0]["tool_calls"])
    return "\n".join([as_text(turn[0]["content"]), *calls, *(f"-> {result['content']}" for result in turn[1:])]).strip()
