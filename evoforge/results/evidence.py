"""What the journal says about particular candidates: their failures, and what their edits are worth."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

from evoforge.data import Example, as_text

if TYPE_CHECKING:
    from evoforge.results.run import Run


@dataclass(frozen=True)
class Failure:
    example: str
    split: str
    input: str
    expected: str
    output: str
    score: float
    cause: str
    feedback: str


@dataclass(frozen=True)
class Edit:
    """`worth` is what it adds to the leader's score, a search estimate between `low` and `high` (95%)."""

    id: str
    candidate: str
    target: str
    removed: str
    added: str
    worth: float | None
    low: float | None
    high: float | None


def failures(run: Run, ids: Collection[str]) -> dict[str, list[Failure]]:
    """Each candidate's imperfect rollouts, worst first. Test rows are left out, so that nobody tunes on them."""
    perfect = run.config["search"]["perfect_score"]
    examples = {event["id"]: event for event in run.events("example")}
    found: dict[str, list[Failure]] = {id: [] for id in ids}
    for rollout in run.events("rollout"):
        if rollout["genome"] in found and rollout["score"] < perfect and rollout["split"] != "test":
            example = examples[rollout["example"]]
            found[rollout["genome"]].append(
                Failure(
                    example["id"],
                    rollout["split"],
                    Example("", example["inputs"]).text,
                    as_text(example["expected"]),
                    as_text(rollout["output"]),
                    rollout["score"],
                    as_text(rollout["cause"]),
                    as_text(rollout["feedback"]),
                )
            )
    return {id: sorted(own, key=lambda failure: failure.score) for id, own in found.items()}


def edits(run: Run) -> dict[str, Edit]:
    """Every edit by id. Its worth is known once the search has ended."""
    worths = {event["edit"]: event for event in run.events("worth")}
    return {
        event["id"]: Edit(
            event["id"],
            event["candidate"],
            event["target"],
            "".join(event["removed"]).strip(),
            "".join(event["added"]).strip(),
            *(worths.get(event["id"], {}).get(key) for key in ("mean", "low", "high")),
        )
        for event in run.events("edit")
    }
