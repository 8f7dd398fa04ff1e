"""The table that ends `improve`: each eval under the file as it is, and as it is proposed."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import fmean
from typing import Any

from evoforge.data import Splits
from evoforge.results import Candidate, Run
from evoforge.results.summary import table, verdict_lines
from evoforge.tasks.instructions.evals import label

_MOST_ROWS = 40


@dataclass(frozen=True)
class BeforeAndAfter:
    """`offered` is a tested winner, or else the winner or a challenger if it did better on the evals that both ran."""

    offered: Candidate | None
    gain: float | None
    report: str
    details: dict[str, Any]


def before_and_after(run: Run, splits: Splits) -> BeforeAndAfter:
    assert run.seed is not None
    other = run.challenger if run.best is run.seed else run.best
    rollouts = {(event["genome"], event["example"]): event for event in run.events("rollout")}

    def score(candidate: Candidate | None, id: str) -> float | None:
        return rollouts.get((candidate and candidate.id, id), {}).get("score")

    evals = [(side, example) for side, examples in vars(splits).items() for example in examples]
    rows = [
        {
            "id": label(e),
            "split": side,
            "weight": e.weight,
            "before": score(run.seed, e.id),
            "after": score(other, e.id),
        }
        for side, e in evals
    ]
    searched = _means([row for row in rows if row["split"] != "test"])
    if (run.best is run.seed or not splits.test) and not (searched and searched["after"] > searched["before"]):
        other, searched, rows = None, None, [row | {"after": None} for row in rows]
    for row, (_, example) in zip(rows, evals, strict=True):
        row["fails"] = rollouts.get(((other or run.seed).id, example.id), {}).get("cause", "")
    rows = [row for row in rows if row["before"] is not None or row["after"] is not None]
    rows.sort(key=lambda row: (row["split"] == "test", len(row["id"]), row["id"]))
    tested = _means([row for row in rows if row["split"] == "test"])
    totals = {"search estimate": searched, "sealed test": tested}
    decisive = tested or searched
    details = {"evals": rows, "search_estimate": searched, "sealed_test": tested}
    report = "\n".join([*_table(rows, totals), "", *verdict_lines(run)])
    return BeforeAndAfter(other, decisive["after"] - decisive["before"] if decisive else None, report, details)


def _means(rows: list[dict[str, Any]]) -> dict[str, float] | None:
    """Weighted, over the evals that both versions ran."""
    both = [row for row in rows if None not in (row["before"], row["after"])]
    weights = [row["weight"] for row in both]
    return {key: fmean([row[key] for row in both], weights) for key in ("before", "after")} if both else None


def _table(rows: list[dict[str, Any]], totals: dict[str, dict[str, float] | None]) -> list[str]:
    def pair(row: dict[str, Any]) -> list[str]:
        return ["-" if row[key] is None else f"{row[key]:.2f}" for key in ("before", "after")]

    shown = rows if len(rows) <= _MOST_ROWS else [row for row in rows if len({*pair(row), "-"}) == 3][:_MOST_ROWS]
    cells = [[row["id"], row["split"], f"{row['weight']:g}", *pair(row), row["fails"][:60]] for row in shown]
    cells += [[f"mean ({name})", "", "", *pair(total), ""] for name, total in totals.items() if total]
    left_out = [f"{len(rows) - len(shown)} more evals are in the output of --json."] * (len(shown) < len(rows))
    return [*table([["eval", "split", "weight", "before", "after", "still fails"], *cells]), *left_out]
