"""Making DSPy programs from a student, which is never changed."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dspy
from pydantic_core import to_jsonable_python

Fields = dict[str, Any]


def build(
    student: Any,
    texts: Mapping[str, str],
    demos: Mapping[str, Sequence[Fields]],
    use_lm: Callable[[Any], Any] = lambda lm: lm,
) -> Any:
    """A copy with these instructions, these demos after its own, and `use_lm(lm)` in place of each LM."""
    shared = {id(lm): use_lm(lm) for lm in lms_in(student)}
    try:
        program = copy.deepcopy(student, dict(shared))
    except Exception:  # noqa: BLE001 - it holds something of the user's that cannot be copied, such as a connection
        for value in reversed(_attributes(student)):
            try:
                copy.deepcopy(value, dict(shared))
            except Exception:  # noqa: BLE001
                shared[id(value)] = value
        program = copy.deepcopy(student, shared)
    for name, predictor in program.named_predictors():
        if texts[name] != predictor.signature.instructions:
            predictor.signature = predictor.signature.with_instructions(texts[name])
        predictor.demos = [*predictor.demos, *(dspy.Example(copy.deepcopy(demo)) for demo in demos.get(name, ()))]
    return program


def lms_in(program: Any) -> list[Any]:
    """The LMs that the program and its parts hold."""
    return [value for value in _attributes(program) if isinstance(value, dspy.BaseLM)]


def as_json(fields: Any) -> Fields:
    """The fields as they come back from a saved program."""
    return {
        name: to_jsonable_python(value, fallback=str, bytes_mode="base64", inf_nan_mode="strings")
        for name, value in fields.items()
    }


def _attributes(program: Any) -> list[Any]:
    """What its modules hold, the outermost first, and what is directly inside their lists and dicts."""
    found = []
    for _, module in program.named_sub_modules():
        for name, value in vars(module).items():
            if name not in ("history", "demos") and not isinstance(value, dspy.Module):
                inside = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
                found += [value, *(item for item in inside if not isinstance(item, dspy.Module | str))]
    return found
