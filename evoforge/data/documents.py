"""JSON, JSON Lines and YAML: files of nested values that hold a list of records."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from evoforge.data.values import WrittenFloat
from evoforge.errors import UsageError

Records = Iterator[tuple[str, Any]]
_LIST_KEYS = ("examples", "data", "tests", "rows", "records", "items")
_NOT_SPACE = re.compile(r"\S")


def json_records(text: str, source: str) -> Records:
    """One document or one a line, whatever the file's name says."""
    decoder = json.JSONDecoder(parse_float=WrittenFloat, strict=False)
    documents = []
    line, start, end = 1, 0, 0
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            document, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise UsageError(
                f"{source}, line {error.lineno}, column {error.colno} is not valid JSON: {error.msg}. "
                f"Correct the record that starts on line {line}."
            ) from None
        documents.append((f"{source}, line {line}", document))
    return _unwrap(documents[0][1], source) if len(documents) == 1 else iter(documents)


def yaml_records(text: str, source: str) -> Records:
    import yaml

    # YAML reads `no` as false and `007` as 7. Here only what JSON would call a number or a constant is one.
    loader: Any = type("Loader", (getattr(yaml, "CSafeLoader", yaml.SafeLoader),), {"yaml_implicit_resolvers": {}})
    for tag, pattern in (
        ("bool", "true|false"),
        ("null", "null|~|"),
        ("int", "0|-?[1-9][0-9]*"),
        ("float", r"-?(0|[1-9][0-9]*)\.[0-9]+"),
        ("merge", "<<"),
    ):
        loader.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{pattern})$"), None)
    loader.add_constructor("tag:yaml.org,2002:float", lambda _, node: WrittenFloat(node.value))
    try:
        documents = [document for document in yaml.load_all(text, loader) if document is not None]
    except yaml.YAMLError as error:
        detail = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise UsageError(f"{source} is not valid YAML: {detail}. Quote text that holds `: ` or `#`.") from None
    return _unwrap(documents[0] if len(documents) == 1 else documents, source)


def _unwrap(document: Any, source: str) -> Records:
    records = _listed(document, source) if isinstance(document, dict) else document
    if not isinstance(records, list):
        raise UsageError(f"{source} must hold a list of records, such as {{'input': ..., 'expected': ...}}.")
    return ((f"{source}, record {number}", record) for number, record in enumerate(records, 1))


def _listed(document: dict[Any, Any], source: str) -> list[Any]:
    """The records of a top-level object: a list under one key, parallel columns, or the object itself."""
    lists = [
        key
        for key, value in document.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
        if key not in ("assert", "tools")
        and not {"role", "from"} & value[0].keys()  # These are parts of a single record.
    ]
    lists = [key for key in lists if str(key).casefold() in _LIST_KEYS] or lists
    if len(lists) > 1:
        raise UsageError(f"{source} holds several lists of records ({', '.join(lists)}). Put each in its own file.")
    if lists:
        return list(document[lists[0]])
    columns = list(document.values())
    if columns and all(isinstance(c, dict) and c.keys() == columns[0].keys() for c in columns):
        if not all(str(key).isdigit() for key in columns[0]):
            return columns
        columns = [[column[key] for key in columns[0]] for column in columns]  # as a data frame writes itself
    if len(columns) > 1 and all(isinstance(c, list) and len(c) == len(columns[0]) for c in columns):
        return [dict(zip(document, values, strict=True)) for values in zip(*columns, strict=True)]
    return [document]
