"""`cases`: have a model draft test cases."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from evoforge.api.cases import draft_cases, draft_tests
from evoforge.api.inputs import read_prompt
from evoforge.cli.common import add_overrides, emit
from evoforge.cli.compose import compose
from evoforge.cli.config import SharedConfig
from evoforge.data.paths import packaged_path
from evoforge.errors import UsageError


def cases_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("subject", metavar="PROMPT_FILE|FILE.py:FUNCTION")
    add_overrides(parser)
    parser.add_argument("--count", type=int, default=20, help="how many to draft (default: 20)")
    parser.add_argument("--out", metavar="FILE", help="a new file (default: cases.jsonl, or test_FUNCTION.py)")


def cases(args: Namespace) -> None:
    config: Any = OmegaConf.to_container(compose(args.overrides, args.config_dir, schema=SharedConfig), resolve=True)
    options = (config["models"], args.count, config["budget"])
    file, _, function = args.subject.rpartition(":")
    if args.subject.endswith(".py"):
        raise UsageError(f"Name the function to test, as in {args.subject}:FUNCTION.")
    tests = file.endswith(".py")
    out = Path(args.out or config["out"] or (Path(file).with_name(f"test_{function}.py") if tests else "cases.jsonl"))
    if out.exists() or out.suffix != (".py" if tests else ".jsonl"):
        raise UsageError(f"Cannot write {out}: --out must name a new {'.py' if tests else '.jsonl'} file.")
    out.parent.mkdir(parents=True, exist_ok=True)
    if tests:
        text, what = draft_tests(Path(file), function, *options), "model-written tests"
    else:
        rows = draft_cases(read_prompt(packaged_path(args.subject)), *options)
        text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        what = f"{len(rows)} model-written cases" + f" (of the {args.count} asked for)" * (len(rows) < args.count)
    out.write_bytes(text.encode(errors="replace"))
    emit(args, {"path": str(out)}, f"Wrote {what} to {out}. Nobody has checked them: read them before use.")
