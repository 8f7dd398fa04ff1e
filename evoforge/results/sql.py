"""Querying runs with DuckDB, in memory. A query can reach no file, extension or network."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from decimal import Decimal
from itertools import count
from typing import TYPE_CHECKING, Any

import duckdb

from evoforge.errors import UsageError
from evoforge.results.views import VIEWS, View

if TYPE_CHECKING:
    from evoforge.results.run import Run

_SEALED: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",
    "python_enable_replacements": False,
}
# JSON can spell half of a surrogate pair, which DuckDB refuses. The first group steps over all that is in order.
_ESCAPES = re.compile(r"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..")


@contextmanager
def query(runs: Mapping[str, Run], text: str) -> Iterator[duckdb.DuckDBPyConnection]:
    """The result of the query, ready to be fetched. Only the views that it names are filled."""
    named = [name for name in VIEWS if re.search(rf"\b{name}\b", text, re.IGNORECASE)]
    with closing(duckdb.connect(config=_SEALED)) as database:
        database.execute("SET enable_external_access = false; SET lock_configuration = true")
        for name, view in VIEWS.items():
            columns = ", ".join(f'"{column}" {kind}' for column, kind in view.columns.items())
            database.execute(f"CREATE TABLE {name} (run VARCHAR, {columns})")
            for label, run in runs.items() if name in named else ():
                _fill(database, name, view, label, run)
        try:
            statements = database.extract_statements(text)
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                raise UsageError(f"Give one SELECT statement. The views are {', '.join(VIEWS)}.")
            yield database.execute(text)
        except duckdb.Error as error:
            cause = " ".join(str(error).split("\n\nLINE")[0].split())
            if isinstance(error, duckdb.PermissionException) or "extension" in cause:
                cause = "A query cannot read files, load extensions or reach the network."
            raise UsageError(f"{cause} The views are {', '.join(VIEWS)}; try `DESCRIBE rollouts`.") from None


def records(runs: Mapping[str, Run], text: str) -> tuple[list[str], list[list[Any]]]:
    """The result's column names, each made unique, and its rows as values that JSON can hold."""
    with query(runs, text) as result:
        names: list[str] = []
        for name, *_ in result.description:
            names.append(next(n for k in count() if (n := f"{name}_{k}" if k else name) not in names))
        return names, [list(map(_plain, row)) for row in result.fetchall()]


def _plain(value: Any) -> Any:
    if isinstance(value, Decimal | float):
        return float(value) if math.isfinite(value) else None
    return value


def _fill(database: duckdb.DuckDBPyConnection, name: str, view: View, label: str, run: Run) -> None:
    if not (lines := "".join(view.rows(run))):
        return
    if "\\ud" in lines:
        lines = _ESCAPES.sub(lambda found: found[1] or r"\ufffd", lines)
    database.execute(
        f"INSERT INTO {name} SELECT $1, unnest(json_transform(line, '{json.dumps(view.columns)}')) "
        "FROM (SELECT unnest(string_split($2, chr(10))) AS line) WHERE line <> ''",
        [label, lines],
    )
