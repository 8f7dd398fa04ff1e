"""The commands that read a run."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from evoforge.cli.common import emit
from evoforge.results import load
from evoforge.results.summary import summary


def status_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN")


def status(args: Namespace) -> None:
    run = load(args.run)
    emit(args, run.status(), summary(run))
