"""What of the machine's files a sandbox sees, as bubblewrap's arguments."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

_SYSTEM = [Path(name) for name in ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")]
_SETTINGS = [Path("/etc", name) for name in ("alternatives", "ld.so.cache", "localtime", "hosts", "passwd", "group")]


def secret_places() -> list[Path]:
    """Where keys are usually kept: hidden entries of the home folder, `.env` files, and the machine's live state."""
    here = Path.cwd()
    dotenv = [path for folder in (here, *here.parents) for path in folder.glob(".env*") if path.is_file()]
    found = [Path("/run"), Path("/proc"), *Path.home().glob(".*"), *dotenv]
    places = {path.resolve() for path in found if path.is_dir() or path.is_file()}
    return sorted(place for place in places if places.isdisjoint(place.parents))


def interpreter_paths(python: Path) -> Iterator[Path]:
    """What an interpreter needs to run: its own installation, and that of each one that it is a link to."""
    while True:
        yield python.parent
        yield from (python.parent.parent / name for name in ("lib", "lib64", "pyvenv.cfg"))
        if not python.is_symlink():
            return
        python = Path(os.path.normpath(python.parent / python.readlink()))


def mounts(level: int, folder: Path, readable: Sequence[Path], writable: Sequence[Path]) -> list[str]:
    """Later mounts cover earlier ones, so what is `readable` inside the folder cannot be changed."""
    if level == 3:
        return ["--dev-bind", "/", "/", "--proc", "/proc"]
    if level == 0:
        arguments = [*_binds("--ro-bind-try", [*_SYSTEM, *_SETTINGS]), "--tmpfs", "/tmp"]
        shown = [path for path in readable if not _within(path, _SYSTEM)]
    else:
        hidden = secret_places()
        arguments = ["--ro-bind", "/", "/", *_binds("--bind", writable)]
        for place in hidden:
            arguments += ["--tmpfs", str(place)] if place.is_dir() else ["--ro-bind", os.devnull, str(place)]
        shown = [path for path in (*readable, Path("/etc/resolv.conf").resolve()) if _within(path, [*hidden, folder])]
    inside = [path for path in shown if path.is_relative_to(folder)]
    arguments += _binds("--ro-bind-try", (path for path in shown if path not in inside))
    arguments += ["--proc", "/proc", "--dev", "/dev", *_binds("--bind", [folder])]
    return [
        *arguments,
        *_binds("--ro-bind-try", (path for path in inside if not path.is_symlink())),
        "--remount-ro",
        "/",
    ]


def _within(path: Path, folders: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, folders))


def _binds(option: str, paths: Iterable[Path]) -> list[str]:
    return [word for path in dict.fromkeys(paths) for word in (option, str(path), str(path))]
