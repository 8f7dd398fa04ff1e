"""Flaws that can be counted in a Python file. Each finder gives a (line, description) pair for each unit of flaw."""

from __future__ import annotations

import ast
from collections.abc import Iterator

Flaw = tuple[int, str]
Function = ast.FunctionDef | ast.AsyncFunctionDef

_MOST_COMPLEX = 10
_RUN, _LEAST_NODES = 3, 25  # a repeat is this many statements in a row, or a whole block, with this many syntax nodes
_BRANCHES = (ast.If, ast.IfExp, ast.For, ast.AsyncFor, ast.While, ast.ExceptHandler, ast.match_case, ast.comprehension)


def functions(tree: ast.AST) -> list[Function]:
    return [node for node in ast.walk(tree) if isinstance(node, Function)]


def missing_hints(tree: ast.Module) -> Iterator[Flaw]:
    for function in functions(tree):
        for argument in (node for node in ast.walk(function.args) if isinstance(node, ast.arg)):
            if argument.arg not in ("self", "cls") and argument.annotation is None:
                yield function.lineno, f"the parameter {argument.arg} of {function.name} has no type hint"
        if function.returns is None:
            yield function.lineno, f"{function.name} has no return type"


def poor_error_handling(tree: ast.Module) -> Iterator[Flaw]:
    managed = {node.context_expr for node in ast.walk(tree) if isinstance(node, ast.withitem)}
    managed |= {node.value for node in ast.walk(tree) if isinstance(node, ast.Return) and node.value}
    for node in ast.walk(tree):
        if isinstance(node, ast.ExceptHandler):
            broad = node.type is None or _is_broad(node.type)
            used = any(
                isinstance(inner, ast.Raise)
                or (isinstance(inner, ast.Name) and inner.id == node.name)
                or (isinstance(inner, ast.Attribute) and inner.attr == "exception")
                for inner in ast.walk(node)
            )
            if broad and not used:
                yield node.lineno, "this handler hides every error; catch the ones that are expected"
        elif isinstance(node, ast.Call):
            called = ast.unparse(node.func)
            if called.endswith("suppress") and any(map(_is_broad, node.args)):
                yield node.lineno, "this hides every error; suppress the ones that are expected"
            elif called == "open" and node not in managed:
                yield node.lineno, "this file stays open after an error; open it in a `with` statement"


def duplication(tree: ast.Module) -> Iterator[Flaw]:
    first: dict[str, ast.stmt] = {}
    blocks = [getattr(node, part, None) for node in ast.walk(tree) for part in ("body", "orelse")]
    for block in (block for block in blocks if isinstance(block, list)):
        for start in range(max(1, len(block) - _RUN + 1)):
            run = block[start : start + _RUN]
            if sum(1 for statement in run for _ in ast.walk(statement)) >= _LEAST_NODES:
                original = first.setdefault("\n".join(map(ast.dump, run)), run[0])
                if original is not run[0]:
                    yield run[0].lineno, f"these statements repeat those at line {original.lineno}; share one helper"


def complexity(tree: ast.Module) -> Iterator[Flaw]:
    """One unit for each path through a function past the limit (McCabe's measure)."""
    for function in functions(tree):
        paths = 1 + sum(
            len(node.values) - 1 if isinstance(node, ast.BoolOp) else isinstance(node, _BRANCHES)
            for node in ast.walk(function)
        )
        flaw = function.lineno, f"{function.name} has {paths} paths, and should have at most {_MOST_COMPLEX}"
        yield from [flaw] * (paths - _MOST_COMPLEX)


def empty_hints(tree: ast.Module) -> int:
    """How many hints are a bare `Any`."""
    hints = (getattr(node, part, None) for node in ast.walk(tree) for part in ("annotation", "returns"))
    return sum(ast.unparse(hint) in ("Any", "typing.Any") for hint in hints if hint)


def _is_broad(caught: ast.expr) -> bool:
    return any(getattr(node, "id", "") in ("Exception", "BaseException") for node in ast.walk(caught))
