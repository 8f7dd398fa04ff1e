"""`improve` and `watch`."""

from __future__ import annotations

import json
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import dataclass, field

from evoforge.api.improve import ImproveSettings
from evoforge.api.improve import improve as improve_file
from evoforge.api.watch import watch as watch_file
from evoforge.cli.common import add_overrides, emit
from evoforge.cli.outcomes import ProposingConfig, options, outcome_json, outcome_text
from evoforge.data import DataSettings


@dataclass
class ImproveConfig(ImproveSettings, ProposingConfig):
    """The keys of `improve` and `watch`."""

    data: DataSettings = field(default_factory=DataSettings)


def improve_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="with data.path=EVALS (see docs/improve.md)")
    add_overrides(parser)


watch_arguments = improve_arguments


def improve(args: Namespace) -> None:
    outcome = improve_file(args.file, **options(args, ImproveConfig))
    emit(args, outcome_json(outcome), outcome_text(outcome))


def watch(args: Namespace) -> None:
    """With --json, one line for each save."""
    outcomes = watch_file(args.file, **options(args, ImproveConfig))
    print(f"Watching {args.file}. Save it to start a run, or press Ctrl-C to stop.", file=sys.stderr)
    for outcome in outcomes:
        if args.json:
            print(json.dumps(outcome_json(outcome)), file=args.stdout)
        else:
            emit(args, None, outcome_text(outcome) + "\n")
        args.stdout.flush()
