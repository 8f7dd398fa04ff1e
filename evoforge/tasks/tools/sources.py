"""Whatever the user gave as `tools`, as tools."""

from __future__ import annotations

import ast
import json
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from evoforge.data.paths import lasting_path, packaged_path
from evoforge.data.values import listed
from evoforge.errors import UsageError
from evoforge.tasks.loading import load_function
from evoforge.tasks.tools.builtin import BUILT_IN, GROUPS
from evoforge.tasks.tools.functions import function_tool
from evoforge.tasks.tools.mcp_server import server_tools
from evoforge.tasks.tools.tool import Tool

HERE = "<the tools>"
"""Marks the place of the list of tools in the document that held it."""

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_WRAPPERS = ("result", "tools", "functions")


@dataclass
class Loaded:
    """
    Attributes:
        sources: Names by which a later process can load them again, or None if some came as Python objects.
        wrappers: For each JSON file or server, what surrounded its list of tools.
        modules: The Python files that have been loaded. Tools from one file share its state.
    """

    tools: dict[str, Tool] = field(default_factory=dict)
    sources: list[str] | None = None
    wrappers: list[Any] = field(default_factory=list)
    modules: dict[Path, ModuleType] = field(default_factory=dict)


def load_tools(given: Any, stack: ExitStack) -> Loaded:
    """One source or a list of them. Servers run until the stack closes.

    A definition that repeats the name of an earlier tool that can run gives that tool its descriptions.
    """
    sources = listed(given)
    named = all(isinstance(source, str | os.PathLike) for source in sources)
    loaded = Loaded(sources=[lasting_source(source) for source in sources] if named else None)
    for source in sources:
        for tool in _read(source, loaded, stack):
            known = loaded.tools.setdefault(tool.name, tool)
            if known.run and not tool.run:
                loaded.tools[tool.name] = known.described_by(tool.texts)
            elif known != tool:
                raise UsageError(f"Two different tools are named {tool.name}. Rename one, or leave it out.")
    return loaded


def lasting_source(source: str | os.PathLike[str]) -> str:
    """A name for a file, a function or a built-in tool that holds in any folder."""
    name = os.fspath(source)
    where, _, function = name.rpartition(":")
    if where.endswith(".py"):
        return f"{lasting_path(where)}:{function}"
    return lasting_path(name) if name.lower().endswith((".py", ".json", ".jsonl", ".yaml", ".yml")) else name


def _read(source: Any, loaded: Loaded, stack: ExitStack) -> Sequence[Tool]:
    if isinstance(source, Tool):
        return [source]
    if callable(source):
        return [function_tool(source)]
    if not isinstance(source, str | os.PathLike):
        return _from_document(source, "tools", Path.cwd(), loaded, stack)
    name, path = os.fspath(source), packaged_path(source)
    if name in BUILT_IN or name in GROUPS:
        return [function_tool(BUILT_IN[each][0], each, BUILT_IN[each][1]) for each in GROUPS.get(name, [name])]
    if (file := packaged_path(name.rpartition(":")[0])).suffix == ".py" and file.is_file():
        return _from_python(file, [name.rpartition(":")[2]], loaded)
    if not path.is_file():
        if ":" in name and "://" not in name:
            return [function_tool(load_function(name))]
        raise UsageError(
            f"There is no tool or file {name}. Give a JSON or Python file, file.py:function, or one of the built-in "
            f"{', '.join([*BUILT_IN, *GROUPS])}. An MCP server goes in a JSON file, under mcpServers."
        )
    if path.suffix != ".py":
        return _from_document(_parsed(path), name, path.resolve().parent, loaded, stack)
    try:
        defined = [node for node in ast.parse(path.read_bytes()).body if isinstance(node, _FUNCTIONS)]
    except (SyntaxError, ValueError) as error:
        raise UsageError(f"{name} is not valid Python: {error}.") from None
    if not (public := [node.name for node in defined if not node.name.startswith("_")]):
        raise UsageError(f"{name} defines no public function. Each one that it defines becomes a tool.")
    return _from_python(path, public, loaded)


def _from_python(path: Path, names: Sequence[str], loaded: Loaded) -> list[Tool]:
    tools = []
    for name in names:
        function = getattr(loaded.modules.get(path.resolve()), name, None) or load_function(f"{path}:{name}")
        loaded.modules.setdefault(path.resolve(), sys.modules[function.__module__])
        tools.append(function_tool(function, name.rpartition(".")[2]))
    return tools


def _parsed(path: Path) -> Any:
    import yaml

    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() == ".jsonl":
            return [json.loads(line) for line in text.split("\n") if line.strip()]
        return yaml.safe_load(text) if path.suffix.lower() in (".yaml", ".yml") else json.loads(text)
    except (ValueError, yaml.YAMLError) as error:
        raise UsageError(f"Cannot read the tools in {path}: {error}. Save them as valid JSON, in UTF-8.") from None


def _from_document(document: Any, place: str, folder: Path, loaded: Loaded, stack: ExitStack) -> list[Tool]:
    if isinstance(document, Mapping) and isinstance(servers := document.get("mcpServers"), Mapping):
        loaded.wrappers.append({"tools": HERE})
        tools = [tool for name, entry in servers.items() for tool in server_tools(name, entry, folder, stack)]
    else:
        definitions, wrapper = _unwrap(document)
        loaded.wrappers.append(wrapper)
        tools = [Tool.read(definition, place) for definition in definitions]
    if not tools:
        raise UsageError(f"There are no tools in {place}. It must list at least one.")
    return tools


def _unwrap(document: Any) -> tuple[list[Any], Any]:
    """The definitions, and the document without them. Of its other fields, only JSON-RPC's own are kept."""
    if isinstance(document, Mapping) and (key := next(filter(document.__contains__, _WRAPPERS), None)):
        definitions, inner = _unwrap(document[key])
        return definitions, {**{name: document[name] for name in ("jsonrpc", "id") if name in document}, key: inner}
    return document if isinstance(document, list) else [document], HERE
