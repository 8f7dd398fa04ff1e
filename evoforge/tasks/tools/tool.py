"""One tool: its definition as the user gave it, and the texts of it that can evolve."""

from __future__ import annotations

import copy
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from evoforge.errors import UsageError
from evoforge.genome import digest
from evoforge.tasks.tools.schema import argument_fault, as_json_schema, schema_fault

if TYPE_CHECKING:
    from evoforge.tasks.tools.workspace import Workspace

Runner = Callable[[dict[str, Any], "Workspace"], Awaitable[str]]

_SCHEMA_KEYS = ("parameters", "inputSchema", "input_schema")


class ToolError(Exception):
    """A call went wrong in a way that the model should be told of, so that it can try another."""


def safe_name(name: str) -> str:
    """The name in the characters that every provider accepts."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64]


@dataclass(frozen=True)
class Tool:
    """
    Attributes:
        definition: In OpenAI's, MCP's or Anthropic's form. Only its descriptions ever change.
        run: Makes a call and returns its result. None for a tool that is only declared.
        needs: `folder` if it works on the workspace's files, and `sandbox` if it also runs model-written code.
    """

    definition: Mapping[str, Any]
    run: Runner | None = field(default=None, compare=False)
    needs: str = field(default="", compare=False)

    @classmethod
    def read(cls, definition: Any, place: str, run: Runner | None = None) -> Tool:
        """A tool from a definition that has not been checked."""
        function = definition.get("function", definition) if isinstance(definition, Mapping) else None
        if not isinstance(function, Mapping) or not (isinstance(function.get("name"), str) and function["name"]):
            raise UsageError(f"{place} has a tool with no name. Give each a name, a description and its parameters.")
        tool = cls(definition, run)
        if fault := schema_fault(tool.schema):
            raise UsageError(f"{place}: the parameters of {function['name']} are not a valid JSON Schema: {fault}.")
        return tool

    @property
    def given_name(self) -> str:
        return str(_function(self.definition)["name"])

    @cached_property
    def name(self) -> str:
        """What the model and the genome call it."""
        return safe_name(self.given_name)

    @cached_property
    def schema(self) -> Any:
        return as_json_schema(_schema(self.definition))

    @cached_property
    def texts(self) -> dict[str, str]:
        """Its description and those of its parameters, under their names in a genome."""
        return {name: str(holder.get("description") or "") for name, holder in self._holders(self.definition).items()}

    def variant(self, texts: Mapping[str, str]) -> str:
        """The id of the way in which a genome's texts describe this tool."""
        return digest({name: texts.get(name, own) for name, own in self.texts.items()})[:8]

    def described_by(self, texts: Mapping[str, str]) -> Tool:
        changed = {name: texts[name] for name, own in self.texts.items() if texts.get(name, own) != own}
        if not changed:
            return self
        definition = copy.deepcopy(self.definition)
        holders = self._holders(definition)
        for name, text in changed.items():
            holders[name]["description"] = text
        return replace(self, definition=definition)

    def for_openai(self) -> dict[str, Any]:
        function = {"name": self.name, "description": self.texts[f"tool:{self.name}"], "parameters": self.schema}
        strict = {"strict": True} if _function(self.definition).get("strict") else {}
        return {"type": "function", "function": function | strict}

    def fault(self, arguments: Any) -> str:
        """What is wrong with these arguments, or the empty string."""
        return argument_fault(self.schema, arguments)

    def _holders(self, definition: Mapping[str, Any]) -> dict[str, Any]:
        parameters = _schema(definition).get("properties") or {}
        described = {f"tool:{self.name}.{name}": each for name, each in parameters.items() if isinstance(each, dict)}
        return {f"tool:{self.name}": _function(definition), **described}


def _function(definition: Mapping[str, Any]) -> Any:
    return definition.get("function", definition)


def _schema(definition: Mapping[str, Any]) -> Any:
    return next(filter(None, map(_function(definition).get, _SCHEMA_KEYS)), {})
