"""The text protocol: tools and their calls as plain chat, for a model that has no tool calls of its own."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from evoforge.models.protocol import Message, Reply, Request, ToolCall

CALL_MADE = "(call made)"
"""Stands for the result of a demo's call, which providers insist on. The text protocol leaves it out."""

# Under the key `name`, small models put a name from the request. Replies that use that key are read all the same.
_FORM = '{"tool": "<its name>", "arguments": {"<parameter>": <value>}}'
_CALL_START = re.compile(r'\{\s*"(?:tool|name|arguments)"\s*:\s*(?:"([^"\n]*)")?')
_SHOWN_APART = ("type", "description", "title")


def as_chat(request: Request) -> Request:
    """The request with its tools listed in the system message, and earlier calls and results as ordinary turns."""
    must = "You must call a tool." if request.tool_choice == "required" else "If you need no tool, just answer."
    listing = "\n".join(["Tools:", *(show_tool(tool["function"]) for tool in request.tools)])
    names = ", ".join(tool["function"]["name"] for tool in request.tools)
    how = f"To call a tool, reply with only this JSON, one line for each call:\n{_FORM}\nThe name is one of: {names}."
    guide = f"{listing}\n\n{how}\n{must}"
    first = 1 if request.messages[0]["role"] == "system" else 0
    turns = [*request.messages[:first], {"role": "system", "content": guide}, *request.messages[first:]]
    if request.tool_choice == "none":
        turns.append({"role": "user", "content": "Call no more tools. Give your answer now."})
    messages: list[dict[str, str]] = []
    for role, text in (_as_turn(turn) for turn in turns if turn["content"] != CALL_MADE):
        if messages and messages[-1]["role"] == role:  # many chat templates insist that roles alternate
            messages[-1]["content"] += f"\n\n{text}"
        else:
            messages.append({"role": role, "content": text})
    return replace(request, messages=messages, tools=(), tool_choice="auto")


def with_calls(reply: Reply, request: Request) -> Reply:
    """The reply with the calls that are written in it. A broken one is kept as it is, so that it can be corrected."""
    names = {tool["function"]["name"] for tool in request.tools}
    text, end, start = reply.text, 0, None
    calls: list[ToolCall] = []
    while found := _CALL_START.search(text, end):
        try:
            call, end = json.JSONDecoder().raw_decode(text, found.start())
        except (ValueError, RecursionError):
            name, arguments, end = found[1], text[found.start() :], len(text)
            meant = name in names or '"arguments"' in arguments
        else:
            name, given = str(call.get("tool", call.get("name"))), call.get("arguments", call.get("parameters", {}))
            arguments = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
            meant = name in names or "arguments" in call  # an answer may be JSON with a `name` too
        if meant:
            start = found.start() if start is None else start
            calls.append(ToolCall(f"call{len(request.messages):03}{len(calls):02}", name or "", arguments))
    before = re.sub(r"(```\w*|<tool_call>|[\[\s]){1,9}$", "", text[:start]) if calls else text
    return replace(reply, text=before, calls=calls or reply.calls)


def show_tool(function: Mapping[str, Any]) -> str:
    schema = function["parameters"]
    lines = [f"- {function['name']}: {function.get('description', '')}".rstrip(": ")]
    for name, details in schema.get("properties", {}).items():
        details = details if isinstance(details, Mapping) else {}
        rest = {key: value for key, value in details.items() if key not in _SHOWN_APART}
        facts = [details.get("type"), "required" * (name in schema.get("required", ())), rest and _json(rest)]
        line = f"  {name} ({', '.join(map(str, filter(None, facts))) or 'any'}): {details.get('description', '')}"
        lines.append(line.rstrip(": "))
    lines += [f"  {key}: {_json(schema[key])}" for key in ("$defs", "definitions") if key in schema]
    return "\n".join(lines)


def _as_turn(message: Message) -> tuple[str, str]:
    if message["role"] == "tool":
        return "user", f"Tool result:\n{message['content']}"
    functions = [call["function"] for call in message.get("tool_calls", ())]
    calls = [f'{{"tool": {_json(function["name"])}, "arguments": {function["arguments"]}}}' for function in functions]
    return message["role"], "\n".join(filter(None, [message["content"], *calls]))


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
