"""Which columns are the input, and which is the expected answer."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from evoforge.data.settings import DataSettings
from evoforge.errors import UsageError

# Each list has tiers. The first tier with a match decides, and two matches within it are the user's to settle.
_INPUTS = (
    "input inputs",
    "text question prompt query message messages conversations sentence utterance content body instruction problem "
    "review comment ticket request input_text user_input",
)
_ANSWERS = (
    "expected __expected __expected1 __expected2 expected_output expected_answer expected_label ideal gold "
    "ground_truth correct_answer",
    "label labels answer answers output outputs target reference completion response solution category intent class "
    "sentiment topic tool_calls tool_call",
)
# An input is not complete without these.
_COMPANIONS = ("context", "passage", "subject", "instruction", "choices", "options")
_USUAL = frozenset(" ".join(_INPUTS + _ANSWERS + _COMPANIONS).split())

PLACEHOLDER = re.compile(r"\{\{([^{}\n]+)\}\}|\{([^{}\n]+)\}")


@lru_cache(maxsize=1024, typed=True)  # every row asks about the same few names
def column_key(name: object) -> str:
    """What two spellings of a column's name share: `Ticket Text` is `ticket_text`."""
    return re.sub(r"[\s-]+", "_", str(name).strip().casefold())


def placeholders(text: str, columns: Iterable[str]) -> set[str]:
    """The columns that a text names as `{name}` or `{{name}}`."""
    named = {column_key(double or single) for double, single in PLACEHOLDER.findall(text)}
    return {column for column in columns if column_key(column) in named}


def known_names(settings: DataSettings) -> frozenset[str]:
    """The keys of the names that mark a row as a header."""
    asked = [*settings.input_names, settings.expected, settings.weight, settings.group]
    return _USUAL | {column_key(name) for name in asked if name}


@dataclass(frozen=True)
class Columns:
    """The part that each column plays. `joined` inputs are halves of one text, as in Alpaca files."""

    inputs: Sequence[str]
    expected: str | None
    weight: str | None
    group: str | None
    joined: bool


def choose_columns(names: Sequence[str], settings: DataSettings, prompt: str, source: str) -> Columns:
    """Take the columns that the settings and the prompt name, and find the others by their usual names."""
    by_key = {column_key(name): name for name in names}
    listing = ", ".join(repr(name[:40]) for name in names[:20])

    def find(name: str | None, setting: str) -> str | None:
        if name and column_key(name) not in by_key:
            raise UsageError(f"{source} has no column {name!r}. Set data.{setting} to one of: {listing}.")
        return by_key[column_key(name)] if name else None

    def usual(tiers: Sequence[str], among: Sequence[str], setting: str) -> str | None:
        for tier in tiers:
            found = [name for name in among if column_key(name) in tier.split()]
            found = [name for name in found if column_key(name) not in _COMPANIONS] or found
            if len(found) > 1:
                several = f", or data.input=[{','.join(found)}] for all" if setting == "input" else ""
                raise UsageError(
                    f"{source}: {' and '.join(map(repr, found))} could each be the {setting} column. "
                    f"Set data.{setting} to one of them{several}."
                )
            if found:
                return found[0]
        return None

    inputs = [column for name in settings.input_names if (column := find(name, "input"))]
    weight, group = find(settings.weight, "weight"), find(settings.group, "group")
    expected = find(settings.expected, "expected")
    in_prompt = placeholders(prompt, names)
    if settings.expected is None:
        free = [name for name in names if name not in (*inputs, weight, group)]
        # A prompt may name the answer's column, as in "reply with {label}", so that alone does not make it an input.
        unnamed = [name for name in free if name not in in_prompt]
        expected = usual(_ANSWERS, unnamed, "expected") or usual(_ANSWERS, free, "expected")
    if expected in inputs:
        raise UsageError(f"{expected!r} is both data.input and data.expected, which would show the model its answer.")

    named = [name for name in names if name in in_prompt and name != expected]
    joined = False
    if not inputs:
        free = [name for name in names if name not in (expected, weight, group) and not name.startswith("__")]
        others = [name for name in free if not re.fullmatch(r"(.*_)?id|index|column_\d+|unnamed.*", column_key(name))]
        if expected and expected.startswith("__expected"):
            inputs = free
        elif any(
            column_key(name) in " ".join(_INPUTS).split() and column_key(name) not in _COMPANIONS for name in named
        ):
            inputs = named
        elif main := usual(_INPUTS, free, "input"):
            inputs = [name for name in free if column_key(name) in _COMPANIONS and name != main] + [main]
            joined = not named and list(map(column_key, inputs)) == ["instruction", "input"]
        elif expected and len(others) == 1:
            inputs = others
    inputs = list(dict.fromkeys([*inputs, *named]))
    if not inputs:
        raise UsageError(
            f"{source}: it is unclear which column is the input. Set data.input and data.expected to names from its "
            f"header ({listing}), or add a header if it has none."
        )
    return Columns(inputs, expected, weight, group, joined)
