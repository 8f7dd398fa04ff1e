"""`hook` and `feedback`. The hook runs after each tool call of an agent, so it imports little."""

from __future__ import annotations

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from typing import NoReturn

from evoforge.cli.common import emit
from evoforge.errors import UsageError
from evoforge.review.folder import stamp
from evoforge.review.hook import record_event


def hook_arguments(parser: ArgumentParser) -> None:
    def complain(message: str) -> NoReturn:
        parser.exit(0, f"evoforge hook: {message}\n")

    parser.error = complain  # type: ignore[method-assign]  # argparse's own status, 2, would block the agent
    parser.add_argument("files", nargs="*", metavar="FILE", help="instructions files (default: CLAUDE.md and the like)")
    parser.add_argument("--settings", action="store_true", help="print what to add to .claude/settings.json")


def hook(args: Namespace) -> None:
    try:
        if args.settings or sys.stdin.isatty():
            _print_settings(args)
        elif not os.environ.get("EVOFORGE_EVALUATING"):
            event = json.loads(sys.stdin.buffer.read().decode("utf-8-sig", "replace"))
            recorded = record_event(event, args.files, os.environ.get("CLAUDE_PROJECT_DIR") or ".")
            if args.json:
                emit(args, {"recorded": recorded}, "")
    except (Exception, KeyboardInterrupt) as error:  # noqa: BLE001 - nothing may disturb the user's agent
        print(f"evoforge hook: nothing was recorded. {type(error).__name__}: {error}", file=sys.stderr)


def feedback_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", metavar="[up|down] [FILE]", help="with no thumb, show the record")
    parser.add_argument("--note", default="", help="why; `improve` reads the notes of thumbs down")


def feedback(args: Namespace) -> None:
    from evoforge.results.summary import table
    from evoforge.review.record import rate, versions

    thumbs = [word for word in args.words if word in ("up", "down")]
    files = [word for word in args.words if word not in thumbs]
    if len(thumbs) > 1 or len(files) > 1 or (args.note and not thumbs):
        raise UsageError("Write: evoforge feedback up|down [FILE] [--note TEXT], or evoforge feedback [FILE].")
    file = files[0] if files else None
    if thumbs:
        rate(thumbs == ["up"], file, args.note)
    found = versions(file)
    rows = [["file", "version", "first seen", "conversations", "tool calls", "failed", "up", "down"]]
    for each in found:
        calls = each.successes + each.failures
        failed = f"{each.failures} ({each.failures / calls:.0%})" if calls else "-"
        counts = map(str, (each.conversations, calls, failed, each.up, each.down))
        rows.append([each.file, each.version + " (now)" * each.current, stamp(each.first_seen), *counts])
    lines = [*table(rows), *(f"{each.version} {note}" for each in found for note in each.notes)]
    nothing = f"Nothing is recorded{f' for {file}' * bool(file)}. `evoforge hook --settings` shows how to start."
    emit(args, list(map(vars, found)), "\n".join(lines) if found else nothing)


def _print_settings(args: Namespace) -> None:
    import shlex

    # Without -P, a project's own `random.py` or `token.py` would be imported in place of Python's.
    command = shlex.join([sys.executable, "-P", "-m", "evoforge", "hook", *args.files])
    entry = [{"matcher": "*", "hooks": [{"type": "command", "command": command}]}]
    settings = {"hooks": dict.fromkeys(("PostToolUse", "PostToolUseFailure", "SessionEnd"), entry)}
    emit(args, settings, json.dumps(settings, indent=2))
