"""The commands that read a run."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from evoforge.cli.common import emit
from evoforge.results import load, load_sweep
from evoforge.results.summary import shortened, summary, table
from evoforge.results.sweep import csv_beside

_ID = "a candidate's id or the start of one, or `seed` or `best`"
_WIDEST_CELL = 100


def status_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the run's folder")


def status(args: Namespace) -> None:
    run = load(args.run)
    emit(args, run.status(), summary(run))


def show_arguments(parser: ArgumentParser) -> None:
    status_arguments(parser)
    parser.add_argument("id", metavar="ID", nargs="?", default="best", help=f"{_ID} (default: best)")


def show(args: Namespace) -> None:
    from evoforge.results.inspection import details, details_text

    candidate = load(args.run).candidate(args.id)
    found = details(candidate)
    emit(args, found, details_text(candidate, found))


def diff_arguments(parser: ArgumentParser) -> None:
    status_arguments(parser)
    parser.add_argument("before", metavar="A", nargs="?", default="seed", help=f"{_ID} (default: seed)")
    parser.add_argument("after", metavar="B", nargs="?", default="best", help="likewise (default: best)")


def diff(args: Namespace) -> None:
    found = load(args.run).diff(args.before, args.after)
    emit(args, vars(found), str(found))


lineage_arguments = show_arguments


def lineage(args: Namespace) -> None:
    from evoforge.results.inspection import lineage_text

    family = load(args.run).lineage(args.id)
    emit(args, [candidate.to_json() for candidate in family], lineage_text(family))


def sql_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", metavar="RUN", nargs="+", help="the folder of a run or a sweep, or several")
    parser.add_argument("query", metavar="QUERY", help="one SELECT over the views in docs/results.md")


def sql(args: Namespace) -> None:
    from evoforge.results.sql import records

    names, rows = records(load_sweep(*args.runs).runs, args.query)
    text = "" if args.json else "\n".join(table([names, *([_cell(value) for value in row] for row in rows)]))
    emit(args, [dict(zip(names, row, strict=True)) for row in rows], text)


def report_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", metavar="RUN", nargs="+", help="a run's folder; a sweep's, or several, are compared")
    parser.add_argument("-o", "--out", type=Path, metavar="FILE", help="default: report.html in that folder")


def report(args: Namespace) -> None:
    sweep = load_sweep(*args.runs)
    if len(sweep.runs) == 1 and sweep.folder is None and not sweep.unreadable:
        path = next(iter(sweep.runs.values())).report(args.out)
        emit(args, {"report": str(path)}, f"Wrote {path}")
        return
    path = sweep.report(args.out or sweep.folder or "sweep-report.html")
    lines = [f"Wrote {path} and {csv_beside(path)}"]
    lines += [f"Unfinished, and left out: {name} ({state})" for name, state in sweep.unfinished.items()]
    emit(
        args,
        {"report": str(path), "csv": str(csv_beside(path)), "unfinished": sweep.unfinished},
        "\n".join(lines),
    )


def _cell(value: Any) -> str:
    text = "NULL" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value).replace("\n", r"\n")
    return shortened(text, _WIDEST_CELL)
