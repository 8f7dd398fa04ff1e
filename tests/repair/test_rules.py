import ast
import asyncio

import pytest

from evoforge.errors import UsageError
from evoforge.tasks.repair.fixes import fixes, triage
from evoforge.tasks.repair.goal import Problem
from evoforge.tasks.repair.project import is_frozen
from evoforge.tasks.repair.requirement import read_requirements
from evoforge.tasks.repair.upkeep import Upkeep


@pytest.mark.parametrize(
    ("error", "source", "kind", "fixed"),
    [
        ("NameError: name 'os' is not defined", "import re\n\nos.sep", "mechanical", "import re\nimport os\n\nos.sep"),
        ("NameError: name 'Path' is not defined", "Path()", "mechanical", "from pathlib import Path\n\n\nPath()"),
        ("NameError: name 'tax' is not defined", "tax()", "mechanical", "from shop.rates import tax\n\n\ntax()"),
        (
            "ImportError: cannot import name 'Mapping' from 'collections'",
            "from collections import Mapping",
            "mechanical",
            "from collections.abc import Mapping",
        ),
        ("SyntaxError: expected ':'", "if x  # why", "mechanical", "if x:  # why"),
        ("SyntaxError: Missing parentheses in call to 'print'.", "print 'a'", "mechanical", "print('a')"),
        ("NameError: name 'totl' is not defined", "total = 1\ntotl + 1", "heuristic", "total = 1\ntotal + 1"),
        ("IndexError: out", "while i <= len(a):\n  a[i]", "heuristic", "while i < len(a):\n  a[i]"),
        ("ZeroDivisionError: division by zero", "1 / n", "model", None),
    ],
)
def test_triage_and_the_first_fix(error, source, kind, fixed):
    problem = Problem("", "", ["a.py"], [("a.py", source.count("\n") + 1)], error=error)
    texts = {"a.py": source, "src/shop/rates.py": "def tax():\n    return 1\n"}
    assert triage(problem, texts) == kind
    assert fixed is None or fixes(kind, problem, texts)[0].text == fixed


BLOCK = "    rows = [line.strip() for line in text.split(',')]\n    rows = sorted(rows)\n    return rows[0], rows[-1]\n"
BRANCHES = "def f(x):\n" + "".join(f"    if x == {i}:\n        return {i}\n" for i in range(12))


@pytest.mark.parametrize(
    ("kind", "flawed", "count", "sound"),
    [
        ("hints", "def f(self, a: Any, *b): pass", 2, "def f(self, a: int, *b: str) -> None: pass"),
        (
            "errors",
            "try:\n    f = open(p)\nexcept Exception:\n    pass",
            2,
            "try:\n    with open(p) as f: pass\nexcept OSError:\n    pass",
        ),
        ("duplication", f"def f(text):\n{BLOCK}def g(text):\n{BLOCK}", 1, f"def f(text):\n{BLOCK}g = f"),
        ("complexity", BRANCHES, 3, "def f(x):\n    return x if x in range(12) else None"),
    ],
)
def test_each_kind_of_upkeep_has_a_measure(kind, flawed, count, sound):
    assert [Upkeep(kind, "a.py", ast.parse(text)).count for text in (flawed, sound)] == [count, 0]


def test_a_measure_cannot_be_improved_by_deleting_or_changing_behaviour():
    goal = Upkeep("hints", "a.py", ast.parse("def f(x):\n    return x"))
    assert goal.objection({"a.py": "from a import T\ndef f(x: T) -> T:\n    return x"}) == ""
    assert asyncio.run(goal.measure({"a.py": "def f(x: Any) -> int:\n    return x"}, {}, None)).gain == 1
    assert "removes the function f" in goal.objection({"a.py": "f = lambda x: x"})
    assert "more than type hints" in goal.objection({"a.py": "def f(x: int) -> int:\n    return -x"})


def test_what_is_frozen():
    frozen = "tests/util.py a/test_a.py a_test.go a.spec.ts ATest.java a/conftest.py setup.cfg jest.config.js .ci/a.sh"
    assert all(map(is_frozen, frozen.split()))
    assert not any(map(is_frozen, ["latest.py", "contest/a.py", "src/config.py", "testament.py", "a/inspect.py"]))


def test_a_requirement_in_markdown(tmp_path):
    path = tmp_path / "wanted.md"
    path.write_text("# Add mean\r\n\r\n**Priority:** High\r\n\r\n- [ ] It has a docstring\r\n- run: `make check`\r\n")
    [found] = read_requirements(path)
    assert (found.text, found.priority) == ("Add mean", "high")
    assert [list(criterion.command) for criterion in found.criteria] == [[], ["make", "check"]]
    with pytest.raises(UsageError, match="must be one of critical"):
        read_requirements({"requirement": "Go", "criteria": ["Gone"], "priority": "soon"})
