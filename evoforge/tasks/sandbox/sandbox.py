"""The sandbox's settings, and the command line that they make."""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from evoforge.errors import UsageError
from evoforge.tasks.sandbox.mounts import interpreter_paths, mounts
from evoforge.tasks.sandbox.process import Finished, run_process

_ISOLATION = ("--unshare-all", "--cap-drop", "ALL", "--die-with-parent")
_PROCESSES = 4096


@dataclass(frozen=True)
class Sandbox:
    """Runs commands with none of the user's environment variables::

        finished = await Sandbox(seconds=60, python=".venv").run(["python", "-m", "pytest"], folder)

    Attributes:
        level: 0 sees only its folder and the system's programs, and has no network. 1 also reads the machine's files,
            apart from the usual places for keys, and has the network. 2 also writes to the paths that `run` is given.
            3 is not confined.
        seconds: When they are up, the command is killed with all that it started.
        memory_mb: The most that one process may allocate, and the largest file that it may write.
        output_bytes: How much output is kept.
        python: The interpreter, or the virtual environment, that `python` names. None is the one that runs evoforge.
        readable: Further files and folders that can be read and not changed, at any level below 3.
    """

    level: int = 0
    seconds: float = 30.0
    memory_mb: int = 2048
    output_bytes: int = 20_000
    python: str | None = None
    readable: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.level not in (0, 1, 2, 3):
            raise UsageError(f"sandbox.level must be 0, 1, 2 or 3, not {self.level!r}.")
        for name in ("seconds", "memory_mb", "output_bytes"):
            if not (isinstance(value := getattr(self, name), int | float) and value > 0):
                raise UsageError(f"sandbox.{name} must be a number above 0, not {value!r}.")
        if isinstance(self.readable, str):
            raise UsageError(f"sandbox.readable must be a list of paths, such as [{self.readable}].")

    @property
    def interpreter(self) -> Path:
        given = Path(os.path.abspath(Path(self.python or sys.executable).expanduser()))
        python = given / "bin" / "python" if given.is_dir() else given
        if not python.is_file():
            raise UsageError(f"There is no interpreter {python}. Set sandbox.python to one, or to a venv's folder.")
        return python

    def check(self) -> None:
        """Raise `UsageError` if nothing can run here at this level, so that a run is refused before it spends."""
        _ = self.interpreter
        if self.level < 3 and (problem := _problem(shutil.which("bwrap"), shutil.which("prlimit"))):
            raise UsageError(
                f"Model-written code needs a sandbox, and {problem}. On Linux, install bubblewrap and util-linux "
                "(apt install bubblewrap) and allow user namespaces. Or, on a machine that you can afford to lose, "
                "choose sandbox.level=3, which runs the code unconfined."
            )

    async def run(
        self,
        arguments: Sequence[str],
        folder: str | os.PathLike[str],
        *,
        stdin: str = "",
        env: Mapping[str, str] | None = None,
        writable: Sequence[Path] = (),
    ) -> Finished:
        """Run the command in the folder, which keeps its path. The caller gets the user's consent to `writable`."""
        self.check()
        if writable and self.level < 2:
            raise UsageError("Writing outside the workspace needs sandbox.level=2.")
        place, python = Path(folder).resolve(), self.interpreter
        bwrap, prlimit = shutil.which("bwrap"), shutil.which("prlimit")
        command = [str(python) if arguments[0] == "python" else arguments[0], *arguments[1:]]
        # The variables are set inside, so that they cannot act on bubblewrap itself.
        variables = {**self._variables(), **(env or {})}
        command = ["/usr/bin/env", *(f"{name}={value}" for name, value in variables.items()), *command]
        if prlimit:
            size = int(self.memory_mb * 2**20)
            processes = [f"--nproc={_PROCESSES}"] if self.level < 3 else []
            command = [prlimit, f"--data={size}", f"--fsize={size}", "--core=0", *processes, "--", *command]
        if bwrap and prlimit and not _problem(bwrap, prlimit):
            # At level 3 too, because the end of a process namespace takes even a detached process with it.
            isolation = ("--unshare-pid", "--die-with-parent") if self.level == 3 else _ISOLATION
            readable = [
                Path(prlimit),
                *interpreter_paths(python),
                *(Path(p).expanduser().resolve() for p in self.readable),
            ]
            network = ["--share-net"] if self.level in (1, 2) else []
            seen = mounts(self.level, place, readable, writable)
            command = [bwrap, *isolation, *network, *seen, "--chdir", str(place), *command]
        return await run_process(command, place, {}, stdin, self.seconds, self.output_bytes)

    def _variables(self) -> dict[str, str]:
        scratch = "/dev/shm" if self.level in (1, 2) else "/tmp"  # private and writable
        programs = os.environ.get("PATH", os.defpath) if self.level else "/usr/local/bin:/usr/bin:/bin"
        return {
            "PATH": f"{self.interpreter.parent}:{programs}",
            "HOME": str(Path.home()) if self.level == 3 else scratch,
            "TMPDIR": scratch,
            "LANG": "C.UTF-8",
            "PYTHONDONTWRITEBYTECODE": "1",
        }


@functools.cache
def _problem(bwrap: str | None, prlimit: str | None) -> str:
    if not (bwrap and prlimit):
        return f"{'prlimit' if bwrap else 'bubblewrap (bwrap)'} is not installed"
    trial = [bwrap, *_ISOLATION, "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", prlimit, "--version"]
    result = subprocess.run(trial, capture_output=True, text=True, env={}, check=False)
    return f"bubblewrap cannot start here ({result.stderr.strip()})" if result.returncode else ""
