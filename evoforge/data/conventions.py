"""Other tools' ways to write an example: chat messages, OpenAI evals, promptfoo and BFCL."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

from evoforge.data.columns import column_key
from evoforge.data.values import Assertion, Row, as_text
from evoforge.errors import UsageError

_ROLES = {"human": "user", "gpt": "assistant", "developer": "system"}
_ASSERTION = re.compile(
    r"((?:not-)?(?:equals|i?contains(?:-\w+)?|regex|starts-with|is-(?:json|xml|html|sql)|similar|levenshtein|"
    r"llm-rubric|model-graded-\w+|factuality|grade|javascript|python|fn|eval|file))(?:\([\d.]+\))?(?::\s*(.*)|$)",
    re.DOTALL,
)


def flatten(rows: Sequence[Row]) -> None:
    """Turn conversations and promptfoo's tests into plain columns, in place."""
    for row in rows:
        if isinstance(row.values.get("vars"), dict):
            _flatten_test(row)
        if isinstance(turns := row.values.get("question"), list) and len(turns) == 1 and _is_chat(turns[0]):
            row.values["question"] = turns[0]  # BFCL lists a conversation's rounds
    for name in {name for row in rows for name, value in row.values.items() if _is_chat(value)}:
        _flatten_chats([row for row in rows if _is_chat(row.values.get(name))], name)


def carried_tools(rows: Sequence[Row], kept: Sequence[str]) -> list[Sequence[Any]]:
    """Each row's tool definitions. Their column is taken out of the rows, unless it is one of those to be kept."""
    free = {"tools", "functions", "function"} - set(map(column_key, kept))
    for name in sorted({name for row in rows for name in row.values}):
        if column_key(name) in free and any(found := [_definitions(row.values.get(name)) for row in rows]):
            for row, tools in zip(rows, found, strict=True):
                if not tools and as_text(row.values.get(name)).strip() not in ("", "[]"):
                    raise UsageError(
                        f"{row.place}: {name!r} must be a JSON list of tool definitions, as in other rows."
                    )
                row.values.pop(name, None)
            return found
    return [()] * len(rows)


def _definitions(value: Any) -> Sequence[Any]:
    try:
        value = json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return ()
    marks = ("function", "parameters", "inputSchema", "input_schema")
    listed = isinstance(value, list) and all(isinstance(tool, dict) for tool in value)
    return value if listed and any(mark in tool for tool in value for mark in marks) else ()


def read_expected(column: str, value: Any) -> Any:
    if column_key(column) == "ideal" and isinstance(value, list) and len(value) == 1:
        return value[0]
    if column.startswith("__expected") and isinstance(value, str) and (found := _ASSERTION.match(value)):
        assertion = Assertion(found[2] or value)
        assertion.kind = found[1]
        return assertion
    return value


def _flatten_test(row: Row) -> None:
    variables, checks = row.values["vars"], row.values.get("assert") or []
    if not isinstance(checks, list) or len(checks) > 1 or not all(isinstance(check, dict) for check in checks):
        raise UsageError(f"{row.place}: `assert` must list one assertion. For more, write a metric of your own.")
    row.values.clear()
    row.values.update({str(name): value for name, value in variables.items()})
    for check in checks:
        row.values["__expected"] = f"{check.get('type')}: {as_text(check.get('value'))}"


def _is_chat(value: Any) -> bool:
    return (
        isinstance(value, list)
        and bool(value)
        and all(isinstance(turn, dict) and ("role" in turn or {"from", "value"} <= turn.keys()) for turn in value)
    )


def _flatten_chats(rows: Sequence[Row], name: str) -> None:
    chats = [[_turn(turn, row.place) for turn in row.values[name]] for row in rows]
    # A system message that every row shares is the prompt being replaced. One that varies is part of the input.
    shared = len({tuple(text for role, text in turns if role == "system") for turns in chats}) == 1
    for row, turns in zip(rows, chats, strict=True):
        if column_key(name) in ("messages", "conversations") and len(turns) > 1 and turns[-1][0] == "assistant":
            row.values.setdefault("expected", turns.pop()[1])
        if shared:
            turns = [turn for turn in turns if turn[0] != "system"] or turns
        row.values[name] = turns[0][1] if len(turns) == 1 else "\n".join(f"{role}: {text}" for role, text in turns)


def _turn(turn: dict[str, Any], place: str) -> tuple[str, str]:
    role = str(turn.get("role", turn.get("from"))).casefold()
    content = turn.get("content", turn.get("value"))
    if calls := turn.get("tool_calls"):
        return role, as_text([call.get("function", call) if isinstance(call, dict) else call for call in calls])
    if isinstance(content, list):
        if not all(isinstance(part, dict) and "text" in part for part in content):
            raise UsageError(f"{place}: a message has a part that is not text. Remove it: only text can be sent.")
        content = "\n".join(as_text(part["text"]) for part in content)
    return _ROLES.get(role, role), as_text(content)
