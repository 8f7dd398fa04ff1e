"""The command line: parse, call the library, print. A command's module is imported only when it is run."""

from __future__ import annotations

import argparse
import contextlib
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from evoforge.errors import EvoforgeError


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="evoforge",
        description="Evolve LLM agents into a map of the best one for each cost, latency and token niche.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        name: str, home: str, summary: str, *positional: str, overrides: bool = False
    ) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        for argument in positional:
            sub.add_argument(argument, metavar=argument.upper())
        if overrides:
            sub.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="settings (see docs/configuration.md)")
            sub.add_argument("--config-dir", type=Path, metavar="DIR", help="your own configs (default: ./configs)")
        sub.add_argument("--json", action="store_true", help="print only JSON on standard output")
        sub.set_defaults(handler=(home, name))
        return sub

    run = command("run", "running", "evolve an agent; with no settings, the quickstart", overrides=True)
    run.add_argument("-m", "--multirun", action="store_true", help="sweep over comma-separated values")
    resume = command("resume", "running", "go on with a run, or extend it", "run")
    resume.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="such as budget.rollouts=5000")
    init = command("init", "preparing", "write an experiment config for your files and models", overrides=True)
    init.add_argument("--name", default="mine", help="the experiment's name (default: mine)")
    data = command("data", "preparing", "show how a file of examples is read", "file", overrides=True)
    data.add_argument("--preview", action="store_true", help="show one rendered request")
    command("status", "reading", "show a run's verdict, spend and archive", "run")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = build_parser()
    args, rest = parser.parse_known_args(argv)
    if rest and (not hasattr(args, "overrides") or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:  # settings that come after an option
        args.overrides += rest
    module, name = args.handler
    args.stdout = sys.stdout
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with contextlib.redirect_stdout(sys.stderr):  # what libraries and users' code print is not the result
            getattr(import_module(f"evoforge.cli.{module}"), name)(args)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (EvoforgeError, OSError) as error:
        print(f"evoforge: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("evoforge: interrupted.", file=sys.stderr)
        return 130
    return 0
