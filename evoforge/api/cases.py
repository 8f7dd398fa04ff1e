"""Having a model draft test cases for a prompt, or a pytest file for a function."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, TypeVar

from evoforge.api.blocking import run_blocking
from evoforge.api.inputs import read_prompt
from evoforge.api.launch import DEFAULT_USD
from evoforge.api.settings import read_group
from evoforge.data import as_text
from evoforge.data.columns import PLACEHOLDER
from evoforge.data.values import fold
from evoforge.errors import BudgetExhausted, CallFailed, UsageError
from evoforge.journal import Journal
from evoforge.models import Budget, Gateway, Limits, ModelSettings, Request
from evoforge.mutation.replies import fenced
from evoforge.tasks.files import parse_python
from evoforge.tasks.metrics.parsing import json_objects, quoted
from evoforge.tasks.metrics.python import python_code

T = TypeVar("T")
Ask = Callable[[str, int], Awaitable[str]]

_BATCH, _MOST_CASES = 10, 1000
_PATIENCE = 3  # replies in a row that add nothing
_REPLY_TOKENS, _EMBEDDED_TOKENS = 4096, 512


def draft_cases(prompt: str, models: Any, count: int = 20, budget: Any = None) -> list[dict[str, str]]:
    """Up to `count` rows with different inputs. Each names its author under `written_by`: nobody has checked them."""
    if not 1 <= count <= _MOST_CASES:
        raise UsageError(f"The number of cases must be from 1 to {_MOST_CASES}, not {count}.")
    named = (double or single for double, single in PLACEHOLDER.findall(prompt))
    columns = [name for name in dict.fromkeys(map(str.strip, named)) if name.isidentifier()] or ["input"]
    form = as_text({**{name: f"<the {name}>" for name in columns}, "expected": "<the right reply>"})

    async def draft(ask: Ask, author: str) -> list[dict[str, str]]:
        cases: dict[str, dict[str, str]] = {}
        idle, turn, reply = 0, 0, ""
        while len(cases) < count and idle < _PATIENCE:
            known = "".join(f"\n- {key[:100]}" for key in list(cases)[-3 * _BATCH :])
            request = (
                f"An assistant works from this prompt:\n{fenced(prompt)}\n\nWrite {min(_BATCH, count - len(cases))} "
                "varied test cases for it: ordinary ones, hard ones and edge cases, each with one clearly right "
                f"reply.{f' Do not repeat these:{known}' if known else ''}\n\nGive each on its own line as JSON: {form}"
            )
            try:
                reply, before = await ask(request, turn := turn + 1), len(cases)
            except (BudgetExhausted, CallFailed):
                if not cases:
                    raise
                break  # What has been paid for is kept.
            for found in json_objects(reply):
                case = {name: as_text(found.get(name)).strip() for name in (*columns, "expected")}
                if all(case.values()) and as_text(case) != form:
                    key = fold(" ".join(case[name] for name in columns))
                    cases.setdefault(key, case | {"written_by": f"model {author}"})
            idle = 0 if len(cases) > before else idle + 1
        if not cases:
            raise CallFailed(f"{author} wrote no usable case: {quoted(reply, 120)}. Use a stronger model.")
        return list(cases.values())[:count]

    return _with_model(draft, models, budget)


def draft_tests(file: Path, function: str, models: Any, count: int = 20, budget: Any = None) -> str:
    """A pytest file that says who wrote it. Neither the function nor the tests are run."""
    source = read_prompt(file, "Python")
    if function not in _defined(source):
        raise UsageError(f"{file} is not valid Python, or defines no function {function!r} at its top level.")
    request = (
        f"This is {file.name}:\n{fenced(source)}\n\nWrite up to {count} pytest tests for `{function}`, from what it is "
        "meant to do: ordinary cases, edge cases and errors. Use no network and no files outside tmp_path. Begin with "
        f"`from {file.stem} import {function}`, and give the whole test file in one fenced block."
    )

    async def draft(ask: Ask, author: str) -> str:
        for turn in range(_PATIENCE):
            reply = await ask(request, turn)
            code = python_code(reply) or reply
            if any(name.lower().startswith("test") for name in _defined(code)) and function in code:
                return f"# Model-written, by {author}. Not checked and not yet run: read it first.\n{code.strip()}\n"
        raise CallFailed(f"{author} wrote no valid test file: {quoted(reply, 120)}. Use a stronger model.")

    return _with_model(draft, models, budget)


def _defined(source: str) -> list[str]:
    tree, kinds = parse_python(source), ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    return [node.name for node in tree.body if isinstance(node, kinds)] if tree else []


def _with_model(draft: Callable[[Ask, str], Awaitable[T]], models: Any, limits: Any) -> T:
    """Draft with the first reflection model, or else the first task model, within a budget."""

    async def work(_: object) -> T:
        budget = Budget(read_group(Limits, limits, "budget."), Journal())
        with contextlib.closing(Gateway(read_group(ModelSettings, models, "models."), budget)) as gateway:
            if not (author := next(iter([*gateway.reflect, *gateway.task]), None)):
                raise UsageError("No model is set to write with. Add 'models.reflect=[openai/gpt-4o]', or another.")
            if gateway.paid and budget.limits.usd is None:
                budget.limits.usd = DEFAULT_USD
            room = _EMBEDDED_TOKENS if gateway.is_embedded(author) else _REPLY_TOKENS

            async def ask(text: str, seed: int) -> str:
                request = Request([{"role": "user", "content": text}], room, temperature=0.8, seed=seed)
                return (await gateway.complete(author, request, "cases")).text

            return await draft(ask, author)

    return run_blocking(work)
