"""The usual goal: make the failing tests pass. Failures are grouped by cause."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache

from evoforge.errors import UsageError
from evoforge.models import Gateway
from evoforge.tasks.files import parse_python, plain
from evoforge.tasks.metrics.parsing import clipped
from evoforge.tasks.repair.bench import WHOLE_RUN, Baseline, Results
from evoforge.tasks.repair.goal import Goal, Problem, Standing
from evoforge.tasks.repair.project import Project
from evoforge.tasks.repair.suite import TestResult
from evoforge.tasks.repair.suspects import Suspects

_PLACE = re.compile(r'(?<![\w./-])([\w./-]+\.\w+)(?::|", line )(\d+)')
_ERROR = re.compile(r"^(?:E +)?((?:\w+\.)*\w*(?:Error|Exception)\b(?::.*)?)$", re.MULTILINE)
_SHOWN, _LONGEST_DETAIL = 3, 2500  # tests of one group, and characters of each one's output
_MOST_FILES = 24


class Diagnoser:
    """Turns failed tests into problems. A model is shown a failed test's own source, and never a withheld one's."""

    def __init__(self, project: Project) -> None:
        self._project, self._suspects = project, Suspects(project.sources)
        self._parsed = cache(parse_python)  # hundreds of failures may share one file

    def problems(self, failed: Iterable[TestResult]) -> list[Problem]:
        """One for each cause, the commonest first."""
        groups: defaultdict[str, list[TestResult]] = defaultdict(list)
        for result in failed:
            groups[self._cause(result)].append(result)
        return [self._problem(*group) for group in sorted(groups.items(), key=lambda group: -len(group[1]))]

    def _cause(self, result: TestResult) -> str:
        """The error and the line of the project that raised it. For a wrong answer, what the test calls."""
        error, places = _error(result.detail), self._places(result.detail)
        kind = error.partition(":")[0] or "AssertionError"
        if places:
            return f"{kind} at {places[-1][0]}:{places[-1][1]}"
        if kind != "AssertionError":
            return re.sub(r"0x[0-9a-f]+", "0x", error)[:100]
        called = self._suspects.names(" ".join(re.findall(r"\w+(?=\()", self._source(result) or result.detail)))
        return f"wrong result from {', '.join(called[:3])}" if called else f"failure in {result.file or result.id}"

    def _problem(self, cause: str, results: Sequence[TestResult]) -> Problem:
        first, places = results[0], self._places(results[0].detail)
        cases = [f"{r.id} fails.\n{self._source(r)}\n{clipped(r.detail, _LONGEST_DETAIL)}" for r in results[:_SHOWN]]
        detail = "\n\n".join(cases)
        files = self._suspects.rank([file for file, _ in places], detail, f"{self._text(first.file)} {first.id}")
        return Problem(cause, detail, files, places, [result.id for result in results], _error(first.detail))

    def _places(self, detail: str) -> list[tuple[str, int]]:
        found = [(path.removeprefix("./"), int(line)) for path, line in _PLACE.findall(detail)]
        return [place for place in found if place[0] in self._project.sources]

    def _text(self, file: str) -> str:
        return plain((self._project.original(file) or b"").decode(errors="replace"))

    def _source(self, result: TestResult) -> str:
        """Without its decorators, which may list withheld cases."""
        *outer, name = re.split(r"::|\.", result.id.partition("[")[0])
        text = self._text(result.file)
        scope: ast.Module | ast.ClassDef | None = self._parsed(text)
        for part in outer if scope else ():
            scope = next((n for n in scope.body if isinstance(n, ast.ClassDef) and n.name == part), scope)  # type: ignore[union-attr]
        found = [node for node in (scope.body if scope else ()) if getattr(node, "name", None) == name]
        return "\n".join(text.split("\n")[found[-1].lineno - 1 : found[-1].end_lineno]) if found else ""


class FailingTests(Goal):
    """The gain is the number of tests that are fixed, with those that could not even be collected before.

    Args:
        only: Patterns, or parts, of the ids of the tests to fix. With none, all.
    """

    def __init__(self, diagnoser: Diagnoser, baseline: Baseline, only: Sequence[str] = ()) -> None:
        self._diagnoser, self._baseline, self._only = diagnoser, baseline, only
        if only and not any(map(self._is_wanted, baseline.results.values())):
            example = (*baseline.failing, *baseline.results)[0]
            raise UsageError(f"tests={','.join(only)} matches no test. Their ids look like {example}.")
        self.targets = [id for id in baseline.failing if self._is_wanted(baseline.results[id])]
        problems = diagnoser.problems(baseline.results[id] for id in self.targets)
        ranked = sorted((rank, file) for problem in problems for rank, file in enumerate(problem.files))
        self.files = list(dict.fromkeys(file for _, file in ranked))[:_MOST_FILES]
        self.title = f"Fix {self.targets[0] if len(self.targets) == 1 else f'{len(self.targets)} failing tests'}"

    async def measure(self, texts: Mapping[str, str], results: Results, gateway: Gateway | None) -> Standing:
        # A module that could not be imported is one failure, and once it can be, its tests appear under new ids.
        vanished = [id for id in self.targets if id not in results]
        appeared = [
            result
            for id, result in results.items()
            if id not in self._baseline.results and id != WHOLE_RUN
            if any(old == WHOLE_RUN or id.startswith(old) for old in vanished)
        ]
        opened = [id for id in vanished if any(id == WHOLE_RUN or new.id.startswith(id) for new in appeared)]
        now = [*(results[id] for id in self.targets if id in results), *appeared]
        fixed = [result.id for result in now if result.status == "passed"]
        failed = [result for result in now if result.status == "failed"]
        dodged = [id for id in vanished if id not in opened] + [r.id for r in now if r.status == "skipped"]
        failed += [self._baseline.results[id] for id in dodged if id in self.targets]
        gain = len(fixed) + len(opened) * any(result.status != "skipped" for result in appeared) / 2
        return Standing(gain, f"fixes {len(fixed)} of {len(fixed) + len(failed)}", self._diagnoser.problems(failed))

    def _is_wanted(self, result: TestResult) -> bool:
        classes = result.id.partition("::")[0].removeprefix(result.file.removesuffix(".py").replace("/", "."))
        node = f"{result.file}{classes.replace('.', '::')}::{result.id.partition('::')[2]}"  # as pytest writes it
        names = (result.id, node)
        return not self._only or any(
            part in name or fnmatchcase(name, f"*{part}*") for part in self._only for name in names
        )


def _error(detail: str) -> str:
    errors = _ERROR.findall(detail)
    return errors[-1].strip() if errors else ""
