import asyncio
import json

import pytest

from evoforge.data import DataSettings
from evoforge.errors import UsageError
from evoforge.journal import Journal
from evoforge.models import Budget, Gateway, Limits, ModelSettings
from evoforge.tasks.instructions.checks import ExpectedChecks
from evoforge.tasks.instructions.evals import load_evals


def judge(messages):
    good = "GOOD" in json.loads(messages[1]["content"])["output"]
    return json.dumps({"reason": "As marked.", "marks": [9 if good else 2]})


def score(expected, answer):
    [example] = load_evals(DataSettings([{"id": "e", "prompt": "Do it.", "expected": expected}])).train
    gateway = Gateway(ModelSettings(reflect=[judge]), Budget(Limits(), Journal()))
    return asyncio.run(ExpectedChecks(gateway).grade(answer, example)).score


@pytest.mark.parametrize(
    ("check", "passes", "fails"),
    [
        ("has_function", "```python\ndef f():\n    return 1\n```", "Use def to define a function f()."),
        ("has_function", "Here:\n\ndef f(x):\n    return x\n\nDone.", "```python\ndef f(:\n```"),
        ("has_function", "```js\nconst f = (x) => x;\n```", "```js\n// function f() {}\nif (x) { go(); }\n```"),
        ("uses_async", "async def f():\n    await g()", "```python\ndef f():\n    return 'async'  # await it\n```"),
        ("uses_async", "```ts\nconst x = await get();\n```", "You could use async and await here."),
        (
            "handles_edge_cases",
            "```\ndef f(x):\n    if not x:\n        return 0\n    return x[0]\n```",
            "It handles edge cases.\n```\ndef f(x):\n    return x[0]\nif __name__:\n    assert f([1])\n```",
        ),
        ("bug_fixed", "```python\nGOOD = 1\n```", "I fixed the bug.\n```python\nbad = 1\n```"),
        ("bug_fixed", "Use `GOOD`.", "The bug is fixed, and all is GOOD now."),
        ("explains_fix", "The index was one too high. GOOD", "Because of the fix, it is fixed."),
        ("explains_fix", "```python\nGOOD = 1  # the index was too high\n```", "```python\nGOOD = 1\n```"),
        ("pathlib.Path", "Use pathlib.Path here.", "Use pathlib."),
    ],
)
def test_a_check_tells_the_real_thing_from_talk_of_it(check, passes, fails):
    assert (score({check: True}, passes), score({check: True}, fails)) == (1, 0)
    assert (score({check: False}, passes), score({check: False}, fails)) == (0, 1)


def test_other_ways_to_write_checks():
    answer = "def parse(text):\n    return text"
    assert score({"has_function": "parse"}, answer) == score(["Has Function", "return"], answer) == 1
    assert score({"has_function": "other", "mentions": ["text", "absent", "def"]}, answer) == 0.5
    assert score('{"has_function": "yes"}', answer) == 1
    assert score({"reply": ["no"], "parse": "TRUE"}, answer) == 0.5


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"id": "e7", "prompt": "Go"}, "e7 has no checks"),
        ({"id": "e7", "prompt": "Go", "expected": {"uses_async": 3}}, "'uses_async' is 3"),
        ({"id": "e7", "prompt": "Go", "expected": {"reply": "No"}}, r'Write false, or \["No"\]'),
        ({"id": "e7", "prompt": "Go", "expected": {"a": True}, "weight": -1}, "weight"),
    ],
)
def test_a_faulty_eval_is_named(row, message):
    with pytest.raises(UsageError, match=message):
        load_evals(DataSettings([row]))
