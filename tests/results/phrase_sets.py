"""Labelled priority phrases. Run this file to see the share of each set that is read correctly."""

import math
from itertools import pairwise
from pathlib import Path

from evoforge.results.selection import NotUnderstood, read_phrase

SETS = sorted(Path(__file__).parent.glob("phrases_*.txt"))


def labelled(path):
    lines = [line for line in path.read_text(encoding="utf-8").splitlines() if not line.startswith("#")]
    return [[part.strip() for part in f"{line}|".split("|")][:3] for line in lines]


def fault(phrase, wishes, limits):
    """None if the labelled wishes clearly outweigh the rest, in their order, and the limits are the labelled ones."""
    try:
        priority = read_phrase(phrase)
    except NotUnderstood:
        return None if wishes == "?" else "refused"
    weights = priority.weights
    weights["verbose"] = weights["tokens"] if priority.verbose else 0
    weights["tokens"] -= weights["verbose"]
    ranks = [[weights.pop(axis, 0) for axis in rank.split()] for rank in wishes.split(">")]
    ordered = all(min(more) > max(less) for more, less in pairwise([*ranks, [2 * w for w in weights.values()]]))
    wanted = {axis: float(value) for axis, value in (limit.split("=") for limit in limits.split())}
    found = {x.axis: x.value for x in priority.limits if x.at_least == (x.axis == "accuracy")}
    bounded = len(priority.limits) == len(wanted) and all(math.isclose(found.get(a, -1), v) for a, v in wanted.items())
    return None if ordered and bounded else f"misread as {priority}"


if __name__ == "__main__":
    for path in SETS:
        faults = {row[0]: fault(*row) for row in labelled(path)}
        print(f"{path.name}: {list(faults.values()).count(None)} of {len(faults)}")
        print("".join(f"  {phrase}: {why}\n" for phrase, why in faults.items() if why), end="")
