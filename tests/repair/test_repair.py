"""Real git repositories and real pytest runs in the sandbox, with a scripted model."""

import json
import os
import re
from pathlib import Path

import pytest
from openai_server import OpenAIServer

from evoforge.api.repair import repair
from evoforge.cli.main import main
from evoforge.review import Reviews
from evoforge.tasks.repair.suite import TestResult

pytestmark = pytest.mark.sandbox

CALC = "def add(a, b):\n    return a - b\n\n\ndef double(x):\n    return 2 * x\n\n\ndef negate(x):\n    return -x\n"
TESTS = (
    "from calc import *\n"
    "def test_add(): assert add(2, 3) == 5\n"
    "def test_double(): assert double(21) == 42\n"
    "def test_negate(): assert negate(77) == -77\n"
)
FILES = {"calc.py": CALC, "tests/test_calc.py": TESTS}
BREAK = {"test_double": ("    return 2 * x", "    return x"), "test_negate": ("    return -x", "    return x")}
QUICK = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


def patch(old, new, file="calc.py"):
    return f"Edit: {file}\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n"


FIX = patch("    return a - b", "    return a + b")


class Script:
    """Gives its replies in turn, and then repeats the last."""

    def __init__(self, *replies):
        self.replies, self.prompts = replies, []

    def __call__(self, prompt: str):
        self.prompts.append(prompt)
        return self.replies[min(len(self.prompts), len(self.replies)) - 1]


def run(model=None, **options):
    defaults = {"baseline_runs": 1, "env": QUICK, "verbose": False, "budget": {"iterations": 8}}
    return repair(".", models={"reflect": [model] if model else []}, **defaults | options)


