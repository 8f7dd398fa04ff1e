"""Train, val and test: which side each example is on, and in what order."""

from __future__ import annotations

import hashlib
import json
import logging
from collections.abc import Sequence

from evoforge.data.columns import column_key
from evoforge.data.example import Example, Splits
from evoforge.data.reader import read_examples
from evoforge.data.settings import DataSettings
from evoforge.data.values import fold
from evoforge.errors import UsageError
from evoforge.genome import digest

logger = logging.getLogger(__name__)


def load_splits(settings: DataSettings, prompt: str = "") -> Splits:
    """Read every source that the settings give. Val and test, where not given, are carved from the rest."""
    if (settings.path is None) == (settings.train is None):
        raise UsageError("Set either data.path to a file of examples, or data.train with data.val and data.test.")
    sources = {
        "test": settings.test,
        "val": settings.val,
        "train": settings.train if settings.path is None else settings.path,
    }
    sides = {name: read_examples(source, settings, prompt) for name, source in sources.items() if source is not None}
    shapes = {name: (sorted(map(column_key, side[0].inputs)), side[0].expected is None) for name, side in sides.items()}
    held: set[str] = set()
    for name, examples in sides.items():
        if shapes[name] != shapes["train"]:
            raise UsageError(f"data.{name} has other input or answer columns than the train data. Name them alike.")
        sides[name] = [example for example in examples if held.isdisjoint(kin_keys(example))]
        if not sides[name]:
            raise UsageError(f"Every {name} example is also in a held-out set. Give the file once, as data.path.")
        if dropped := len(examples) - len(sides[name]):
            logger.warning("Left out %d %s examples whose input or group is also in a held-out set.", dropped, name)
        if name != "train":
            held.update(key for example in sides[name] for key in kin_keys(example))
    return split(sides["train"], settings, val=sides.get("val"), test=sides.get("test"))


def split(
    examples: Sequence[Example],
    settings: DataSettings | None = None,
    *,
    val: Sequence[Example] | None = None,
    test: Sequence[Example] | None = None,
) -> Splits:
    """Deal examples to the sides that are not given, by a hash of their input or group, and shuffle each side."""
    settings = settings or DataSettings()
    val_share = settings.val_fraction if val is None else 0
    test_share = settings.test_fraction if test is None else 0
    sides = {"train": [], "val": list(val or ()), "test": list(test or ())}
    for example, family in zip(examples, _families(examples), strict=True):
        draw = _draw("side", settings.split_seed, family)
        sides["test" if draw < test_share else "val" if draw >= 1 - val_share else "train"].append(example)
    for name, share in (("train", 1), ("val", val_share), ("test", test_share)):
        if share and not sides[name]:
            raise UsageError(
                f"{len(examples)} examples in {len(set(_families(examples)))} unrelated groups leave none for {name}. "
                "Give more (about 60 is the least that is useful), or try another data.split_seed."
            )
        sides[name].sort(key=lambda example: _draw("order", settings.split_seed, example.id))
    return Splits(**sides)


def fingerprint(splits: Splits) -> str:
    """A hash that changes when any example, or the side that it is on, changes."""

    def content(example: Example) -> list[object]:
        row = dict(example.row.items()) if hasattr(example.row, "items") else None
        stable_row = json.dumps(row, skipkeys=True, default=lambda value: type(value).__name__)
        return [example.id, dict(example.inputs), example.expected, example.weight, example.group, stable_row]

    return digest([list(map(content, side)) for side in (splits.train, splits.val, splits.test)])


def kin_keys(example: Example) -> list[str]:
    """Examples that share a key are kin: of one group, or with the same input apart from case and spacing."""
    keys = ["input " + "\0".join(fold(example.inputs[name]) for name in sorted(example.inputs, key=column_key))]
    return keys if example.group is None else [f"group {fold(example.group)}", *keys]


def _families(examples: Sequence[Example]) -> list[str]:
    """For each example, the least key that it is linked to through kin. Groups sort before inputs."""
    parents: dict[str, str] = {}

    def root(key: str) -> str:
        while (parent := parents.get(key, key)) != key:
            parents[key] = parents.get(parent, parent)
            key = parent
        return key

    keys = [kin_keys(example) for example in examples]
    for pair in keys:
        least, other = sorted((root(pair[0]), root(pair[-1])))
        parents[other] = least
    return [root(pair[0]) for pair in keys]


def _draw(purpose: str, seed: int, key: str) -> float:
    hashed = hashlib.sha256(f"{purpose} {seed} {key}".encode(errors="surrogatepass")).digest()
    return int.from_bytes(hashed[:6]) / 2**48
