"""Recording what a coding agent does. This runs after each of its tool calls, so it imports little."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any

from evoforge.review.folder import Place, StateFolder, append, content_id, stamp

USUAL_FILES = ("CLAUDE.md", "AGENTS.md", ".claude/CLAUDE.md", "GEMINI.md")
_KINDS = {"PostToolUse": "success", "PostToolUseFailure": "failure", "SessionEnd": "end"}
_CALL_FIELDS = ("command", "file_path", "pattern", "url")
_LONGEST_CALL, _LONGEST_ERROR = 200, 600


def record_event(event: Mapping[str, Any], files: Sequence[Place] = (), root: Place = ".") -> bool:
    """Record one of Claude Code's hook events against the current version of each instructions file.

    Of a success only the tool's name is kept. Returns False for an event of a kind that is not recorded.
    """
    kind = _KINDS.get(str(event.get("hook_event_name")))
    if kind is None or event.get("is_interrupt") is True:  # the user's own interruption is no failure
        return False
    conversation = content_id(str(event.get("session_id")).encode(errors="replace"))[:12]
    entry = {"event": kind, "conversation": conversation, "tool": str(event.get("tool_name", ""))[:80]}
    if kind == "failure":
        from evoforge.review.secrets import redact

        given = event.get("tool_input")
        call = next((given[field] for field in _CALL_FIELDS if field in given), "") if isinstance(given, dict) else ""
        entry["call"] = redact(str(call), _LONGEST_CALL)
        entry["error"] = redact(str(event.get("error") or ""), _LONGEST_ERROR)
    track(StateFolder(root), entry, files)
    return True


def track(state: StateFolder, entry: Mapping[str, Any], files: Sequence[Place]) -> None:
    append(
        state.make("tracking") / stamp(time.time(), "%Y-%m-%d.jsonl"),
        {**entry, "versions": current_versions(state, files)},
    )


def current_versions(state: StateFolder, files: Sequence[Place]) -> dict[str, str]:
    """A version is a hash of a file's content. With no files named, those of the usual names that exist."""
    names = (state.name(file) for file in files or USUAL_FILES)
    return {name: content_id(path.read_bytes())[:12] for name in names if (path := state.root / name).is_file()}
