"""A candidate, as the journal records it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from evoforge.genome import Genome
from evoforge.journal import Event

EVENTS = ("candidate", "stage", "estimate", "verdict", "transfer")


@dataclass
class Candidate:
    """One child, kept or rejected. What was never measured is None.

    Attributes:
        genome: None if the operator produced none.
        stage: Where it stopped: guard, novelty, smoke, trials, race, archive or final. `reason` says why.
        score: A search estimate, with the standard `error`. The search chose by it, so it tends to flatter.
        cost: Dollars a rollout. `latency` is in seconds, and `length` in characters of text.
        test_score: Its score on the sealed test, which only the seed and the winner have.
        model_specific: Whether its gain reversed on a held-out model; None if that was not checked.
    """

    id: str
    genome: Genome | None
    operator: str
    parents: Sequence[str]
    reflector: str | None
    reasoning: str
    stage: str = "smoke"
    reason: str = "it was being evaluated"
    score: float | None = None
    error: float | None = None
    objective: float | None = None
    rollouts: int = 0
    cost: float | None = None
    latency: float | None = None
    tokens: float | None = None
    length: int | None = None
    cell: Sequence[int] | None = None
    test_score: float | None = None
    model_specific: bool | None = None


def read_candidates(events: Iterable[Event]) -> dict[str, Candidate]:
    """Every candidate by id, in order of birth, as the latest events leave it."""
    found: dict[str, Candidate] = {}
    for event in events:
        kind = event["event"]
        if kind == "candidate":
            genome = event["genome"] and Genome.from_json(event["genome"])
            origin = (event[key] for key in ("operator", "parents", "reflector", "reasoning"))
            found[event["id"]] = Candidate(event["id"], genome, *origin)
        elif kind in ("stage", "estimate"):
            vars(found[event["id"]]).update(
                (key, value) for key, value in event.items() if key not in ("event", "time")
            )
        elif kind == "transfer":
            found[event["id"]].model_specific = found[event["id"]].model_specific or event["model_specific"]
        elif kind == "verdict":
            for id, interval in event["test"].items():
                found[id].test_score = interval["mean"]
    return found
