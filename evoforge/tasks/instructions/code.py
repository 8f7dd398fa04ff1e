"""What can be told about the code in an answer by parsing it."""

from __future__ import annotations

import ast
import re
import textwrap
from dataclasses import dataclass

from markdown_it import MarkdownIt

from evoforge.tasks.files import parse_python

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_NOT_CODE = re.compile(r"//.*|#.*|/\*[\s\S]*?\*/|\"(?:\\.|[^\"\\\n])*\"|'(?:\\.|[^'\\\n])*'|`[^`]*`")
_OTHER_FUNCTION = re.compile(
    r"\b(?:function\*?|func|fn|fun)\s+(?:\([^()]*\)\s*)?(\w+)[^\n(]{0,80}\("
    r"|\b(\w+)\s*=\s*(?:async\s*)?(?:function\b|(?:\([^()]*\)[^=\n]{0,80}|\w+\s*)=>)"
    r"|\b(?!(?:if|for|while|switch|catch)\b)(\w+)\s*\([^()]*\)[\w\s:,<>\[\]]{0,80}\{"
)
_OTHER_GUARD = re.compile(r"\bcatch\b|\bassert\b|\bif\b[^\n]*\s*(?:return|throw|raise|panic)\b")
_PYTHON = ("python", "python3", "py")


@dataclass(frozen=True)
class Code:
    """An answer's code. Python is parsed. Other languages are matched by pattern, without comments and strings.

    Attributes:
        prose: The answer's words outside its code, and the code's comments.
    """

    trees: list[ast.Module]
    others: list[str]
    prose: str

    @classmethod
    def of(cls, answer: str) -> Code:
        tokens = MarkdownIt().disable("inline").parse(answer)
        blocks = [(token.info.strip().lower(), token.content) for token in tokens if token.type == "fence"]
        prose = [token.content for token in tokens if token.type == "inline"]
        trees, others = [], []
        for language, source in blocks or [("", answer)]:
            tree = parse_python(textwrap.dedent(source)) if language in ("", *_PYTHON) else None
            if tree is None and not blocks:
                tree = _python_amid_prose(source)
            elif not blocks:
                prose = []
            if tree is not None:
                trees.append(tree)
            elif language not in _PYTHON and (blocks or re.search(r"[{};]\s*$", source, re.MULTILINE)):
                others.append(_NOT_CODE.sub("", source))
            prose += re.findall(r"(?:#|//) (.*)", source)
        return cls(trees, others, " ".join(prose))

    @property
    def exists(self) -> bool:
        return bool(self.others or any(tree.body for tree in self.trees))

    @property
    def functions(self) -> set[str]:
        found = {node.name for node in self._nodes if isinstance(node, _FUNCTIONS)}
        return found | {"".join(names) for source in self.others for names in _OTHER_FUNCTION.findall(source)}

    @property
    def is_async(self) -> bool:
        return any(isinstance(node, ast.AsyncFunctionDef | ast.Await) for node in self._nodes) or any(
            re.search(r"\b(?:async|await)\s+[\w(]", source) for source in self.others
        )

    @property
    def has_guard(self) -> bool:
        """Whether some case is set apart: by a caught error, an assertion, or a test that leaves early."""

        def guards(node: ast.AST) -> bool:
            if isinstance(node, ast.If):
                return any(isinstance(step, ast.Return | ast.Raise | ast.Continue) for step in node.body)
            return isinstance(node, ast.ExceptHandler | ast.Assert | ast.IfExp)

        bodies = [node for node in self._nodes if isinstance(node, _FUNCTIONS) and not node.name.startswith("test")]
        inside = (node for body in bodies or self.trees for node in ast.walk(body))
        return any(map(guards, inside)) or any(map(_OTHER_GUARD.search, self.others))

    @property
    def _nodes(self) -> list[ast.AST]:
        return [node for tree in self.trees for node in ast.walk(tree)]


def _python_amid_prose(text: str) -> ast.Module | None:
    """The definitions in an answer that has no fence."""
    found = re.findall(r"^(?:async def|def|class) .*(?:\n(?:[ \t)].*)?$)*", text, re.MULTILINE)
    return parse_python("\n".join(found)) if found else None
