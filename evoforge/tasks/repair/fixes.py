"""Fixes for Python that need no model. A mechanical one follows from the error, and a heuristic one is a guess."""

from __future__ import annotations

import ast
import builtins
import difflib
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib import import_module

from evoforge.tasks.files import parse_python
from evoforge.tasks.repair.goal import Problem
from evoforge.tasks.repair.suspects import definitions

_LIBRARY = ("collections", "typing", "pathlib", "dataclasses", "functools", "itertools", "datetime", "decimal", "enum")
_UNKNOWN = re.compile(r"(?:name|attribute|keyword argument|KeyError:) '(\w+)'")
_OFF_BY_ONE = (
    (r"(len\([^()]*\)) *\+ *1\b", r"\1"),
    (r"\[(len\([^()]*\))\]", r"[\1 - 1]"),
    (r"<= *(len\()", r"< \1"),
    (r"(range\((?:[^()]*, *)?len\([^()]*\))\)", r"\1 - 1)"),
)
_NEARBY = 8  # lines above the failing one, in which its loop may begin


@dataclass(frozen=True)
class Fix:
    """A file's new text, and the diagnosis behind it."""

    diagnosis: str
    file: str
    text: str


@dataclass(frozen=True)
class _Site:
    """The line that raised the error."""

    error: str
    file: str
    index: int
    texts: Mapping[str, str]

    @property
    def lines(self) -> list[str]:
        return self.texts[self.file].split("\n")

    def rewriting(self, pattern: str, replacement: str, diagnosis: str, index: int | None = None) -> Iterator[Fix]:
        lines, index = self.lines, self.index if index is None else index
        lines[index], count = re.subn(pattern, replacement, lines[index])
        if count:
            yield Fix(f"{self.file}:{index + 1} {diagnosis}", self.file, "\n".join(lines))


def fixes(kind: str, problem: Problem, texts: Mapping[str, str]) -> list[Fix]:
    """The `mechanical` or `heuristic` fixes to try for the problem, likeliest first."""
    file, line = problem.places[-1] if problem.places and problem.error else ("", 0)
    if not file.endswith(".py") or file not in texts or not 0 < line <= texts[file].count("\n") + 1:
        return []
    return [fix for rule in _RULES[kind] for fix in rule(_Site(problem.error, file, line - 1, texts))]


def triage(problem: Problem, texts: Mapping[str, str]) -> str:
    """`mechanical` or `heuristic` if there is such a fix to try, and otherwise `model`."""
    return next((kind for kind in _RULES if fixes(kind, problem, texts)), "model")


def _missing_import(site: _Site) -> Iterator[Fix]:
    found, tree = re.match(r"NameError: name '(\w+)'", site.error), parse_python(site.texts[site.file])
    if not found or tree is None:
        return
    name = found[1]
    homes = [
        file.removeprefix("src/").removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        for file, text in site.texts.items()
        if file != site.file and re.search(rf"^(?:(?:async def|def|class) {name}\b|{name} *=)", text, re.MULTILINE)
    ]
    modules = map(import_module, _LIBRARY)
    homes += [module.__name__ for module in modules if name in getattr(module, "__all__", dir(module))][:1]
    statements = [f"import {name}"] * (name in sys.stdlib_module_names and f"{name}." in site.lines[site.index])
    lines, place = site.lines, _import_place(tree, site.lines)
    before = [""] * (place > 0 and lines[place - 1].rstrip().endswith(('"', "'")))
    after = [""] * (2 if lines[place : place + 1] != [""] else 0)
    for statement in [*statements, *(f"from {home} import {name}" for home in homes)]:
        text = "\n".join([*lines[:place], *before, statement, *after, *lines[place:]])
        yield Fix(f"{site.file} uses {name} and lacks `{statement}`.", site.file, text)


def _import_place(tree: ast.Module, lines: list[str]) -> int:
    """After the docstring and the leading imports, or else after the leading comments."""
    place = next((i for i, line in enumerate(lines) if not line.startswith("#")), 0)
    for number, node in enumerate(tree.body):
        if not (isinstance(node, ast.Import | ast.ImportFrom) or (number == 0 and ast.get_docstring(tree))):
            break
        place = node.end_lineno or place
    return place


def _moved_class(site: _Site) -> Iterator[Fix]:
    found = _UNKNOWN.search(site.error)
    if found and "'collections'" in site.error and found[1] in import_module("collections.abc").__all__:
        pattern = rf"\bcollections(?=\.{found[1]}\b| import )"
        yield from site.rewriting(pattern, "collections.abc", f"looks for {found[1]} outside collections.abc.")


def _syntax(site: _Site) -> Iterator[Fix]:
    if site.error == "SyntaxError: expected ':'":
        yield from site.rewriting(r"^(.*?\S)(\s+#[^'\"]*|\s*)$", r"\1:\2", "lacks its colon.")
    if "Missing parentheses in call to 'print'" in site.error:
        yield from site.rewriting(r"\bprint +(.*\S)", r"print(\1)", "has a print statement of Python 2.")


def _misspelling(site: _Site) -> Iterator[Fix]:
    if not (found := _UNKNOWN.search(site.error)):
        return
    wrong, known = found[1], {*dir(builtins), *re.findall(r"[^\W\d]\w*", site.texts[site.file])}
    known.update(name for text in site.texts.values() for name in definitions(text))
    if owner := re.search(r"'(str|list|dict|set|tuple|bytes|int|float)' object has no", site.error):
        known = set(dir(getattr(builtins, owner[1])))
    elif (module := re.search(r"module '(\w+)' has no", site.error)) and module[1] in sys.stdlib_module_names:
        known = set(dir(sys.modules.get(module[1])))
    for right in difflib.get_close_matches(wrong, sorted(known - {wrong}), n=3, cutoff=0.75):
        yield from site.rewriting(rf"\b{wrong}\b", right, f"has {wrong}, which looks like a misspelling of {right}.")


def _off_by_one(site: _Site) -> Iterator[Fix]:
    if site.error.startswith("IndexError"):
        for index in range(site.index, max(-1, site.index - _NEARBY), -1):
            for pattern, replacement in _OFF_BY_ONE:
                yield from site.rewriting(pattern, replacement, "seems to go one past the end.", index)


_RULES = {"mechanical": (_missing_import, _moved_class, _syntax), "heuristic": (_misspelling, _off_by_one)}
