"""The command line: parse, call the library, print."""

from __future__ import annotations

import argparse
import contextlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from evoforge.errors import EvoforgeError

# Each module has `NAME(args)` and `NAME_arguments(parser)`. Only the chosen command's module is imported.
COMMANDS = {
    "run": ("running", "evolve an agent; with no settings, the quickstart"),
    "resume": ("running", "go on with a run, or extend it"),
    "init": ("preparing", "write an experiment config for your files and models"),
    "data": ("preparing", "show how a file of examples is read"),
    "cases": ("drafting", "have a model draft test cases for a prompt or a function"),
    "status": ("reading", "show a run's verdict, spend and archive"),
    "show": ("reading", "show one candidate"),
    "diff": ("reading", "compare two candidates"),
    "lineage": ("reading", "show a candidate's ancestry"),
    "sql": ("reading", "query a run or a sweep"),
    "report": ("reading", "write the HTML report of a run or a sweep"),
    "tools": ("tooling", "list, pin or export a run's tool descriptions"),
    "select": ("using", "choose an elite by a phrase, such as 'cheap but precise'"),
    "ask": ("using", "run the chosen elite on a new input"),
    "export": ("using", "write the chosen elite to a file"),
    "profile": ("using", "record how elites do in real use, and get a priority suggested"),
    "improve": ("improving", "improve an instructions file, such as AGENTS.md"),
    "watch": ("improving", "improve a file each time that it is saved"),
    "repair": ("repairing", "repair a project's failing tests"),
    "hook": ("tracking", "record a coding agent's event from standard input"),
    "feedback": ("tracking", "rate an instructions file, or see the record of each version"),
    "review": ("reviewing", "list, show, approve or reject proposed changes"),
    "rollback": ("reviewing", "list snapshots, or undo an approved change"),
    "stats": ("reviewing", "history and health of improvements and reviews"),
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    stdout = sys.stdout
    if isinstance(stdout, io.TextIOWrapper):  # a pipe on Windows would otherwise fail on most of users' text
        stdout.reconfigure(encoding="utf-8", errors="replace")
    signal.signal(signal.SIGTERM, _terminate)
    try:
        name = _overview().parse_args(words[:1] or ["--help"]).command
        home, summary = COMMANDS[name]
        module = import_module(f"evoforge.cli.{home}")
        parser = argparse.ArgumentParser(prog=f"evoforge {name}", description=summary)
        parser.add_argument("--json", action="store_true", help="print only JSON on standard output")
        getattr(module, f"{name}_arguments")(parser)
        args = parser.parse_intermixed_args(words[1:], argparse.Namespace(stdout=stdout))
        with contextlib.redirect_stdout(sys.stderr):  # what libraries and users' code print is not the result
            getattr(module, name)(args)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stdout.fileno())
    except (EvoforgeError, OSError) as error:
        print(f"evoforge: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt as interrupt:
        print("evoforge: interrupted.", file=sys.stderr)
        return 128 + (signal.SIGTERM if interrupt.args == (signal.SIGTERM,) else signal.SIGINT)
    return 0


def _terminate(number: int, _: object) -> None:
    """Wind down as after Ctrl-C."""
    raise KeyboardInterrupt(number)


def _overview() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="evoforge",
        description="Evolve LLM agents into a map of the best one for each niche of cost, latency and tokens.",
        epilog="commands:\n" + "\n".join(f"  {name:10}{summary}" for name, (_, summary) in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="add --help for its own options")
    return parser
