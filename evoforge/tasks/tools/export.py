"""Evolved tools, in the format that they came in."""

from __future__ import annotations

import ast
import json
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from evoforge.data.paths import packaged_path
from evoforge.genome import Genome
from evoforge.tasks.files import plain, restored
from evoforge.tasks.tools.sources import HERE
from evoforge.tasks.tools.tool import Tool


def export_tools(described: Mapping[str, Any], genome: Genome, as_json: bool = False) -> str:
    """The text of a tools file, from an agent task's `describe()`.

    Tools from one Python file come back as that file with new docstrings. Any others come back as their JSON, without
    those that are switched off; in OpenAI's form if they came in several forms.
    """
    seeds = [Tool(definition) for definition in (*described["tools"], *described["carried"])]
    tools = [tool.described_by(genome.texts) for tool in seeds]
    if not as_json and (file := python_file(described)):
        original = packaged_path(file).read_bytes().decode()
        return restored(original, _with_docstrings(plain(original), tools))
    offered = [tool for tool in tools if tool.name not in genome.tools_off]
    forms = {tuple(key in tool.definition for key in ("function", "inputSchema", "input_schema")) for tool in tools}
    if len(forms) > 1:
        return _dumped([tool.for_openai() for tool in offered])
    return _dumped(_wrapped([tool.definition for tool in offered], next(iter(described["wrappers"]), HERE)))


def python_file(described: Mapping[str, Any]) -> str | None:
    """The Python file that all the tools came from, if there is one and it is still there."""
    files = {source.rpartition(":")[0] if ".py:" in source else source for source in described["sources"] or ()}
    python = [file for file in files if not file.endswith(".json")]  # a JSON file may only have described them
    one = len(python) == 1 and python[0].endswith(".py") and packaged_path(python[0]).is_file()
    return python[0] if one and described["runnable"] == len(described["tools"]) else None


def _wrapped(definitions: list[Any], wrapper: Any) -> Any:
    if isinstance(wrapper, dict):
        return {key: _wrapped(definitions, value) for key, value in wrapper.items()}
    return definitions if wrapper == HERE else wrapper


def _dumped(document: Any) -> str:
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def _with_docstrings(source: str, tools: Sequence[Tool]) -> str:
    by_name, lines = {tool.given_name: tool for tool in tools}, source.encode().splitlines(keepends=True)
    code = source.encode()  # the syntax tree counts columns in bytes

    def offset(line: int | None, column: int | None) -> int:
        return sum(map(len, lines[: (line or 1) - 1])) + (column or 0)

    for node in reversed(ast.parse(source).body):
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) or node.name not in by_name:
            continue
        first, old = node.body[0], ast.get_docstring(node)
        if (text := _docstring(by_name[node.name], old or "")) is None:
            continue
        line = min(each.lineno for each in (first, *getattr(first, "decorator_list", ())))
        start, lead = offset(line, first.col_offset), lines[line - 1][: first.col_offset].decode()
        indent = "    " if lead.strip() else lead
        # A model wrote the text, so nothing in it may end the string.
        text = text.replace("\\", "\\\\").replace('"""', '\\"\\"\\"').replace("\0", "")
        ending = f"\n{indent}" if "\n" in text or text.endswith('"') else ""
        literal = f'"""{textwrap.indent(text, indent).lstrip()}{ending}"""'
        if old is None:
            end, literal = start, literal + ("; " if lead.strip() else f"\n{indent}")
        else:
            end = offset(first.end_lineno, first.end_col_offset)
        code = code[:start] + literal.encode(errors="replace") + code[end:]
    return code.decode()


def _docstring(tool: Tool, old: str) -> str | None:
    """The old docstring, in its own style, with the tool's descriptions. None if it has them already."""
    import docstring_parser as parser

    docstring = parser.parse(old) if old else parser.Docstring()
    documented = {each.arg_name: each for each in docstring.params}
    description, *parameters = tool.texts.items()
    changed = description[1] != (docstring.description or "").strip()
    if changed:
        docstring.short_description, docstring.long_description = description[1].strip(), None
    for name, text in parameters:
        name = name.partition(".")[2]
        entry = documented.get(name) or parser.DocstringParam(["param", name], "", name, None, None, None)
        if text.split() != (entry.description or "").split():
            changed, entry.description = True, " ".join(text.split())
            docstring.meta += [] if name in documented else [entry]
    if not changed:
        return None
    docstring.blank_after_short_description = bool(docstring.meta or docstring.long_description)
    docstring.blank_after_long_description = bool(docstring.meta and docstring.long_description)
    style = docstring.style if documented and docstring.style else parser.DocstringStyle.GOOGLE
    return str(parser.compose(docstring, style)).strip()