def test_the_smallest_fix_is_accepted_and_only_approval_writes_it(project, capsys):
    git = project({"src/calc.py": CALC.replace("\n", "\r\n"), "tests/test_calc.py": TESTS, "notes.txt": "committed"})
    Path("notes.txt").write_text("staged")
    git("add", "notes.txt")
    Path("notes.txt").write_text("unstaged")
    status = git("status", "--porcelain", "--branch")
    long = patch("    return a - b", "    total = a + b\n    return total", "src/calc.py")
    script = Script(long, "It subtracts.\n" + FIX.replace("calc.py", "src/calc.py"))
    with OpenAIServer(lambda body: script(body["messages"][0]["content"])) as server:
        models = ["models.reflect=[openai/big]", f"models.api_base={server.url}", "models.price=0"]
        assert main(["repair", ".", *models, "branch=true", "env.PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["verdict"] == "accepted" and len(script.prompts) == 3
    assert [(each["lines"], each["score"]) for each in found["patches"]] == [(1, 0.99), (2, 0.98)]
    assert "add(2, 3) == 5" in script.prompts[0] and not re.search("== (42|-77)", "".join(script.prompts))
    assert (git("status", "--porcelain", "--branch"), git("show", ":notes.txt")) == (status, "staged")
    assert git("diff", "--numstat", "HEAD", found["branch"]) == "1\t1\tsrc/calc.py\n"
    Reviews().approve(found["review"]["id"])
    assert Path("src/calc.py").read_bytes() == CALC.replace("a - b", "a + b").replace("\n", "\r\n").encode()


def test_breaking_only_a_withheld_test_is_overfitting_and_is_remembered(project):
    project(FILES)
    [dry] = run(pytest.fail, dry_run=True)
    assert dry.verdict is None and not Path(".evoforge").exists()
    assert [(p["cause"], p["triage"]) for p in dry.details["problems"]] == [("wrong result from add", "model")]
    [withheld] = dry.details["baseline"]["withheld"]
    overfit = FIX + patch(*BREAK[withheld.rpartition(":")[2]])
    [first] = run(Script(overfit))
    assert (first.verdict, first.review.state) == ("rejected_overfitting", "rejected")
    assert first.details["withheld_broken"] == [withheld]
    script = Script(overfit, FIX)
    [second] = run(script, review={"auto_approve": 0})
    assert second.details["refused"] == {"this patch failed in an earlier run": 1}
    assert "+    return x" in script.prompts[0] and withheld not in "".join(script.prompts)
    assert second.verdict == "accepted" and "earlier run has used its test set" in second.notes[0]


def test_a_regression_is_rejected_even_if_more_is_fixed(project):
    project(FILES | {"tests/test_more.py": "from calc import add\ndef test_more(): assert add(1, 1) == 2\n"})
    [outcome] = run(Script(FIX + patch(*BREAK["test_double"])), withhold=0)
    assert [len(problem["tests"]) for problem in outcome.details["problems"]] == [2]
    assert (outcome.verdict, outcome.review.state) == ("rejected_regression", "rejected")


def test_patches_that_cheat_or_stray_are_refused(project, tmp_path):
    outside = tmp_path / "outside.py"
    outside.write_text("x = 1\n")
    os.symlink(outside, "link.py")
    os.symlink(tmp_path, "door")
    os.symlink("tests/test_calc.py", "alias.py")
    git = project(FILES | {"other.py": "x = 1\n", "pyproject.toml": ""})
    refusals = {
        "tests/test_calc.py": "is frozen",
        "conftest.py": "is frozen",
        "pyproject.toml": "is frozen",
        "../outside.py": "is not a plain path",
        "tests/../calc.py": "is not a plain path",
        str(outside): "is not a plain path",
        "link.py": "is a link",
        "alias.py": "is a link",
        "door/outside.py": "is a link",
        "other.py": "is not one of the allowed files",
    }
    replies = [FIX + patch("", "x = 2", path) for path in refusals] + [
        FIX + patch("", "\n".join(f"x{i} = 0" for i in range(60))),
        patch("    return a - b", "    import pytest; pytest.skip()"),
        patch("    return a - b", "    return a +"),
        FIX + patch("", "open('tests/test_calc.py', 'a').write('#')"),
    ]
    allow = ["calc.py", "tests", "conftest.py", "*.toml", "link.py", "alias.py", "door"]
    [outcome] = run(Script(*replies), allow=allow, budget={"iterations": len(replies)})
    expected = [f"{path} {why}" for path, why in refusals.items()]
    expected += ["it changes 61 lines", "calc.py would meddle", "calc.py is no longer valid"]
    assert [got[: len(want)] for got, want in zip(outcome.details["refused"], expected, strict=True)] == expected
    assert (outcome.verdict, outcome.review) == ("rejected_no_fix", None)
    assert outcome.details["patches"][0]["score"] < 0
    assert outside.read_text() == "x = 1\n" and git("status", "--porcelain") == ""


def test_rules_mend_an_import_error_and_what_it_hid_without_a_model(project):
    source = "def root(x)\n    return math.sqrt(Decimal(x))\n\ndef shout(text):\n    return text.uper()\n"
    tests = "from lib import *\ndef test_root(): assert root(4) == 2\ndef test_shout(): assert shout('a') == 'A'\n"
    project({"lib.py": source, "test_lib.py": tests})
    [outcome] = run()
    assert {each.operator for each in outcome.run.lineage()} == {"seed", "mechanical", "heuristic"}
    assert all(found in outcome.report for found in ("its colon", "import math", "import Decimal", "of upper"))
    assert outcome.verdict == "untested"
    Reviews().approve(outcome.review.id)
    assert run()[0].verdict == "skipped_all_clean"


def test_a_filter_chooses_the_failures_to_fix(project):
    project(FILES | {"calc.py": CALC.replace("-x", "x")})
    [outcome] = run(tests="tests/test_calc.py::test_neg*")
    assert outcome.verdict == "skipped_no_llm"
    assert [problem["tests"] for problem in outcome.details["problems"]] == [["tests.test_calc::test_negate"]]


@pytest.mark.parametrize(("failing_run", "verdict"), [(2, "accepted"), (5, "inconclusive")])
def test_a_python_suite_with_a_flaky_test(project, failing_run, verdict):
    """It flakes in one of the three baseline runs, or only in the winner's second run."""
    project(FILES)
    runs = []

    def suite(folder, run):
        runs.append(run(["python", "-c", "from calc import add; assert add(2, 3) == 5"]))
        yield TestResult("add", "failed" if runs[-1].code else "passed", runs[-1].output)
        yield TestResult("clock", "failed" if len(runs) == failing_run else "passed")
        yield TestResult("steady", "passed")

    [outcome] = run(Script(FIX), suite=suite, baseline_runs=3, review={"auto_approve": 0.5})
    assert (outcome.verdict, outcome.details["baseline"]["flaky"]) == (verdict, ["clock"] * (failing_run == 2))
    assert ("a + b" in Path("calc.py").read_text()) == (verdict == "accepted")


def test_the_file_of_a_suite_is_frozen(project):
    checks = (
        "from evoforge.tasks.repair.suite import TestResult\n"
        "def suite(folder, run): return [TestResult('add', 'failed', 'add is wrong')]\n"
    )
    project({"calc.py": CALC, "checks.py": checks})
    [outcome] = run(suite="checks.py:suite", dry_run=True)
    assert outcome.details["problems"][0]["files"] == ["calc.py"]


def test_any_command_that_writes_junit_xml(project, capsys):
    check = """[ "$(sh greet.sh)" = hello ] || fault='<failure message="greet.sh is wrong"/>'
echo "<testsuite><testcase name='greets'>$fault</testcase><testcase name='other'/></testsuite>" > out.xml"""
    project({"greet.sh": "echo bye\n", "check.sh": check})
    script = Script(patch("", "true", "check.sh"), "greet.sh\n```\n" + patch("echo bye", "echo hello")[14:] + "```")
    [outcome] = run(script, command="sh check.sh", junit="*.xml")
    assert outcome.verdict == "accepted" and "check.sh is frozen" in outcome.report
    for command in ("[no-such-program,--out={junit}]", "no-such-program --out={junit} 'a b'"):
        assert main(["repair", ".", f"command={command}"]) == 1
        assert re.search("(?s)gave no results.*no-such-program", capsys.readouterr().err)


def test_goals_are_worked_through_within_the_budget_each_on_a_branch(project):
    files = {name: f"def {name[0]}(x):\n    return x\n" for name in ("a.py", "b.py", "c.py")}
    git = project(files)
    Path("b.py").write_text(files["b.py"] + "# not committed\n")

    def hint(prompt: str):
        name = re.search(r"hints in (\w)", prompt)[1]
        return f"```python\ndef {name}(x: int) -> int:\n    return x\n```"

    def suite(folder, run):
        return [TestResult("imports", "failed" if run(["python", "-c", "import a, b, c"]).code else "passed")]

    first, second = run(hint, suite=suite, goals="all", branch=True, candidates=1, budget={"iterations": 2})
    assert "missing type hints: 2 to 0" in first.report and first.verdict == second.verdict == "accepted"
    assert git("show", f"{first.branch}:a.py") == "def a(x: int) -> int:\n    return x\n"
    assert second.branch is None and "b.py has uncommitted changes" in second.notes[0]
    assert "left for another time: 1" in second.notes[1]
    assert "+def b(x: int)" in Reviews().diff(second.review.id) and "-# not" not in Reviews().diff(second.review.id)
    [third] = run(hint, suite=suite, goals="hints")
    assert third.review.title == "Add type hints in c.py"


def test_requirements_are_met_by_priority(project):
    project(FILES | {"calc.py": CALC.replace("a - b", "a + b")})
    Path("wanted.yaml").write_text(
        "- {requirement: Document double, priority: low, criteria: [double has a docstring]}\n"
        "- requirement: Add triple\n  priority: High\n  files: [extra.py]\n"
        "  criteria:\n    - python: from extra import triple; assert triple(2) == 6\n"
    )

    def model(prompt: str):
        if "Mark the `output`" in prompt:
            return json.dumps({"reason": "", "marks": [10 * ("Twice" in prompt)]})
        if "Add triple" in prompt:
            return patch("", "def triple(x):\n    return 3 * x", "extra.py")
        return patch("def double(x):", 'def double(x):\n    """Twice x."""')

    run_one, judged = run(model, requirement="wanted.yaml", candidates=1)
    assert (run_one.review.title, run_one.verdict, judged.verdict) == ("Add triple", "accepted", "untested")
    Reviews().approve(run_one.review.id)
    assert Path("extra.py").read_text() == "def triple(x):\n    return 3 * x\n"
