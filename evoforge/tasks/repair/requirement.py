"""A written requirement as a goal. Its criteria are run where they can be, and judged where they cannot."""

from __future__ import annotations

import json
import os
import posixpath
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from evoforge.data import Example
from evoforge.data.columns import column_key
from evoforge.data.values import fold, listed
from evoforge.errors import UsageError
from evoforge.models import Gateway
from evoforge.tasks.files import unified_diff
from evoforge.tasks.metrics.judge import Judge
from evoforge.tasks.repair.bench import Bench, Results
from evoforge.tasks.repair.goal import Goal, Problem, Standing
from evoforge.tasks.repair.suspects import Suspects

PRIORITIES = ("critical", "high", "medium", "low")
_TEXT_KEYS, _CRITERIA_KEYS = ("requirement", "title", "description"), ("criteria", "acceptance_criteria")
_PASS_MARK = 0.7


@dataclass(frozen=True)
class Criterion:
    """It is met if its command exits with 0. One without a command is put to the judge."""

    text: str
    command: Sequence[str] = ()


@dataclass(frozen=True)
class Requirement:
    """`files` are those to edit or create. With none, they are found from the names in the text."""

    text: str
    priority: str
    criteria: Sequence[Criterion]
    files: Sequence[str]


class Meet(Goal):
    """The gain is the number of criteria that become met, less those that no longer are."""

    def __init__(self, requirement: Requirement, bench: Bench) -> None:
        self._requirement, self._bench, project = requirement, bench, bench.project
        if refusal := next(filter(None, map(project.refusal, requirement.files)), ""):
            raise UsageError(f"A requirement names a file that cannot be edited: {refusal}.")
        self._statement = "\n".join([requirement.text, "Criteria:", *(f"- {c.text}" for c in requirement.criteria)])
        self.title = requirement.text.partition("\n")[0][:72].rstrip(".")
        self.files = list(map(posixpath.normpath, requirement.files))
        self.files = self.files or Suspects(project.sources).rank([], self._statement)
        if not self.files:
            raise UsageError(f"Nothing in the requirement {self.title!r} points to a file. List some under `files`.")
        self.judged = not all(criterion.command for criterion in requirement.criteria)
        self._met_before: int | None = None

    async def measure(self, texts: Mapping[str, str], results: Results, gateway: Gateway | None) -> Standing:
        criteria = self._requirement.criteria
        unmet = [why for criterion in criteria if (why := await self._unmet(criterion, texts, gateway))]
        met = len(criteria) - len(unmet)
        self._met_before = met if self._met_before is None else self._met_before
        detail = "\n".join([f"Implement this requirement: {self._statement}", "", *unmet])
        problem = Problem(f"{len(unmet)} criteria are not met", detail, self.files)
        achieved = f"meets {met} of {len(criteria)} criteria{', as a model judges them' * self.judged}"
        return Standing(met - self._met_before, achieved, [problem] * bool(unmet))

    async def _unmet(self, criterion: Criterion, texts: Mapping[str, str], gateway: Gateway | None) -> str:
        if criterion.command:
            finished = await self._bench.execute(texts, criterion.command)
            return "" if finished.code == 0 else f"Not met: {criterion.text}\n{finished.output[-600:]}"
        if gateway is None:
            return f"Not met: {criterion.text}"
        sources = self._bench.project.sources
        diff = "".join(unified_diff(name, sources.get(name, ""), text) for name, text in texts.items())
        case = Example("requirement", {"requirement": self._requirement.text})
        grade = await Judge(gateway, [f"After this patch: {criterion.text}"], _PASS_MARK).grade(diff, case)
        return "" if grade.score else f"Not met: {criterion.text}\n{grade.feedback}"


def read_requirements(source: Any) -> list[Requirement]:
    """From a YAML, JSON or Markdown file, a dict or a list of dicts; the most urgent first."""
    name = str(source) if isinstance(source, str | os.PathLike) else "requirement"
    found = _load(Path(source).expanduser()) if isinstance(source, str | os.PathLike) else source
    found = found.get("requirements", [found]) if isinstance(found, Mapping) else found
    if not (isinstance(found, list) and found and all(isinstance(each, Mapping) for each in found)):
        raise UsageError(f"{name} must hold a requirement with its criteria, or a list of them (see docs/repair.md).")
    return sorted((_requirement(each, name) for each in found), key=lambda each: PRIORITIES.index(each.priority))


def _load(path: Path) -> Any:
    readers = {".yaml": yaml.safe_load, ".yml": yaml.safe_load, ".json": json.loads}
    read: Callable[[str], Any] = readers.get(path.suffix.lower(), _from_markdown)  # type: ignore[assignment]
    try:
        return read(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise UsageError(f"There is no file {path}. Write the requirement in a file, and give its path.") from None
    except (ValueError, yaml.YAMLError) as error:
        raise UsageError(f"{path} is not valid YAML, JSON or UTF-8 text: {' '.join(str(error).split())}") from None


def _from_markdown(text: str) -> dict[str, Any]:
    """Its list items are the criteria. With none, the whole text is the one criterion."""
    text = "\n".join(" ".join(line.split()) for line in text.splitlines())
    priority = re.search(r"^\W*priority\W+(\w+)\W*?$", text, re.IGNORECASE | re.MULTILINE)
    text = text.replace(priority[0], "") if priority else text
    item = re.compile(r"^(?:[-*+•]|\d+\.) +(?:\[.\] *)?(.+)$", re.MULTILINE)
    statement = item.sub("", text).strip().lstrip("# ")
    return {"requirement": statement, "priority": priority and priority[1], "criteria": item.findall(text) or statement}


def _requirement(given: Mapping[Any, Any], source: str) -> Requirement:
    fields = {column_key(key): value for key, value in given.items() if value}
    if unknown := fields.keys() - {*_TEXT_KEYS, *_CRITERIA_KEYS, "priority", "files", "id"}:
        raise UsageError(f"{source} has the field {min(unknown)!r}. Use requirement, priority, criteria and files.")
    text = "\n".join(str(fields[key]).strip() for key in _TEXT_KEYS if key in fields)
    criteria = [_criterion(each, source) for key in _CRITERIA_KEYS for each in listed(fields.get(key))]
    priority = fold(str(fields.get("priority", "medium"))).rstrip(".")
    if not text or not criteria:
        raise UsageError(f"{source}: each requirement needs its text, under `requirement`, and a list of `criteria`.")
    if priority not in PRIORITIES:
        raise UsageError(f"{source}: the priority {priority!r} must be one of {', '.join(PRIORITIES)}.")
    return Requirement(text, priority, criteria, list(map(str, listed(fields.get("files")))))


def _criterion(given: Any, source: str) -> Criterion:
    if isinstance(given, str) and (marked := re.fullmatch(r"(python|run): *`?(.+?)`?", given.strip())):
        given = {marked[1]: marked[2]}
    match given:
        case str():
            return Criterion(given)
        case {"python": str(code)}:
            return Criterion(f"This Python code runs without an error: {code.strip()}", ["python", "-c", code])
        case {"run": str() | list() as command} if command:
            arguments = shlex.split(command) if isinstance(command, str) else list(map(str, command))
            return Criterion(f"This command succeeds: {shlex.join(arguments)}", arguments)
    raise UsageError(f"{source}: the criterion {given!r} must be a quoted sentence, `python: CODE` or `run: COMMAND`.")
