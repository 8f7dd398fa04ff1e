"""What one rollout's tools share, and which paths they may touch."""

from __future__ import annotations

import sys
import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evoforge.genome import Genome
from evoforge.tasks.sandbox import Sandbox
from evoforge.tasks.sandbox.mounts import secret_places
from evoforge.tasks.tools.tool import ToolError

Confirm = Callable[[str], bool]

_ONE_QUESTION = threading.Lock()


def ask_at_terminal(action: str) -> bool:
    """With nobody there to ask, the answer is no."""
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    with _ONE_QUESTION:
        print(f"The agent wants to {action}. Allow it? [y/N] ", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes")


@dataclass
class Workspace:
    """
    Attributes:
        genome: The genome in charge of the rollout. A tool may put another in its place.
        folder: A new folder, which is deleted after the rollout. None if no tool needs one.
        stores: The contents of the small stores, by kind.
    """

    genome: Genome
    folder: Path | None = None
    sandbox: Sandbox = field(default_factory=Sandbox)
    confirm: Confirm = ask_at_terminal
    stores: defaultdict[str, dict[str, Any]] = field(default_factory=lambda: defaultdict(dict))

    @property
    def root(self) -> Path:
        assert self.folder is not None, "a tool that uses the folder says that it needs one"
        return self.folder

    def to_read(self, path: str) -> Path:
        """Where the path really leads, with links followed, if the permission level allows reading there."""
        place = (self.root / path).resolve()
        if place.is_relative_to(self.root) or self.sandbox.level == 3:
            return place
        if self.sandbox.level == 0:
            raise ToolError(f"{path} is outside the workspace. Use a path relative to it.")
        if any(map(place.is_relative_to, secret_places())):
            raise ToolError(f"{path} may hold keys, so it is off limits.")
        return place

    def to_write(self, path: str, action: str = "write") -> Path:
        """The same for writing. At level 2, the user is asked about each place outside the workspace."""
        place = self.to_read(path)
        if place.is_relative_to(self.root) or self.sandbox.level == 3:
            return place
        if self.sandbox.level < 2:
            raise ToolError(f"{path} is outside the workspace, where nothing may be written.")
        if not self.confirm(f"{action} {str(place)!r}"):
            raise ToolError(f"The user did not allow writing to {path}.")
        return place
