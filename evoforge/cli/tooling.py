"""`tools`: list, pin or export a run's tool descriptions."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from evoforge.api.tools import RunTools, ToolVariant
from evoforge.cli.common import emit
from evoforge.errors import UsageError
from evoforge.results import load


def tools_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN")
    parser.add_argument("tool", metavar="TOOL", nargs="?", help="list only this tool's variants")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--pin", metavar="VARIANT", help="keep this variant of TOOL, in exports and later runs")
    action.add_argument("--unpin", action="store_true", help="take back TOOL's pin")
    action.add_argument("--export", type=Path, metavar="FILE", help="write the evolved tools to a new file")
    parser.add_argument("--candidate", metavar="ID", help="whose descriptions to export (default: the best)")


def tools(args: Namespace) -> None:
    found = RunTools(load(args.run))
    if args.export:
        _export(args, found)
        return
    if args.candidate:
        raise UsageError("--candidate says what to export. Add --export FILE.")
    if args.pin or args.unpin:
        if not args.tool:
            raise UsageError(f"Name the tool: evoforge tools {args.run} TOOL --pin VARIANT.")
        found.pin(args.tool, args.pin)
    variants = found.variants(args.tool)
    seeds = {variant.tool: variant for variant in variants if "seed" in variant.marks}
    lines = [line for variant in variants for line in _shown(variant, seeds[variant.tool])]
    emit(args, list(map(asdict, variants)), "\n".join(lines) or "No tool recurs often enough for it to evolve.")


def _export(args: Namespace, found: RunTools) -> None:
    path, python = args.export, args.export.suffix == ".py"
    if args.tool:
        raise UsageError("--export writes all the tools. Leave out the tool's name.")
    if path.exists():
        raise UsageError(f"{path} exists already. Export to a new file.")
    if python and not found.in_python:
        raise UsageError("These tools did not come from one Python file that is still there. Export to a .json file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(found.export(args.candidate, as_json=not python).encode(errors="replace"))
    if off := found.exported(args.candidate).tools_off:
        print(
            f"Switched off, and {'still in' if python else 'left out of'} the file: {', '.join(off)}", file=sys.stderr
        )
    emit(args, {"path": str(path), "off": off}, f"Wrote {path}.")


def _shown(variant: ToolVariant, seed: ToolVariant) -> list[str]:
    """After the seed's description, only what differs from the seed."""
    score = "" if variant.score is None else f", mean score {variant.score:.2f}"
    head = f"{variant.tool} {variant.id}: {variant.calls} calls, {variant.errors} errors{score}"
    changed = [name for name, text in variant.texts.items() if text != seed.texts[name]] or list(variant.texts)[:1]
    texts = (
        f"    {name.partition('.')[2] or 'description'}: {' '.join(variant.texts[name].split())}" for name in changed
    )
    return [head + (f" ({', '.join(variant.marks)})" if variant.marks else ""), *texts]
