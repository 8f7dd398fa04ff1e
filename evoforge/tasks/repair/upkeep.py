"""Goals that `repair` picks for itself when the tests pass: one kind of flaw in one file."""

from __future__ import annotations

import ast
import copy
from collections.abc import Mapping, Sequence

from evoforge.errors import UsageError
from evoforge.models import Gateway
from evoforge.tasks.files import parse_python
from evoforge.tasks.repair import flaws
from evoforge.tasks.repair.bench import Results
from evoforge.tasks.repair.goal import Goal, Problem, Standing

# In order of priority: how the flaws are found, what they are called, and the request.
KINDS = {
    "errors": (flaws.poor_error_handling, "mishandled errors", "Improve the error handling"),
    "duplication": (flaws.duplication, "repeated passages", "Remove duplication"),
    "complexity": (flaws.complexity, "paths over the limit", "Simplify complex functions"),
    "hints": (flaws.missing_hints, "missing type hints", "Add type hints"),
}
_LISTED = 20


class Upkeep(Goal):
    """The gain is the fall in the number of flaws. A new hint of `Any` earns nothing."""

    def __init__(self, kind: str, file: str, tree: ast.Module) -> None:
        self._kind, self._tree, (self._find, self._noun, request) = kind, tree, KINDS[kind]
        self.title, self.files, self.count = f"{request} in {file}", [file], len(list(self._find(tree)))

    async def measure(self, texts: Mapping[str, str], results: Results, gateway: Gateway | None) -> Standing:
        [file] = self.files
        tree = parse_python(texts[file]) or self._tree
        found = sorted(self._find(tree))
        listed = list(dict.fromkeys(found))[:_LISTED]
        detail = "\n".join([f"{self.title}, and keep its behaviour.", *(f"Line {n}: {flaw}." for n, flaw in listed)])
        problem = Problem(f"{len(found)} {self._noun}", detail, [file], [(file, line) for line, _ in listed])
        achieved = f"{self._noun}: {self.count} to {len(found)}"
        dodged = max(0, flaws.empty_hints(tree) - flaws.empty_hints(self._tree)) * (self._kind == "hints")
        return Standing(self.count - len(found) - dodged, achieved, [problem] * bool(found))

    def objection(self, texts: Mapping[str, str]) -> str:
        tree = parse_python(texts[self.files[0]]) or self._tree
        old, new = ({f.name for f in flaws.functions(each) if f.name[0] != "_"} for each in (self._tree, tree))
        if old - new:
            return f"it removes the function {min(old - new)}"
        if self._kind == "hints" and _without_hints(tree) != _without_hints(self._tree):
            return "it changes more than type hints and imports"
        return ""


def upkeep_goals(kinds: Sequence[str], sources: Mapping[str, str]) -> list[Upkeep]:
    """Kind by kind, and within a kind the worst file first. `all` stands for every kind."""
    trees = {file: tree for file, text in sources.items() if file.endswith(".py") and (tree := parse_python(text))}
    goals = []
    for kind in check_kinds(kinds):
        found = [Upkeep(kind, file, tree) for file, tree in trees.items()]
        goals += sorted((goal for goal in found if goal.count), key=lambda goal: -goal.count)
    return goals


def check_kinds(kinds: Sequence[str]) -> Sequence[str]:
    if unknown := [kind for kind in kinds if kind not in (*KINDS, "all")]:
        raise UsageError(f"There is no goal {unknown[0]!r}. Choose from {', '.join(KINDS)}, or goals=all.")
    return list(KINDS) if "all" in kinds else kinds


def _without_hints(tree: ast.Module) -> str:
    class Strip(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST | None:
            if isinstance(node, ast.Import | ast.ImportFrom):
                return None
            if isinstance(node, ast.AnnAssign) and node.value:
                return ast.Assign([node.target], node.value)
            for part in {"annotation", "returns"} & set(node._fields):
                setattr(node, part, None)
            return self.generic_visit(node)

    return ast.dump(Strip().visit(copy.deepcopy(tree)) or tree)
