"""The tool_call, python and judge metrics."""

import asyncio
import json

import pytest

from evoforge.data import Example
from evoforge.errors import CallFailed, UsageError
from evoforge.journal import Journal, parse_events
from evoforge.models import Budget, Gateway, Limits, ModelSettings
from evoforge.tasks.metrics import Judge, make_metric
from evoforge.tasks.sandbox import Sandbox


def call(name="f", **arguments):
    return {"name": name, "arguments": arguments}


def grade(metric, output, expected, row=None):
    return asyncio.run(metric.grade(output, Example("id", {"input": "Do it."}, expected, row=row)))


@pytest.mark.parametrize(
    ("made", "expected", "score", "cause"),
    [
        ([call(a=1, b="X y")], call(b="x  Y", a=1.0), 1, ""),
        ([call(a=1, b=3)], call(a=1, b=2), 0.75, "wrong f.b"),
        ([call(a=1)], call(a=1, b=2), 0.75, "missing f.b"),
        ([call(a=1, b=2)], call(a=1), 0.75, "extra f.b"),
        ([call(a=1, b=None)], call(a=1), 1, ""),
        ([call(a=True)], call(a=1), 0.5, "wrong f.a"),
        ([call("g", a=1)], call(a=1), 0, "f taken for g"),
        ([], call(), 0, "no call to f"),
        ([call(), call()], call(), 0.5, "needless call to f"),
        ([call(a=2), call(a=1)], [call(a=1), call(a=2)], 1, ""),
        ([], [], 1, ""),
        ([call()], "[]", 0, "needless call to f"),
        ([call(a=9)], "f", 1, ""),
        ([call(a=1)], json.dumps([{"type": "function", "function": {"name": "f", "arguments": '{"a": 1}'}}]), 1, ""),
        ([call(a="NYC")], [{"f": {"a": ["New York", "NYC"], "b": ["", True]}}], 1, ""),
        ([call(a="NYC", b=False)], [{"f": {"a": ["NYC"], "b": ["", True]}}], 0.75, "wrong f.b"),
        ([call(a={"x": 2}, b=[1, 2])], [{"f": {"a": [{"x": [1, 2], "y": ["", 0]}], "b": [[1, 2]]}}], 1, ""),
        ([call(a=1)], call(a=[1, 2]), 0.5, "wrong f.a"),
    ],
)
def test_tool_call(made, expected, score, cause):
    graded = grade(make_metric("tool_call"), json.dumps(made), expected)
    assert (graded.score, graded.cause) == (score, cause)


@pytest.mark.parametrize("expected", ["call the weather tool", {"city": "Oslo"}, {"name": "f", "city": "Oslo"}, 3])
def test_an_expected_value_that_is_no_call_is_refused(expected):
    with pytest.raises(UsageError, match="cannot read the expected answer"):
        grade(make_metric("tool_call"), "[]", expected)


DOUBLE = "def double(x):\n    return 2 * x\n"
PYTEST = "import pytest\n@pytest.mark.parametrize('x', [0, 2])\ndef test_it(x):\n    assert double(x) == x + x"


@pytest.mark.parametrize(
    ("output", "tests", "score", "said"),
    [
        (f"Here:\n```python\n{DOUBLE}```\nUse it:\n```python\nprint(double(1))\n```", "assert double(2) == 4", 1, ""),
        (DOUBLE + "if __name__ == '__main__':\n    input()", ["assert double(2) == 4", "assert double(0) == 0"], 1, ""),
        (DOUBLE, "assert double(2) == 5", 0, "assert double(2) == 5"),
        (DOUBLE, PYTEST, 1, ""),
        (DOUBLE.replace("2", "3"), PYTEST, 0, "assert 6 =="),
        (DOUBLE, "def check(candidate):\n    assert candidate(1) == 3", 0, "candidate(1)"),
        ("import os\nos._exit(0)", "assert False", 0, "exited"),
        ("import pytest\npytest.skip(allow_module_level=True)", PYTEST, 0, "skipped"),
        ("import pytest\ndef double(x): pytest.skip()", PYTEST, 0, "skipped"),
        ("I cannot.", "assert True", 0, "SyntaxError"),
    ],
)
@pytest.mark.sandbox
def test_python(output, tests, score, said):
    graded = grade(make_metric("python"), output, tests, {"entry_point": "double"})
    assert graded.score == score and said in graded.feedback


@pytest.mark.sandbox
def test_python_stops_an_endless_answer_and_refuses_tests_that_test_nothing():
    metric = make_metric("python", sandbox=Sandbox(seconds=2))
    assert grade(metric, "while True: pass", "assert True").cause == "timeout"
    for tests in ("42", "def check(f):\n    assert f(1)", "not python"):
        with pytest.raises(UsageError, match="tests nothing"):
            grade(metric, DOUBLE, tests)


@pytest.mark.sandbox
def test_python_tests_what_an_agent_wrote(bench):
    rows = [{"input": "Write double.", "expected": "assert double(2) == 4"}]
    written = ("write", {"path": "solution.py", "content": DOUBLE})
    assert bench("files", written, "It is done.", rows=rows, metric="python").run().score == 1
    assert bench("files", "It is done.", rows=rows, metric="python").run().score == 0


def judge(*replies, **settings):
    replies, journal = iter(replies), Journal()
    gateway = Gateway(ModelSettings(reflect=[lambda messages: next(replies)]), Budget(Limits(), journal))
    return Judge(gateway, **settings), journal


@pytest.mark.parametrize(("threshold", "score"), [(None, 0.7), (0.7, 1), (0.8, 0)])
def test_the_judge_scores_by_its_criteria(threshold, score):
    metric, _ = judge(
        '{"reason": "Cryptic names.", "marks": [10, 2, 8, 8]}', criteria="code_quality", threshold=threshold
    )
    graded = grade(metric, "x=1", None)
    assert graded.score == score and "Cryptic names" in graded.feedback and "Clarity" in graded.feedback


@pytest.mark.parametrize(
    "reply", ["Great!", '{"marks": [11]}', '{"marks": [5, 5]}', '{"marks": [true]}', '{"marks": [NaN]}']
)
def test_an_unreadable_judgement_is_asked_for_again_and_then_an_error(reply):
    assert grade(judge(reply, '{"marks": [5]}')[0], "x", "y").score == 0.5
    metric, journal = judge(reply, reply)
    with pytest.raises(CallFailed, match="no readable marks"):
        grade(metric, "x", "y")
    assert [event["purpose"] for event in parse_events(journal.lines, "call")] == ["judge"] * 2


def test_the_judge_is_not_the_agents_own_cost(bench):
    agent = bench("counter", "5", '{"marks": [10]}', metric="judge")
    rollout = agent.run()
    assert (rollout.score, rollout.usage.usd) == (1, 0.5)
    assert [event["purpose"] for event in parse_events(agent.journal.lines, "call")] == ["task", "judge"]
