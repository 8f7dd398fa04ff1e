"""Reading a journal, also while it is being written."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from evoforge.errors import UsageError

FORMAT = 1
FILE_NAME = "journal.jsonl"
Event = dict[str, Any]


def journal_lines(folder: Path) -> Iterator[str]:
    """The whole lines of a run's journal. A last line that is torn, or still being written, is left out."""
    path = folder / FILE_NAME
    if not path.is_file():
        raise UsageError(f"{folder} is not a run: it has no {FILE_NAME}. Give the folder that `evoforge run` printed.")
    with path.open(encoding="utf-8", errors="surrogateescape", newline="\n") as file:
        for number, line in enumerate(file, 1):
            if not line.endswith("\n"):
                return
            if not (line.startswith("{") and line.endswith(("}\n", "}\r\n"))):
                raise _damaged(f"Line {number} of {path}")
            yield line


def parse_events(lines: Iterable[str], *kinds: str) -> Iterator[Event]:
    """The events of the given kinds, in order; all of them if no kind is given."""
    starts = tuple(f'{{"event":"{kind}"' for kind in kinds) or ("{",)
    for line in lines:
        if line.startswith(starts):
            try:
                event: Event = json.loads(line)
            except ValueError:
                raise _damaged(f"The line of {FILE_NAME} that begins {line[:70]!r}") from None
            if event["event"] == "run" and event["format"] > FORMAT:
                raise UsageError(f"This run has format {event['format']}, from a newer evoforge. Upgrade to open it.")
            yield event


def _damaged(place: str) -> UsageError:
    return UsageError(
        f"{place} is damaged. Restore the file from a copy, or delete that line and all after it: "
        "`evoforge resume` then goes on from there, and no longer counts what those lines spent."
    )
