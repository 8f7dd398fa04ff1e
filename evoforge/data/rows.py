"""Examples that only the user's own code reads: any Python objects, passed on untouched."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from evoforge.data.example import Example
from evoforge.data.values import as_text
from evoforge.genome import digest

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def wrap_rows(rows: Any, seen: Counter[str] | None = None) -> list[Example]:
    """Wrap a list, a data frame or a GEPA data loader. `seen` keeps ids unique across several calls."""
    if hasattr(rows, "all_ids"):
        rows = rows.fetch(rows.all_ids())
    elif hasattr(rows, "iloc") and hasattr(rows, "columns"):  # pandas; other tables' `to_dict` gives columns
        rows = rows.to_dict("records")
    elif hasattr(rows, "to_dicts"):  # polars
        rows = rows.to_dicts()
    seen = Counter() if seen is None else seen
    examples = []
    for row in rows:
        fields = row if isinstance(row, Mapping) or hasattr(row, "items") else getattr(row, "__dict__", None)
        inputs = {str(name): _ADDRESS.sub("", as_text(value)) for name, value in (fields or {"input": row}).items()}
        content = digest(inputs)
        seen[content] += 1
        examples.append(Example(content if seen[content] == 1 else f"{content}-{seen[content]}", inputs, row=row))
    return examples
