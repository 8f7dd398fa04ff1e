"""The record of real use: how each version of an instructions file has done, and what keeps going wrong."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from evoforge.errors import UsageError
from evoforge.review.folder import Entry, Place, StateFolder, entries
from evoforge.review.hook import current_versions, track
from evoforge.review.secrets import redact

_COUNTED = {"success": "successes", "failure": "failures", "end": "conversations", "up": "up", "down": "down"}
_RECENT = 2000  # failures; older ones have probably been dealt with
_LONGEST_NOTE, _MOST = 1000, 5  # characters of a note; failures, and notes, that the reflector is shown


@dataclass
class Version:
    """One content of a file: its tool calls, the conversations that ended, and the user's thumbs and notes."""

    file: str
    version: str
    first_seen: float
    current: bool
    successes: int = 0
    failures: int = 0
    conversations: int = 0
    up: int = 0
    down: int = 0
    notes: list[str] = field(default_factory=list)


def rate(up: bool, file: Place | None = None, note: str = "", root: Place = ".") -> None:
    """Give the file's current version a thumb up or down. With no file, the instructions files of the usual names."""
    state, files = StateFolder(root), [file] if file else []
    if not current_versions(state, files):
        raise UsageError(f"There is no {file or 'CLAUDE.md or AGENTS.md'} in {state.root}. Name the file to rate.")
    track(state, {"event": "up" if up else "down", "note": redact(note, _LONGEST_NOTE)}, files)


def versions(file: Place | None = None, root: Place = ".") -> list[Version]:
    """The record of each version, oldest first; of every file if none is named."""
    state, found = StateFolder(root), dict[tuple[str, str], Version]()
    wanted = state.name(file) if file else None
    for entry in tracked(state):
        for name, id in entry["versions"].items():
            if wanted in (None, name):
                if (name, id) not in found:
                    found[name, id] = Version(name, id, entry["time"], current_versions(state, [name]) == {name: id})
                vars(found[name, id])[_COUNTED[entry["event"]]] += entry.get("count", 1)
                if entry.get("note"):
                    found[name, id].notes.append(f"{entry['event']}: {entry['note']}")
    return list(found.values())


def recurring_failures(file: Place, root: Place = ".") -> list[str]:
    """Sentences on the commonest tool failures that happened more than once, then the latest thumbs-down notes."""
    state = StateFolder(root)
    name = state.name(file)
    # An event that names no version was recorded by a hook that knew of no instructions file.
    relevant = [entry for entry in tracked(state) if name in entry["versions"] or not entry["versions"]]
    alike: defaultdict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in [entry for entry in relevant if entry["event"] == "failure"][-_RECENT:]:
        alike[entry["tool"], cause(entry)].append(entry)
    counts = {key: sum(entry.get("count", 1) for entry in found) for key, found in alike.items()}
    sentences = []
    for key in sorted((key for key in counts if counts[key] > 1), key=lambda key: -counts[key])[:_MOST]:
        latest = alike[key][-1]
        call = f", as on `{latest['call']}`" if latest.get("call") else ""
        sentences.append(f"{key[0]} failed {counts[key]} times{call}: {latest.get('error', key[1])}")
    notes = [entry["note"] for entry in relevant if entry["event"] == "down" and entry["note"]]
    return sentences + [f"The user complained: {note}" for note in notes[-_MOST:]]


def cause(failure: Entry) -> str:
    """What failures of one kind share: the error's most telling line, without its paths and numbers."""
    if "cause" in failure:
        return str(failure["cause"])
    lines = [line for line in failure["error"].splitlines() if line.strip() and not line.startswith("Exit code")]
    telling = [line for line in lines if re.search(r"error|not found|denied|no such|fatal", line, re.IGNORECASE)]
    line = (telling or lines or [" ".join(failure["call"].split()[:2])])[-1]
    return re.sub(r"\d+", "N", re.sub(r"\S*/\S*", "PATH", line)).strip()[:120]


def tracked(state: StateFolder) -> Iterator[Entry]:
    """Every tracked event. An agent reads its instructions once, so a conversation keeps the versions it began with."""
    began: dict[str, dict[str, str]] = {}
    for log in sorted(state.path.glob("tracking/*.jsonl")):
        for entry in entries(log):
            if conversation := entry.get("conversation"):
                entry["versions"] = began.setdefault(conversation, entry["versions"])
                if entry["event"] == "end":
                    del began[conversation]
            yield entry | {"day": log.stem}
