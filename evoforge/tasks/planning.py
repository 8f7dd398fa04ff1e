"""Decomposition: plan dependent subtasks, vote on the plan, and work through it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from evoforge.genome import Harness
from evoforge.models import Gateway, Message, Reply, Request, Usage
from evoforge.tasks.metrics.parsing import find_json

Respond = Callable[[Request], Awaitable[Reply]]

SAMPLES_PER_VOTE = 3  # When nothing has won after this many samples for each vote needed, the leader is taken.
VOTING_TEMPERATURE = 0.7
_MOST_SUBTASKS = 6
_PLAN_TOKENS = 400


@dataclass(frozen=True)
class Subtask:
    """`needs` holds the numbers, from 1, of the earlier subtasks whose results it is shown."""

    task: str
    needs: tuple[int, ...]
    tool: str


async def decompose(
    request: Request, harness: Harness, gateway: Gateway, purpose: str, respond: Respond
) -> tuple[Request, Usage]:
    """The request with the subtasks' results before its question, and what they took. With no plan it is as it was."""
    plan, usage = await _plan(request, harness, gateway, purpose)
    question, results = request.messages[-1]["content"], list[str]()
    for subtask in plan:
        known = "".join(f"\n\n{results[number - 1]}" for number in subtask.needs)
        part = f"{question}{known}\n\nFor now do only this part, and report its result briefly: {subtask.task}"
        reply = await respond(replace(request, messages=_asking(request, part), response_format=None))
        results.append(f"Done already: {subtask.task}\nResult: {reply.text.strip()}")
        usage += reply.usage
    last = {"role": "user", "content": "\n\n".join([*results, question])}
    return replace(request, messages=[*request.messages[:-1], last]), usage


async def _plan(request: Request, harness: Harness, gateway: Gateway, purpose: str) -> tuple[list[Subtask], Usage]:
    """The first plan whose shape has come up `plan_votes` times. Two plans are seldom worded alike."""
    tools = "".join(f"\n- {f['name']}: {f.get('description', '')}" for f in (t["function"] for t in request.tools))
    field = ', "tool": "<the tool it uses, if any>"' if tools else ""
    ask = (
        f"{request.messages[-1]['content']}\n\nDo not answer yet. Split the work into at most {_MOST_SUBTASKS} "
        f'subtasks, in order. Reply with only a JSON list of {{"task": "<what to do>"{field}, '
        f'"needs": [<the numbers, from 1, of earlier subtasks whose results it needs>]}}.'
    ) + (f"\nThe tools are:{tools}" if tools else "")
    voting = harness.plan_votes > 1
    usage, votes, first = Usage(), Counter[object](), dict[object, list[Subtask]]()
    for sample in range(SAMPLES_PER_VOTE * harness.plan_votes if voting else 1):
        call = Request(_asking(request, ask), _PLAN_TOKENS, VOTING_TEMPERATURE * voting, seed=request.seed + sample)
        reply = await gateway.complete(harness.planner or harness.model or gateway.task[0], call, purpose=purpose)
        usage += reply.usage
        if plan := _read_plan(reply.text):
            shape = tuple((subtask.needs, subtask.tool) for subtask in plan)
            first.setdefault(shape, plan)
            votes[shape] += 1
            if votes[shape] == harness.plan_votes:
                break
    return first[votes.most_common(1)[0][0]] if votes else [], usage


def _read_plan(reply: str) -> list[Subtask]:
    """Empty unless every subtask can be read and needs only earlier ones."""
    try:
        plan = [
            Subtask(
                item["task"].strip(), tuple(sorted(set(map(int, item.get("needs") or ())))), str(item.get("tool") or "")
            )
            for item in find_json(reply)
        ]
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError):
        return []
    ordered = all(subtask.task and all(1 <= n <= place for n in subtask.needs) for place, subtask in enumerate(plan))
    return plan if ordered and len(plan) <= _MOST_SUBTASKS else []


def _asking(request: Request, question: str) -> Sequence[Message]:
    """Without the demos, which show whole answers."""
    return [*(m for m in request.messages if m["role"] == "system"), {"role": "user", "content": question}]
