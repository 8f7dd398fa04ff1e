"""Any source of examples, as rows."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from evoforge.data.columns import column_key
from evoforge.data.documents import json_records, yaml_records
from evoforge.data.paths import packaged_path
from evoforge.data.settings import DataSettings
from evoforge.data.tables import csv_rows, workbook_rows
from evoforge.data.values import Row, is_blank
from evoforge.errors import UsageError

MAX_BYTES = 500_000_000
MAX_ROWS = 1_000_000
_DOCUMENTS = {
    ".json": json_records,
    ".jsonl": json_records,
    ".ndjson": json_records,
    ".yaml": yaml_records,
    ".yml": yaml_records,
}
_TABLES = (".csv", ".tsv", ".tab", ".txt", "")
_WORKBOOKS = (".xlsx", ".xlsm")


def source_name(source: Any) -> str:
    return str(source) if isinstance(source, str | os.PathLike) else "the data"


def read_rows(source: Any, settings: DataSettings) -> list[Row]:
    if isinstance(source, str | os.PathLike):
        found = _file_rows(packaged_path(source), settings)
    else:
        found = _as_rows((f"the data, row {number}", item) for number, item in enumerate(_items(source), 1))
    rows = list(islice(found, MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise UsageError(f"{source_name(source)} has over {MAX_ROWS:,} rows. Give a sample: a few thousand are plenty.")
    return rows


def _file_rows(path: Path, settings: DataSettings) -> Iterator[Row]:
    suffix = path.suffix.lower()
    if not path.is_file():
        raise UsageError(f"There is no file {path.absolute()}. Give the path of a file of examples.")
    if suffix not in (*_DOCUMENTS, *_TABLES, *_WORKBOOKS):
        raise UsageError(f"{path}: cannot read {suffix} files. Save it as CSV, xlsx, JSON, JSON Lines or YAML.")
    if path.stat().st_size > MAX_BYTES:
        raise UsageError(f"{path} is over {MAX_BYTES // 10**6} MB. Give a sample: a few thousand rows are plenty.")
    if suffix in _WORKBOOKS:
        return workbook_rows(path, settings)
    text = _read_text(path, settings.encoding)
    if suffix in _DOCUMENTS:
        return _as_rows(_DOCUMENTS[suffix](text, str(path)))
    return csv_rows(text, str(path), settings)


def _read_text(path: Path, encoding: str) -> str:
    try:
        return path.read_text(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(
            f"{path}, line {line} is not {encoding} text. Save it as UTF-8, or set data.encoding: "
            "Excel writes cp1252 for CSV and utf-16 for Unicode Text."
        ) from None
    except (LookupError, UnicodeError) as error:
        raise UsageError(f"Cannot read {path} with data.encoding={encoding}: {error}.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def _items(source: Any) -> Iterable[Any]:
    if hasattr(source, "iloc") and hasattr(source, "columns"):  # pandas
        return list(source.astype(object).where(source.notna(), None).to_dict("records"))
    if hasattr(source, "to_dicts"):  # polars
        return list(source.to_dicts())
    if isinstance(source, Mapping) or not isinstance(source, Iterable):
        raise UsageError(f"Data must be a path, a list of dicts or a data frame, not a {type(source).__name__}.")
    return source


def _as_rows(records: Iterable[tuple[str, Any]]) -> Iterator[Row]:
    spellings: dict[str, str] = {}  # A key may be spelt differently from one record to the next.
    names: dict[Any, str] = {}
    for place, record in records:
        if record is None:
            continue
        fields = {"input": record} if isinstance(record, str) else record
        if not hasattr(fields, "items"):
            raise UsageError(f"{place} is a {type(record).__name__}. Each example must have named fields.")
        values = {}
        for key, value in fields.items():
            if key not in names:
                names[key] = spellings.setdefault(column_key(key), str(key).strip())
            if names[key] in values:
                raise UsageError(f"{place} has two fields named {names[key]!r} but for case or spaces. Rename one.")
            values[names[key]] = value.tolist() if hasattr(value, "tolist") else value
        if not all(map(is_blank, values.values())):
            yield Row(place, values, record)
