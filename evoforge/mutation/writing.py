"""Asking a reflection model for new texts. Every operator that writes with a model goes through here."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from evoforge.models import Request
from evoforge.mutation.patches import PATCH_FORM, UnusableReply
from evoforge.mutation.protocol import Brief, Proposal, Scope
from evoforge.mutation.replies import fenced, read_reply
from evoforge.tasks.metrics.parsing import clipped
from evoforge.tasks.protocol import Record

_LONG_TEXT = 2000  # characters from which patches are cheaper and safer than a full copy
_LONG_VALUE = 12_000  # characters of one field of a record; the middle of a longer one is left out
_ROOM = 1500  # tokens for the diagnosis and the new lines
_EMBEDDED_ROOM = 96  # a small embedded model writes slowly, and rambles when it has room


async def write(scope: Scope, brief: Brief, request: str, *, divisible: bool = True) -> Proposal:
    """Show the parent's texts, then the request, and read the child from the reply."""
    assert brief.reflector is not None
    texts = brief.parent.texts
    editable = {name: texts[name] for name in scope.texts}
    longest = max(map(len, editable.values()))
    prompt = "\n\n".join([_show_texts(texts, editable), request, _reply_form(editable, longest > _LONG_TEXT)])
    room = _EMBEDDED_ROOM if scope.gateway.is_embedded(brief.reflector) else _ROOM
    message = {"role": "user", "content": prompt}
    call = Request([message], room + longest // 3, temperature=0.8, top_p=0.95, seed=brief.rng.getrandbits(31))
    reply = await scope.gateway.complete(brief.reflector, call, "reflect")
    try:
        if reply.truncated:
            raise UnusableReply("the reply was cut off")
        rewritten, reasoning = read_reply(reply.text, editable)
    except UnusableReply as problem:
        return Proposal(None, reply.text, usage=reply.usage, problem=str(problem))
    return Proposal(brief.parent.with_texts(rewritten), reasoning, divisible=divisible, usage=reply.usage)


def show_records(records: Mapping[str, Sequence[Record]]) -> str:
    """The failures as Markdown: once if every text has the same ones, else under each text's name."""
    shown = {
        name: "\n\n".join(
            f"### Case {i}\n" + "\n".join(f"{key}: {_show_value(value)}" for key, value in record.items())
            for i, record in enumerate(cases, 1)
        )
        for name, cases in records.items()
    }
    if len(set(shown.values())) == 1:
        return next(iter(shown.values()))
    return "\n\n".join(f"## What happened at {name}\n\n{cases}" for name, cases in shown.items() if cases)


def _show_value(value: Any) -> str:
    return clipped(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str), _LONG_VALUE)


def _show_texts(texts: Mapping[str, str], editable: Mapping[str, str]) -> str:
    if len(texts) == 1:
        return f"An assistant works from this text:\n{fenced(next(iter(texts.values())))}"
    return "A system works from these texts.\n\n" + "\n\n".join(
        f"Text {name}{'' if name in editable else ' (cannot be changed)'}:\n{fenced(text)}"
        for name, text in texts.items()
    )


def _reply_form(editable: Mapping[str, str], patches: bool) -> str:
    form = "Explain in a sentence or two. Then "
    if len(editable) > 1:
        form += f"choose the text to change, write the line `Edit: NAME` with one of {', '.join(editable)}, and "
    if patches:
        form += f"give each change in this form, with nothing to search for if it goes at the end:\n{PATCH_FORM}\n"
    else:
        form += "give the complete new text in one fenced block (```), with a longer fence if it has fences itself. "
    return form + "Keep every {placeholder} exactly as it is."
