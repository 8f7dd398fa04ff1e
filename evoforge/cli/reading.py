"""The commands that read a run."""

from __future__ import annotations

from argparse import Namespace

from evoforge.cli.output import emit
from evoforge.results import load
from evoforge.results.summary import summary


def status(args: Namespace) -> None:
    run = load(args.run)
    emit(args, run.status(), summary(run))
