"""Typed Python functions as tools."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable
from typing import Any

from evoforge.data import as_text
from evoforge.errors import BudgetExhausted, CallFailed, ModelUnavailable, UsageError
from evoforge.models.threads import in_thread
from evoforge.tasks.tools.tool import Tool, ToolError
from evoforge.tasks.tools.workspace import Workspace


def function_tool(function: Callable[..., Any], name: str | None = None, needs: str | None = None) -> Tool:
    """Its type hints make the schema, and its docstring the descriptions.

    A parameter annotated `Workspace` is hidden from the model, and gets the rollout's workspace.
    """
    import docstring_parser
    import pydantic

    name = name or getattr(function, "__name__", "<unnamed>")
    if name.startswith("<"):
        raise UsageError("A tool needs a name. Define it with def.")
    try:
        hints = typing.get_type_hints(function, include_extras=True)
        variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
        parameters = [each for each in inspect.signature(function).parameters.values() if each.kind not in variadic]
        hidden = [each.name for each in parameters if hints.get(each.name) is Workspace]
        shown = [each for each in parameters if each.name not in hidden]
        # Pydantic reserves names such as `json` and `schema`, so fields go by number, with the name as their alias.
        fields: dict[str, Any] = {
            f"field{number}": (
                typing.Annotated[hints.get(each.name, Any), pydantic.Field(alias=each.name)],
                ... if each.default is each.empty else each.default,
            )
            for number, each in enumerate(shown)
        }
        model = pydantic.create_model(name, **fields)
        schema = model.model_json_schema()
    except (NameError, TypeError, ValueError, pydantic.PydanticUserError) as error:
        raise UsageError(
            f"The type hints of the tool {name} cannot be made into a schema: {str(error).splitlines()[0]} "
            "Use types that JSON can hold, dataclasses or Pydantic models."
        ) from None
    docstring = docstring_parser.parse(inspect.getdoc(function) or "")
    written = {each.arg_name: " ".join(each.description.split()) for each in docstring.params if each.description}
    for parameter, details in schema["properties"].items():
        details.pop("title", None)
        details.update({"description": written[parameter]} if parameter in written else {})
    del schema["title"]

    async def run(arguments: dict[str, Any], workspace: Workspace) -> str:
        try:
            values = vars(model.model_validate(arguments))
            given = {each.name: values[key] for each, key in zip(shown, fields, strict=True)}
            result = await in_thread(lambda: function(**given, **dict.fromkeys(hidden, workspace)))
            result = await result if inspect.isawaitable(result) else result
        except (ToolError, CallFailed, BudgetExhausted, ModelUnavailable):
            raise
        except (Exception, SystemExit) as error:
            raise ToolError(f"{type(error).__name__}: {error}") from error
        return result.model_dump_json() if isinstance(result, pydantic.BaseModel) else as_text(result)

    described = {"name": name, "description": (docstring.description or "").strip(), "parameters": schema}
    return Tool({"type": "function", "function": described}, run, "folder" * bool(hidden) if needs is None else needs)
