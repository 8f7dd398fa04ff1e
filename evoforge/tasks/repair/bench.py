"""Running the tests on any version of the project, each time in a fresh sandboxed copy."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evoforge.errors import UsageError
from evoforge.genome import digest
from evoforge.tasks.repair.project import Project, is_source
from evoforge.tasks.repair.suite import NoReport, Runner, TestResult
from evoforge.tasks.sandbox import Finished, Sandbox

WHOLE_RUN = "(the test run)"  # the id of the one result of a run that reported no tests
_SLOWDOWN, _LEAST_SECONDS = 10, 20.0  # a patch may make the tests this much slower before it counts as a hang

Results = Mapping[str, TestResult]


@dataclass(frozen=True)
class Baseline:
    """The tests of the untouched project.

    Attributes:
        flaky: Those whose outcome varied. They count neither way.
        visible: The passing tests that the search may see. `withheld` are the others, which only the winner meets.
    """

    results: Results
    flaky: Sequence[str]
    failing: Sequence[str]
    visible: Sequence[str]
    withheld: Sequence[str]


class Bench:
    """A project, its tests and the sandbox that they run in."""

    def __init__(self, project: Project, runner: Runner, sandbox: Sandbox, env: Mapping[str, str]) -> None:
        self.project, self._runner, self._env = project, runner, env
        python = sandbox.python or _own_python(project.root)
        self._sandbox = replace(sandbox, python=python, readable=[*sandbox.readable, *map(str, project.shared)])
        self._sandbox.check()
        self._watched: list[str] = []

    async def baseline(self, runs: int, withhold: float) -> Baseline:
        """Run the tests several times. From then on a patch may neither slow them much nor rewrite them."""
        started = time.monotonic()
        found = [await self._baseline_run() for _ in range(runs)]
        seconds = max(_LEAST_SECONDS, _SLOWDOWN * (time.monotonic() - started) / runs)
        self._sandbox = replace(self._sandbox, seconds=min(self._sandbox.seconds, seconds))
        results = {id: result for run in found for id, result in run.items()}
        statuses = {id: {run[id].status if id in run else None for run in found} for id in results}
        passing = sorted((id for id in results if statuses[id] == {"passed"}), key=digest)
        withheld = math.ceil(withhold * len(passing))
        return Baseline(
            results,
            flaky=[id for id in results if len(statuses[id]) > 1],
            failing=[id for id in results if statuses[id] == {"failed"}],
            visible=sorted(passing[withheld:]),
            withheld=sorted(passing[:withheld]),
        )

    async def results(self, texts: Mapping[str, str]) -> Results:
        with self.project.copy(texts) as folder:
            results = await self._run(folder)
            if rewritten := [name for name in self._watched if not self._intact(folder, name)]:
                return {WHOLE_RUN: TestResult(WHOLE_RUN, "failed", f"The code rewrote the frozen file {rewritten[0]}.")}
            return results

    async def execute(self, texts: Mapping[str, str], arguments: Sequence[str]) -> Finished:
        with self.project.copy(texts) as folder:
            finished = await self._execute(folder, arguments)
            return replace(finished, output=finished.output.replace(f"{folder}/", ""))

    async def _baseline_run(self) -> Results:
        project = self.project
        with project.copy({}) as folder:
            results = await self._run(folder)
            # A doctest's file is source code, and stays open to repair.
            files = {result.file for result in results.values()}
            project.freeze([file for file in files if file and not _only_doctests(project.sources.get(file, ""))])
            self._watched = [name for name in sorted(project.frozen) if is_source(name) and self._intact(folder, name)]
        crash = results[WHOLE_RUN].detail if WHOLE_RUN in results else None
        if crash is not None and not ("Error" in crash and any(name in crash for name in project.sources)):
            raise UsageError(
                f"The tests of {project.root} gave no results in the sandbox, with {self._sandbox.interpreter}. "
                f"Check command=, sandbox.python= and sandbox.readable= (docs/repair.md).\n{crash[-1500:]}"
            )
        return results

    async def _run(self, folder: Path) -> Results:
        try:
            found = await self._runner(folder, lambda arguments: self._execute(folder, arguments))
        except NoReport as error:
            found = [TestResult(WHOLE_RUN, "failed", str(error))]
        results: dict[str, TestResult] = {}
        for result in found:
            id, detail, file = (text.replace(f"{folder}/", "") for text in (result.id, result.detail, result.file))
            if id not in results or result.status == "failed":  # of tests that share an id, all must pass
                results[id] = TestResult(id, result.status, detail, file)
        return results

    async def _execute(self, folder: Path, arguments: Sequence[str]) -> Finished:
        # The copy comes before an editable install, which points at the original.
        roots = os.pathsep.join(str(path) for path in (folder, folder / "src") if path.is_dir())
        return await self._sandbox.run(arguments, folder, env={"PYTHONPATH": roots, **self._env})

    def _intact(self, folder: Path, name: str) -> bool:
        return (folder / name).is_file() and (folder / name).read_bytes() == self.project.original(name)


def _only_doctests(source: str) -> bool:
    return ">>>" in source and "def test" not in source


def _own_python(root: Path) -> str | None:
    """The project's virtual environment, or else the active one."""
    places = [root / ".venv", root / "venv", *map(Path, filter(None, [os.environ.get("VIRTUAL_ENV")]))]
    return next((str(place) for place in places if (place / "bin" / "python").is_file()), None)
