"""CSV files and workbooks: grids of cells with a header somewhere near the top."""

from __future__ import annotations

import csv
import datetime
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from evoforge.data.columns import column_key, known_names
from evoforge.data.settings import DataSettings
from evoforge.data.values import Row
from evoforge.errors import UsageError

Line = tuple[int, list[str]]
_SAMPLE = 50


def csv_rows(text: str, source: str, settings: DataSettings) -> Iterator[Row]:
    known = known_names(settings)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))

    def fit(separator: str) -> tuple[int, bool, float]:
        lines = list(islice(_csv_lines(text[:1_000_000], separator, source, strict=False), _SAMPLE))
        if not lines:
            return 0, False, 0.0
        table = [cells for _, cells in lines[_header_index(lines, known) :]]
        even = sum(len(cells) == len(table[0]) for cells in table) / len(table)
        return _known_count(table[0], known), len(table[0]) > 1, even

    separator = "\t" if settings.separator == "tab" else settings.separator or max(",;\t|", key=fit)
    try:
        lines = list(_csv_lines(text, separator, source, strict=True))
    except UsageError:
        if separator != "\t":
            raise
        # Many programs write tab-separated files with no quoting at all, so a quote there is only a character.
        lines = list(_csv_lines(text, separator, source, quoting=csv.QUOTE_NONE))
    return _rows(lines, f"{source}, line", known, pad=False)


def _csv_lines(text: str, separator: str, source: str, **dialect: Any) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, **dialect)
    start = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise UsageError(
            f"{source}, line {start}: a quoted cell does not end properly ({error}). "
            'Put the whole cell in double quotes, and write each quote inside it as "".'
        ) from None


def workbook_rows(path: Path, settings: DataSettings) -> Iterator[Row]:
    import openpyxl

    known = known_names(settings)
    try:
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, OSError) as error:
        raise UsageError(f"{path} is not a readable workbook ({error}). Save it again as .xlsx or CSV.") from None

    tops = {sheet.title: list(islice(_sheet_lines(sheet), _SAMPLE)) for sheet in book.worksheets}
    fits = {name: _known_count(top[_header_index(top, known)][1], known) for name, top in tops.items() if top}
    if settings.sheet is None:
        chosen = [name for name in fits if fits[name]] or list(fits)
    else:
        chosen = [name for name in tops if column_key(name) == column_key(settings.sheet)]
    if len(chosen) != 1:
        raise UsageError(f"{path}: set data.sheet to the sheet that holds the examples: {', '.join(tops)}.")
    return _rows(_sheet_lines(book[chosen[0]]), f"{path}, sheet {chosen[0]}, row", known, pad=True)


def _sheet_lines(sheet: Any) -> Iterator[Line]:
    sheet.reset_dimensions()  # Some programs store a wrong size, which would cut rows off.
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [_shown(cell.value, cell.number_format) for cell in row]
        if any(map(str.strip, cells)):
            yield number, cells


def _shown(value: Any, number_format: str | None) -> str:
    """A cell as the spreadsheet shows it, for the formats that change what a label or an answer is."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        if digits := re.fullmatch(r"(0+)(?:\.(0+))?(%?)", number_format or ""):
            whole, decimals, percent = len(digits[1]), len(digits[2] or ""), digits[3]
            width = whole + (decimals and decimals + 1)
            return f"{value * (100 if percent else 1):0{width}.{decimals}f}{percent}"
        return f"{value:.15g}" if isinstance(value, float) else str(value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return "" if value is None else str(value)


def _known_count(cells: Sequence[str], known: frozenset[str]) -> int:
    return len(known.intersection(map(column_key, cells)))


def _extent(cells: Sequence[str]) -> int:
    return max(index for index, cell in enumerate(cells, 1) if cell.strip())


def _header_index(lines: Sequence[Line], known: frozenset[str]) -> int:
    """The first line with two known names, or else the first that is as wide as the table: titles are narrower."""
    width = Counter(_extent(cells) for _, cells in reversed(lines)).most_common(1)[0][0]
    wide = next(index for index, (_, cells) in enumerate(lines) if _extent(cells) >= width)
    counts = [_known_count(cells, known) for _, cells in lines[: wide + 10]]
    if counts[wide]:
        del counts[wide + 1 :]
    return next((index for index, count in enumerate(counts) if count >= 2), wide)


def _rows(lines: Iterable[Line], where: str, known: frozenset[str], pad: bool) -> Iterator[Row]:
    lines = iter(lines)
    top = list(islice(lines, _SAMPLE))
    if not top:
        return
    start = _header_index(top, known)
    number, header = top[start]
    names = [cell.strip() or f"column {index}" for index, cell in enumerate(header[: _extent(header)], 1)]
    for key, count in Counter(map(column_key, names)).items():
        if count > 1:
            raise UsageError(f"{where} {number}: the header has {count} columns named {key!r}. Rename all but one.")
    for number, cells in chain(top[start + 1 :], lines):
        if cells == header:  # Files that were joined end to end repeat their header.
            continue
        if pad:
            cells += [""] * (len(names) - len(cells))
        if len(cells) < len(names) or any(map(str.strip, cells[len(names) :])):
            advice = (
                "Give every column a name." if pad else "Quote cells that hold the separator, or set data.separator."
            )
            raise UsageError(
                f"{where} {number} has {len(cells)} cell{'s' * (len(cells) > 1)}, but the header has {len(names)}: "
                f"{', '.join(names)[:200]}. {advice}"
            )
        # Space around a one-line cell is padding. In a longer cell it may be indentation.
        values = {name: cell if "\n" in cell else cell.strip() for name, cell in zip(names, cells, strict=False)}
        yield Row(f"{where} {number}", values, values)
