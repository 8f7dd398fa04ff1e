"""Committing a change to a new git branch, without touching the working tree, the index or HEAD."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from evoforge.errors import UsageError
from evoforge.review.item import Change

_FALLBACK_AUTHOR = ("-c", "user.name=evoforge", "-c", "user.email=evoforge@localhost")


class Repository:
    """The git repository that holds a folder."""

    def __init__(self, folder: Path) -> None:
        self._top = folder
        if shutil.which("git") is None or not self._git("rev-parse", "--verify", "-q", "HEAD", may_fail=True):
            raise UsageError(f"branch=true needs git, and a repository with a commit around {folder}.")
        self._top = Path(self._git("rev-parse", "--show-toplevel"))

    def commit(self, branch: str, changes: Sequence[Change], message: str) -> None:
        """Make the branch one commit past HEAD. A file with uncommitted work is refused, as that would go in too."""
        head = self._git("rev-parse", "HEAD")
        with tempfile.TemporaryDirectory(prefix="evoforge-") as scratch:
            index = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
            self._git("read-tree", head, env=index)
            for change in changes:
                name = Path(change.path).relative_to(self._top).as_posix()
                mode, _, committed = (self._git("ls-tree", head, "--", name).split() or ["100644", "", ""])[:3]
                hashing = ("hash-object", "--stdin", "--path", name)
                if committed != ("" if change.before is None else self._git(*hashing, given=change.before)):
                    raise UsageError(f"{name} has uncommitted changes")
                blob = self._git(*hashing, "-w", given=change.after)
                self._git("update-index", "--add", "--cacheinfo", mode, blob, name, env=index)
            tree = self._git("write-tree", env=index)
        author = () if self._git("var", "GIT_AUTHOR_IDENT", may_fail=True) else _FALLBACK_AUTHOR
        commit = self._git(*author, "commit-tree", tree, "-p", head, given=message.encode(errors="replace"))
        self._git("update-ref", f"refs/heads/{branch}", commit, "")

    def _git(
        self, *arguments: str, given: bytes = b"", env: Mapping[str, str] | None = None, may_fail: bool = False
    ) -> str:
        variables = {**os.environ, "GIT_LITERAL_PATHSPECS": "1", **(env or {})}
        done = subprocess.run(["git", *arguments], cwd=self._top, input=given, env=variables, capture_output=True)
        if done.returncode and not may_fail:
            raise UsageError(f"git failed: {done.stderr.decode(errors='replace').strip()}")
        return "" if done.returncode else os.fsdecode(done.stdout).strip()
