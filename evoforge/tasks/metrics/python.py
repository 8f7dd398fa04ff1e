"""The python metric: run the answer against the example's tests, in the sandbox."""

from __future__ import annotations

import ast
import json
import re
import secrets
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evoforge.data import Example, as_text
from evoforge.errors import CallFailed, UsageError
from evoforge.tasks.files import parse_python
from evoforge.tasks.metrics.parsing import quoted
from evoforge.tasks.metrics.protocol import Grade, Metric
from evoforge.tasks.metrics.text import require_expected
from evoforge.tasks.sandbox import Sandbox

_BLOCK = re.compile(r"^[ \t]*```[ \t]*(\w*)[^\n`]*\n(.*?)(?:^[ \t]*```|\Z)", re.DOTALL | re.MULTILINE)
_RUNNER = Path(__file__).with_name("python_runner.py")
_FEEDBACK = 1500  # characters, from the end of the output


def python_code(reply: str) -> str | None:
    """The reply's fenced Python: the last block that defines something, or else the last. None if it has none."""
    blocks = [code for tag, code in _BLOCK.findall(reply) if tag.lower() in ("", "py", "python", "python3")]
    defining = [code for code in blocks if re.search(r"^(async def|def|class) ", code, re.MULTILINE)]
    return str((defining or blocks)[-1]) if blocks else None


class PythonTests(Metric):
    """1 if every test passes. The expected value is the tests, which see the answer's names and `solution.py`."""

    name = "python"

    def __init__(self, sandbox: Sandbox | None = None) -> None:
        self._sandbox = sandbox or Sandbox()
        self._sandbox.check()

    def check(self, example: Example) -> None:
        self._tests(example)

    def model_answer(self, example: Example) -> str | None:
        return None

    async def grade(self, output: str, example: Example) -> Grade:
        tests, uses_pytest = self._tests(example)
        code, token = python_code(output), secrets.token_hex(8)
        if example.workspace is None:
            code = code or output
        elif (example.workspace / "solution.py").exists():
            code = None
        job = json.dumps({"code": code, "tests": tests, "pytest": uses_pytest, "token": token})
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            command = ["python", "-I", "-u", "-c", _RUNNER.read_text(encoding="utf-8")]
            finished = await self._sandbox.run(command, example.workspace or scratch, stdin=job)
        # The exit status proves nothing, since the answer can exit before any test has run.
        if f"{token} passed" in finished.output:
            return Grade(1.0, "Every test passed.")
        _, started, said = finished.output.partition(f"{token} started\n")
        if not started and uses_pytest and "pytest" in finished.output:
            raise UsageError(f"These tests need pytest. Install it for {self._sandbox.interpreter}.")
        if not started:
            raise CallFailed(f"Python did not start in the sandbox: {finished.output[-300:]}")
        if finished.timed_out:
            return Grade(0.0, f"The code did not finish within {self._sandbox.seconds:g} s.", "timeout")
        errors = re.findall(r"\b\w+Error\b", said)
        return Grade(0.0, said[-_FEEDBACK:].strip() or "It exited before the tests ended.", ["failed", *errors][-1])

    def describe(self) -> dict[str, Any]:
        return {"name": self.name, "seconds": self._sandbox.seconds}

    def _tests(self, example: Example) -> tuple[str, bool]:
        """The tests' source, and whether it is for pytest rather than a script of assertions."""
        require_expected(self, example)
        given = example.expected
        tests = "\n".join(map(as_text, given)) if isinstance(given, list) else as_text(given)
        if isinstance(example.row, Mapping) and example.row.get("entry_point") and "def check(" in tests:
            tests += f"\ncheck({example.row['entry_point']})"  # HumanEval
        body = tree.body if (tree := parse_python(tests)) else []
        defined = [node for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
        uses_pytest = any(node.name.lower().startswith("test") for node in defined)
        run = (inner for node in body if node not in defined for inner in ast.walk(node))
        if not uses_pytest and not any(isinstance(node, ast.Assert | ast.Call) for node in run):
            raise UsageError(
                f"The python metric needs tests as each expected answer, and {quoted(tests, 60)} tests nothing. "
                "Give assert statements, or pytest functions."
            )
        return tests, uses_pytest
