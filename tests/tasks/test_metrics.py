import asyncio
import subprocess
import sys
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evoforge.data import Example, read_examples
from evoforge.errors import CallFailed, UsageError
from evoforge.tasks.metrics import METRICS, Grade, make_metric


def grade(metric, output, expected="x", **options):
    example = Example("id", {"text": "hi"}, expected, row={"text": "hi", "note": "n"})
    return asyncio.run(make_metric(metric, **options).grade(output, example))


@pytest.mark.parametrize(
    ("metric", "output", "expected", "score", "cause"),
    [
        ("exact", ' **"Billing."** \n', "billing", 1, ""),
        ("exact", "four", ["4", "four"], 1, ""),
        ("exact", "can't pay", "\uff43an\u2019t\u00a0pay", 1, ""),
        ("exact", "True", True, 1, ""),
        ("exact", "7", "007", 0, "wrong answer"),
        ("exact", "C", "C#", 0, "c# taken for c"),
        ("exact", "It is billing", "billing", 0, "extra words"),
        ("exact", " ", "billing", 0, "empty reply"),
        ("contains", "It is PARIS.", "Paris", 1, ""),
        ("contains", "首都是北京市", "北京", 1, ""),
        ("contains", "invalid", "valid", 0, "valid missing"),
        ("contains", "1.5 or 15", "5", 0, "5 missing"),
        ("regex", "id AB-12\n", r"[A-Z]+-\d+$", 1, ""),
        ("regex", "ab", "AB", 0, "no match for AB"),
        ("number", "3 boxes cost $1,234.50.", "1234.5", 1, ""),
        ("number", "The answer is 18, from 9 eggs", "9 * 2 = 18\n#### 18", 1, ""),
        ("number", "Answer: 3 + 4 = 7", 7, 1, ""),
        ("number", r"\boxed{\frac{1}{2}}", 0.5, 1, ""),
        ("number", "pages 10-12", 12, 1, ""),
        ("number", "-5", 5, 0, "wrong sign"),
        ("number", "1000000000000001", 10**15, 0, "nearly right"),
        ("number", "5, then 6", 5, 0, "right number, but not last"),
        ("number", "five", 5, 0, "no number"),
        ("f1", "The cat, sat", "cat sat", 1, ""),
        ("f1", "red cat", "red cat sat down", 2 / 3, "missing words"),
        ("json", 'Here:\n```json\n{"b": 2.0, "a": "X"}\n```', '{"a": "x", "b": 2, "c": null}', 1, ""),
        ("json", 'Sure {"a": {"b": true, "c": 2}} ok', {"a": {"b": 1, "c": 2}}, 0.5, "wrong a.b"),
        ("json", '{"a": [1]}', {"a": [1, 2]}, 0.5, "missing a"),
        ("json", '{"a": 1, "z": 2}', {"a": 1}, 0.5, "extra z"),
        ("json", '{"b": {"a": 1}', {"a": 1}, 0, "not JSON"),
    ],
)
def test_built_in_metrics(metric, output, expected, score, cause):
    result = grade(metric, output, expected)
    assert (result.score, result.cause) == (pytest.approx(score), cause)
    assert result.feedback


def test_json_explains_each_field():
    feedback = grade("json", '{"a": 1, "c": 3}', {"a": 2, "b": "x"}).feedback
    assert feedback == 'a should be 2, not 1. b is missing; it should be "x". c should not be there.'


PIECES = [
    "[",
    "{",
    '"',
    "```",
    "answer is",
    "####",
    "9" * 120,
    "e99",
    "/",
    "0",
    "-",
    ".",
    ",",
    "\n",
    "=",
    "²",
    "٣",
    "a",
]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join))
def test_any_output_gets_a_score_in_range(output):
    assert all(0 <= grade(name, output, "1.5").score <= 1 for name in METRICS)


@pytest.mark.parametrize(("metric", "expected"), [("exact", None), ("regex", "("), ("number", "1,5"), ("json", "{a")])
def test_answers_that_cannot_be_scored_are_refused(metric, expected):
    with pytest.raises(UsageError):
        make_metric(metric).check(Example("id", {"text": "hi"}, expected))


def test_promptfoo_assertions_keep_their_meaning():
    contains, rubric = read_examples([{"q": "a", "__expected": e} for e in ("contains: Paris", "llm-rubric: is kind")])
    assert asyncio.run(METRICS["exact"].grade("It is Paris", contains)).score == 1
    with pytest.raises(UsageError, match="llm-rubric"):
        METRICS["exact"].check(rubric)


async def async_metric(output, expected):
    return output == "out"


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: (a, b) == ("out", "x"),
        lambda gold, pred: (pred, gold) == ("out", "x"),
        lambda row, text: (row["note"], text) == ("n", "out"),
        lambda output, *, input, example, scale=1: scale * (input == example.text == "hi"),
        lambda *given: given == ("out", "x"),
        async_metric,
    ],
)
def test_parameters_are_filled_by_name_and_then_by_position(function):
    assert grade(function, "out").score == 1


@pytest.mark.parametrize(
    "result", [(0.5, "why"), {"score": 0.5, "feedback": "why"}, SimpleNamespace(score=0.5, feedback="why")]
)
def test_forms_of_result(result):
    assert grade(lambda output: result, "out") == Grade(0.5, "why")


@pytest.mark.parametrize("result", [None, float("nan"), -0.1, 5, "1", {"feedback": "x"}, (None, "x")])
def test_bad_results_are_refused(result):
    with pytest.raises(UsageError, match=r"returned .* from 0 to 1"):
        grade(lambda output: result, "out")


@pytest.mark.parametrize("error", [KeyError("k"), TimeoutError("own"), SystemExit(1)])
def test_a_metric_that_raises_is_named(error):
    def broken(output):
        raise error

    with pytest.raises(UsageError, match=f"broken raised {type(error).__name__}"):
        grade(broken, "out")


def test_a_failed_call_in_a_metric_is_not_the_users_mistake():
    def judge(output):
        raise CallFailed("busy")

    with pytest.raises(CallFailed):
        grade(judge, "out")


def test_a_metric_that_hangs_holds_up_neither_the_run_nor_the_exit():
    code = (
        "import asyncio, time; from evoforge.data import Example; from evoforge.tasks.metrics import make_metric;"
        "asyncio.run(make_metric(lambda output: time.sleep(999), 0.05).grade('x', Example('i', {'a': 'b'})))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert "did not return within 0.05 s" in done.stderr


def test_a_missed_answer_column_is_refused_only_where_the_function_relies_on_it():
    [example] = read_examples([{"text": "hi", "team": "a"}])
    make_metric(lambda output, row: 1).check(example)
    with pytest.raises(UsageError, match=r"data\.expected"):
        make_metric(lambda output, expected: 1).check(example)


def test_functions_by_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "my_scoring.py").write_text("def score(output):\n    return 0.25\n")
    assert grade("my_scoring.py:score", "out").score == grade("my_scoring:score", "out").score == 0.25
    before = make_metric("my_scoring.py:score").describe()
    (tmp_path / "my_scoring.py").write_text("def score(output):\n    return 0.125\n")
    assert make_metric("my_scoring.py:score").describe() != before
    for name, message in [("my_scoring.py:nope", "no function"), ("nope.py:f", "Cannot load"), ("exakt", "exact")]:
        with pytest.raises(UsageError, match=message):
            make_metric(name)
