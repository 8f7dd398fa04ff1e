"""A private copy of the user's project, and which of its files may change."""

from __future__ import annotations

import contextlib
import os
import posixpath
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from evoforge.errors import UsageError
from evoforge.tasks.files import plain, restored

_SOURCE = re.compile(r"\.(pyi?|[cm]?[jt]sx?|go|rs|java|kt|scala|rb|php|cs|swift|[ch](pp)?|cc|sh|lua|exs?|sql)$")
_TESTS = re.compile(
    r"(?i:(^|/)(tests?|testing|specs?|__tests__|__mocks__|__snapshots__|testdata|fixtures)/"
    r"|(^|/)(tests?([_-][^/]*)?|[^/]*[_.-](tests?|spec))\.\w+$)|(Tests?|Spec)\.\w+$"
)
_CONFIGURATION = re.compile(
    r"(^|/)(\.[^/]*(/|$)|(conftest|setup|noxfile|sitecustomize|usercustomize|run_?tests)\.\w+$|[^/]*\.(pth|config\.\w+)$"
    r"|(pytest\.(ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml|package\.json|Makefile|pom\.xml|Cargo\.toml)$)"
)
_LEFT_OUT = re.compile(r"\.git|\.hg|\.evoforge|__pycache__|\.\w+_cache|\.tox|\.nox|\.env(\.(local|prod\w*))?")
_LARGEST_PROJECT, _MOST_FILES, _LARGEST_SOURCE = 1_000_000_000, 50_000, 300_000


class Project:
    """Everything is read from a copy that is taken once, so the user can go on working.

    Args:
        allow: Patterns of the files that may change. With none, every source file that git does not ignore.

    Attributes:
        sources: The text, with plain line ends, of each file that may change.
        frozen: Tests and their configuration, which no pattern allows.
        shared: Virtual environments and `node_modules`, which copies link to and cannot change.
    """

    def __init__(self, root: Path, scratch: Path, allow: Sequence[str] = ()) -> None:
        self.root, self._base, self._allow = root, scratch / "base", [posixpath.normpath(each) for each in allow]
        self.shared: list[Path] = []
        names = self._take_copy()
        self.frozen = {name for name in names if is_frozen(name)}
        ignored = set() if allow else _ignored_by_git(root, names)
        self.sources: dict[str, str] = {}
        for name in names:
            path = self._base / name
            if not self._rule_against(name) and name not in ignored and path.stat().st_size <= _LARGEST_SOURCE:
                with contextlib.suppress(UnicodeDecodeError):
                    self.sources[name] = plain(path.read_bytes().decode())

    def freeze(self, names: Sequence[str]) -> None:
        """Freeze further files, which have turned out to hold or run tests."""
        for name in map(posixpath.normpath, names):
            if self.sources.pop(name, None) is not None:
                self.frozen.add(name)

    def refusal(self, path: str) -> str:
        """Why a patch may not write to this path, or the empty string."""
        name = posixpath.normpath(path)
        if reason := self._rule_against(path):
            return f"{path} {reason}"
        exists = os.path.lexists(self.root / name)
        return f"{path} is not one of the allowed files" if exists and name not in self.sources else ""

    def original(self, name: str) -> bytes | None:
        """What a file of the project held when the copy was taken. None for any other path."""
        path = self._base / name
        inside = path.resolve().is_relative_to(self._base.resolve())
        return path.read_bytes() if inside and os.path.isfile(path) else None

    def edited(self, texts: Mapping[str, str]) -> dict[str, bytes]:
        """The new content of each file that these texts change."""
        return {
            name: restored((self.original(name) or b"").decode(), text).encode(errors="replace")
            for name, text in texts.items()
            if text != self.sources.get(name, "")
        }

    @contextlib.contextmanager
    def copy(self, texts: Mapping[str, str]) -> Iterator[Path]:
        """A new copy with these texts in it. It has the project's own name, which its imports may rely on."""
        with scratch_folder(self._base.parent) as scratch:
            folder = scratch / (self.root.name or "project")
            shutil.copytree(self._base, folder, symlinks=True)
            for name, content in self.edited(texts).items():
                (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
                if path.exists():
                    path.chmod(path.stat().st_mode | 0o200)
                path.write_bytes(content)
            yield folder

    def _rule_against(self, path: str) -> str:
        name = posixpath.normpath(path)
        if posixpath.isabs(path) or ".." in path.split("/"):
            return "is not a plain path inside the project"
        if os.path.realpath(self.root / name) != str(self.root / name):
            return "is a link, or lies behind one"
        if name in self.frozen or is_frozen(name):
            return "is frozen, as tests and their configuration are"
        matches = (fnmatchcase(name, form) for each in self._allow for form in _forms(each))
        return "" if (any(matches) if self._allow else _SOURCE.search(name)) else "is not one of the allowed files"

    def _take_copy(self) -> list[str]:
        """Copy the project, and return its plain files. Nothing is copied until its size is known to be bearable."""
        folders, files, links, size = [], [], [], 0
        for top, inner, names in os.walk(self.root):
            folders.append(Path(top))
            for path in (Path(top, name) for name in sorted([*inner, *names])):
                shared = path.name == "node_modules" or any(
                    os.path.exists(path / mark) for mark in ("pyvenv.cfg", "conda-meta")
                )
                if shared or _LEFT_OUT.fullmatch(path.name) or path == self._base.parent:
                    self.shared += [path] * shared
                    inner[:] = [name for name in inner if name != path.name]
                elif path.is_symlink():
                    links.append(path)
                elif path.is_file():
                    files.append(path)
                    size += path.stat().st_size
            if size > _LARGEST_PROJECT or len(files) > _MOST_FILES:
                raise UsageError(
                    f"{self.root} has over {_MOST_FILES:,} files or {_LARGEST_PROJECT / 1e9:g} GB, and is copied for "
                    "every candidate. Repair a smaller folder, or a fresh clone."
                )

        def twin(path: Path) -> Path:
            return self._base / path.relative_to(self.root)

        for path in folders:
            twin(path).mkdir()
        for path in files:
            shutil.copy2(path, twin(path))
        for path in links:  # one that points into the project must point into each copy
            target = Path(os.path.realpath(path))
            twin(path).symlink_to(os.path.relpath(target, path.parent) if target.is_relative_to(self.root) else target)
        for path in self.shared:
            twin(path).symlink_to(path)
        return sorted(path.relative_to(self.root).as_posix() for path in files)


def is_frozen(name: str) -> bool:
    return bool(_TESTS.search(name) or _CONFIGURATION.search(name))


def is_source(name: str) -> bool:
    return bool(_SOURCE.search(name))


@contextlib.contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="evoforge-", dir=parent, ignore_cleanup_errors=True) as folder:
        yield Path(folder).resolve()


def _forms(pattern: str) -> tuple[str, ...]:
    """A pattern names files, or a folder of them. `*` crosses folders, and `**/` may stand for none."""
    return ("*",) if pattern == "." else (pattern, f"{pattern}/*", pattern.replace("**/", ""))


def _ignored_by_git(root: Path, names: Sequence[str]) -> set[str]:
    """Nothing, outside a repository or where the whole project is ignored by one around it."""
    if shutil.which("git") is None:
        return set()
    asked = os.fsencode("\0".join(names))
    found = subprocess.run(["git", "check-ignore", "-z", "--stdin"], cwd=root, input=asked, capture_output=True)
    ignored = set(os.fsdecode(found.stdout).split("\0"))
    return set() if ignored.issuperset(names) else ignored
