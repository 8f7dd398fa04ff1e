"""Tools' parameters as JSON Schema, and checking a call against them."""

from __future__ import annotations

from typing import Any

_TYPES = {"dict": "object", "float": "number", "tuple": "array", "list": "array", "int": "integer", "str": "string"}
_NAMED_SCHEMAS = ("properties", "$defs", "definitions")
_INNER_SCHEMAS = ("items", "additionalProperties", "anyOf", "oneOf", "allOf", "prefixItems")


def as_json_schema(schema: Any) -> Any:
    """The schema of an object, with BFCL's Python names for types put right."""
    return {"type": "object", "properties": {}, **_standard(schema)} if isinstance(schema, dict) else schema


def schema_fault(schema: Any) -> str:
    from jsonschema import SchemaError

    if not isinstance(schema, dict) or schema["type"] != "object":
        return "they must be an object with properties"
    try:
        _validator_class(schema).check_schema(schema)
    except SchemaError as error:
        return f"{error.message:.200} at {error.json_path}"
    return ""


def argument_fault(schema: dict[str, Any], arguments: Any) -> str:
    """In words for the model that made the call."""
    from jsonschema.exceptions import best_match
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    if not isinstance(arguments, dict):
        return "The arguments must be one valid JSON object."
    known = schema["properties"]
    closed = known and not any(map(schema.get, ("additionalProperties", "patternProperties", *_INNER_SCHEMAS)))
    if closed and (unknown := [name for name in arguments if name not in known]):
        return f"There is no parameter {unknown[0]!r}. The parameters are {', '.join(known)}."
    try:  # With an empty registry, a reference to an address is never fetched.
        error = best_match(_validator_class(schema)(schema, registry=Registry()).iter_errors(arguments))
    except Unresolvable:
        return ""
    return "" if error is None else ": ".join([*map(str, error.absolute_path), f"{error.message:.300}."])


def _validator_class(schema: dict[str, Any]) -> Any:
    from jsonschema.validators import validator_for

    return validator_for(schema)


def _standard(schema: Any) -> Any:
    if isinstance(schema, list):
        return list(map(_standard, schema))
    if not isinstance(schema, dict):
        return schema
    standard = {key: _standard(value) if key in _INNER_SCHEMAS else value for key, value in schema.items()}
    for key in _NAMED_SCHEMAS:
        if isinstance(schema.get(key), dict):
            standard[key] = {name: _standard(inner) for name, inner in schema[key].items()}
    if schema.get("type") == "any":
        del standard["type"]
    elif isinstance(schema.get("type"), str):
        standard["type"] = _TYPES.get(schema["type"], schema["type"])
    return standard
