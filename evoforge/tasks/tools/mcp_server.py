"""A live MCP server's tools, through the official SDK."""

from __future__ import annotations

import asyncio
import os
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from evoforge.data import as_text
from evoforge.errors import CallFailed, UsageError
from evoforge.tasks.tools.tool import Tool, ToolError
from evoforge.tasks.tools.workspace import Workspace

_KEYS = ("command", "args", "env", "cwd", "url", "type")
_STARTING = 120.0  # seconds; a launcher such as npx may have to download the server first


def server_tools(name: str, entry: Any, folder: Path, stack: ExitStack) -> list[Tool]:
    """Connect to one entry of `mcpServers`, until the stack closes. A command starts in `folder`.

    The connection has an event loop of its own, so that any other loop can use it.
    """
    if not isinstance(entry, Mapping) or ("command" in entry) == ("url" in entry) or entry.keys() - set(_KEYS):
        raise UsageError(f"The MCP server {name} needs a command or a url, and takes only {', '.join(_KEYS)}.")
    try:
        import mcp
        from anyio.from_thread import start_blocking_portal
    except ModuleNotFoundError:
        raise UsageError(f"The MCP server {name} needs the SDK. Install evoforge with its `mcp` extra.") from None
    portal = stack.enter_context(start_blocking_portal())
    errors = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))  # noqa: SIM115
    try:
        server = entry.get("url") or mcp.stdio_client(mcp.StdioServerParameters(**_command(entry, folder)), errors)
        connection = portal.wrap_async_context_manager(mcp.Client(server, read_timeout_seconds=_STARTING))
        client = connection.__enter__()
        stack.callback(connection.__exit__, None, None, None)  # a run's own error is none of the SDK's business
        page = portal.call(client.list_tools)
        listed = list(page.tools)
        while page.next_cursor:
            page = portal.call(partial(client.list_tools, cursor=page.next_cursor))
            listed += page.tools
    except Exception as error:  # noqa: BLE001 - each transport has errors of its own, often in groups
        errors.seek(0)
        said = errors.read().strip().rpartition("\n")[2] or _innermost(error)
        raise UsageError(f"The MCP server {name} did not start: {said:.300}. Check its command or url.") from None

    async def call(tool: str, arguments: dict[str, Any], _: Workspace) -> str:
        try:  # the agent's own limit on a call's time is the one that applies
            result = await asyncio.wrap_future(portal.start_task_soon(client.call_tool, tool, arguments, 86_400.0))
        except Exception as error:
            if isinstance(error, mcp.MCPError) and error.code != mcp.types.CONNECTION_CLOSED:
                raise ToolError(error.message) from error
            raise CallFailed(f"The MCP server {name} failed: {_innermost(error)}") from error
        parts = (getattr(getattr(part, "resource", part), "text", f"[{part.type}]") for part in result.content)
        text = "\n".join(parts) or as_text(result.structured_content)
        if result.is_error:
            raise ToolError(text)
        return text

    definitions = [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in listed]
    return [Tool.read(each, f"The MCP server {name}", partial(call, each["name"])) for each in definitions]


def _command(entry: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """`${NAME}` in `env` is the user's variable, so that no key need be written in the file."""
    env = {name: os.path.expandvars(str(value)) for name, value in (entry.get("env") or {}).items()}
    return {
        "command": entry["command"],
        "args": entry.get("args", []),
        "env": env,
        "cwd": folder / entry.get("cwd", ""),
    }


def _innermost(error: BaseException) -> str:
    return _innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else str(error) or repr(error)
