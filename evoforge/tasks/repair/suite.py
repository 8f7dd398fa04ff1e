"""Ways to run a project's tests: pytest, any command that writes JUnit XML, or a Python function."""

from __future__ import annotations

import asyncio
import shlex
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol
from xml.etree import ElementTree

from evoforge.errors import UsageError
from evoforge.models.threads import in_thread
from evoforge.tasks.sandbox import Finished

PYTEST = (
    *("python", "-m", "pytest", "-q", "--tb=short", "--color=no", "--rootdir=."),
    *("--continue-on-collection-errors", "-o", "junit_family=xunit1", "--junitxml={junit}"),
)
_REPORT = ".evoforge-junit.xml"


@dataclass(frozen=True)
class TestResult:
    """One test's outcome.

    Attributes:
        id: The same in every run.
        detail: Why it failed, with the traceback if there is one.
        file: The file that defines it, which is then frozen.
    """

    __test__ = False

    id: str
    status: Literal["passed", "failed", "skipped"]
    detail: str = ""
    file: str = ""


class NoReport(Exception):
    """The tests did not run to their end. The message is what they printed."""


class Suite(Protocol):
    """Runs the tests in a copy of the project. `run` runs an argument list there, in the sandbox::

    def suite(folder, run):
        finished = run(["python", "check.py"])
        return [TestResult("check", "passed" if finished.code == 0 else "failed", finished.output, "check.py")]
    """

    def __call__(self, folder: Path, run: Callable[[Sequence[str]], Finished], /) -> Iterable[TestResult]: ...


Execute = Callable[[Sequence[str]], Awaitable[Finished]]
Runner = Callable[[Path, Execute], Awaitable[list[TestResult]]]


class Command:
    """A command that writes JUnit XML: where `{junit}` in an argument says, or to the files that `reports` matches."""

    def __init__(self, arguments: str | Sequence[str], reports: str | None = None) -> None:
        self.arguments = shlex.split(arguments) if isinstance(arguments, str) else list(map(str, arguments))
        if not self.arguments or not (reports or any("{junit}" in word for word in self.arguments)):
            raise UsageError("Say where the command writes its JUnit XML: junit=report.xml, or {junit} in an argument.")
        if reports and (Path(reports).is_absolute() or ".." in Path(reports).parts):
            raise UsageError(f"junit={reports} must be a path inside the project, because tests run in a copy of it.")
        self._reports = reports or _REPORT

    async def __call__(self, folder: Path, execute: Execute) -> list[TestResult]:
        for stale in self._found(folder):
            stale.unlink()
        finished = await execute([word.replace("{junit}", self._reports) for word in self.arguments])
        if finished.timed_out:
            raise NoReport(
                f"They were stopped after {finished.seconds:.0f} s. If they are slow, raise sandbox.seconds."
            )
        try:
            results = [result for report in self._found(folder) for result in _read_junit(report)]
        except ElementTree.ParseError as error:
            raise NoReport(f"Their report is not XML: {error}") from None
        if not results:
            raise NoReport(finished.output.strip() or f"No test is reported in {self._reports}.")
        return results

    def _found(self, folder: Path) -> list[Path]:
        return sorted(path for path in folder.glob(self._reports) if path.is_file() and path.resolve() == path)


def runner_for(suite: Suite) -> Runner:
    """The user's function runs on a thread, and the commands that it asks for run in the sandbox."""

    async def runner(folder: Path, execute: Execute) -> list[TestResult]:
        loop = asyncio.get_running_loop()

        async def wait(arguments: Sequence[str]) -> Finished:
            return await execute(arguments)

        def run(arguments: Sequence[str]) -> Finished:
            return asyncio.run_coroutine_threadsafe(wait(arguments), loop).result()

        try:
            results: list[TestResult] = await in_thread(lambda: list(suite(folder, run)))
        except Exception as error:
            raise NoReport(f"The suite raised {type(error).__name__}: {error}") from error
        if not all(isinstance(r, TestResult) and r.status in ("passed", "failed", "skipped") for r in results):
            raise UsageError("A suite must return TestResults, each with the status passed, failed or skipped.")
        return results

    return runner


def _read_junit(report: Path) -> Iterator[TestResult]:
    for case in ElementTree.parse(report).iter("testcase"):
        id, file = "::".join(filter(None, (case.get("classname"), case.get("name")))), case.get("file", "")
        if faults := [*case.findall("failure"), *case.findall("error")]:
            detail = "\n".join(part for fault in faults for part in (fault.get("message"), fault.text) if part)
            yield TestResult(id, "failed", detail, file)
        else:
            yield TestResult(id, "passed" if case.find("skipped") is None else "skipped", file=file)
