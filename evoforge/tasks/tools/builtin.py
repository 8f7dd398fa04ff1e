"""The built-in tools. Their docstrings are the descriptions that a model sees, and that evolve."""

from __future__ import annotations

import fnmatch
import os
import shlex
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from evoforge.models.threads import in_thread
from evoforge.tasks.sandbox import Finished
from evoforge.tasks.sandbox.process import run_process
from evoforge.tasks.tools.tool import ToolError
from evoforge.tasks.tools.workspace import Workspace

_MOST_NAMES = 500
_LARGEST_FILE = 20_000_000
_GIT_AUTHOR = ("-c", "user.name=agent", "-c", "user.email=agent@localhost")


def read(workspace: Workspace, path: str, first_line: int = 1, lines: int = 400) -> str:
    """Read a text file."""
    start = max(first_line, 1) - 1
    every = _text(workspace.to_read(path), path).splitlines(keepends=True)
    more = f"[{left} more lines]" if (left := len(every) - start - lines) > 0 else ""
    return "".join(every[start : start + lines]) + more


def write(workspace: Workspace, path: str, content: str) -> str:
    """Create a text file, or replace all of it."""
    place = workspace.to_write(path)
    if place.exists() and not place.is_file():
        raise ToolError(f"{path} is not a plain file.")
    place.parent.mkdir(parents=True, exist_ok=True)
    place.write_bytes(content.encode())
    return f"Wrote {path}."


def edit(workspace: Workspace, path: str, old: str, new: str) -> str:
    """Replace one piece of a text file.

    Args:
        old: Text that is in the file exactly once.
        new: What takes its place.
    """
    text = _text(workspace.to_read(path), path)
    if (count := text.count(old)) != 1:
        raise ToolError(f"`old` is in {path} {count} times. Give text that is there exactly once.")
    return write(workspace, path, text.replace(old, new))


def list_folder(workspace: Workspace, path: str = ".") -> str:
    """List the files and folders in a folder."""
    entries = sorted(workspace.to_read(path).iterdir())
    return _listing([entry.name + "/" * entry.is_dir() for entry in entries])


def find(workspace: Workspace, pattern: str, path: str = ".") -> str:
    """Find files by name, in a folder and all below it.

    Args:
        pattern: A shell pattern, such as *.py.
    """
    top, pattern = workspace.to_read(path), pattern.removeprefix("**/")
    files = (Path(folder, name).relative_to(top) for folder, _, names in os.walk(top) for name in names)
    found = (file for file in files if fnmatch.filter([file.name, str(file)], pattern))
    return _listing(sorted(str(Path(path, file)) for file in islice(found, _MOST_NAMES + 1)))


async def grep(workspace: Workspace, pattern: str, path: str = ".") -> str:
    """Find the lines that match a pattern, in a file or all the files of a folder.

    Args:
        pattern: An extended regular expression.
    """
    place, root, sandbox = workspace.to_read(path), workspace.root, workspace.sandbox
    command = ["grep", "-rnHIE", "-D", "skip", "--exclude-dir=.git", "-e", pattern, "--"]
    if place.is_relative_to(root):  # grep follows no links below its argument, so this needs no sandbox
        inside = [*command, str(place.relative_to(root))]
        finished = await run_process(inside, root, {"PATH": os.defpath}, "", sandbox.seconds, sandbox.output_bytes)
    else:
        finished = await sandbox.run([*command, str(place)], root)
    return "Nothing matches." if finished.code == 1 else _output(finished)


async def shell(workspace: Workspace, command: str, writes: tuple[str, ...] = ()) -> str:
    """Run a shell command in the workspace, and get its output.

    Args:
        writes: Existing files or folders outside the workspace that it must change. The user is asked first.
    """
    asked = await in_thread(lambda: [workspace.to_write(path, f"run {command!r} and change") for path in writes])
    outside = [place for place in asked if not place.is_relative_to(workspace.root)]
    return _output(await workspace.sandbox.run(["sh", "-c", command], workspace.root, writable=outside))


async def git(workspace: Workspace, arguments: str) -> str:
    """Run git in the workspace.

    Args:
        arguments: What follows the word git, such as: log --oneline
    """
    words = shlex.split(arguments.removeprefix("git "))
    return _output(await workspace.sandbox.run(["git", *_GIT_AUTHOR, *words], workspace.root))


def key_value(
    workspace: Workspace, action: Literal["get", "put", "delete", "list"], key: str = "", value: str = ""
) -> Any:
    """Keep values by key, for the rest of this task."""
    store = workspace.stores["key_value"]
    if action == "list":
        return sorted(store)
    if action == "put":
        store[key] = value
    elif key not in store:
        raise ToolError(f"Nothing is kept under {key!r}.")
    return store.pop(key) if action == "delete" else store[key]


def log(workspace: Workspace, name: str, entry: str | None = None) -> list[str]:
    """Add an entry to a named log, if one is given, and get all its entries."""
    entries: list[str] = workspace.stores["log"].setdefault(name, [])
    entries += [] if entry is None else [entry]
    return entries


def members(workspace: Workspace, name: str, add: tuple[str, ...] = (), remove: tuple[str, ...] = ()) -> list[str]:
    """Add items to a named set or remove them, and get its members."""
    store = workspace.stores["set"]
    store[name] = {*store.get(name, ()), *add} - set(remove)
    return sorted(store[name])


def counter(workspace: Workspace, name: str, add: int = 1) -> int:
    """Add to a named counter, which starts at 0, and get its value."""
    store = workspace.stores["counter"]
    store[name] = total = int(store.get(name, 0)) + add
    return total


def _text(place: Path, path: str) -> str:
    if not place.is_file():
        raise ToolError(f"There is no file {path}.")
    if place.stat().st_size > _LARGEST_FILE:
        raise ToolError(f"{path} is over {_LARGEST_FILE // 10**6} MB. Search it instead.")
    return place.read_bytes().decode()


def _listing(names: list[str]) -> str:
    return "\n".join(names[:_MOST_NAMES] + ["[and more]"] * (len(names) > _MOST_NAMES)) or "Nothing is there."


def _output(finished: Finished) -> str:
    if finished.code != 0:
        ending = "It ran out of time" if finished.timed_out else f"Exit status {finished.code}"
        raise ToolError(f"{ending}.\n{finished.output}".strip())
    return finished.output


# Each tool's function, and what it needs.
BUILT_IN: dict[str, tuple[Any, str]] = {
    "read": (read, "folder"),
    "write": (write, "folder"),
    "edit": (edit, "folder"),
    "list": (list_folder, "folder"),
    "find": (find, "folder"),
    "grep": (grep, "folder"),
    "shell": (shell, "sandbox"),
    "git": (git, "sandbox"),
    "key_value": (key_value, ""),
    "log": (log, ""),
    "set": (members, ""),
    "counter": (counter, ""),
}
GROUPS = {"files": list(BUILT_IN)[:6], "stores": list(BUILT_IN)[8:], "builtin": list(BUILT_IN)}
