"""A candidate, as the journal records it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

from evoforge.errors import UsageError
from evoforge.genome import Genome

if TYPE_CHECKING:
    from evoforge.results.agent import Agent, Models
    from evoforge.results.export import Export
    from evoforge.results.run import Run

_MEASURED = ("id", "score", "error", "rollouts", "test_score", "cost", "latency", "tokens", "length")
_EVENTS = ("candidate", "stage", "estimate", "verdict", "transfer")


@dataclass
class Candidate:
    """One child, kept or rejected. What was never measured is None. Calling it runs it on a new input.

    Attributes:
        genome: None if the operator produced none.
        stage: Where it stopped: guard, novelty, smoke, trials, race, archive or final. `reason` says why.
        score: A search estimate, with the standard `error`. The search chose by it, so it tends to flatter.
        cost: Dollars a rollout. `latency` is in seconds, and `length` in characters of text.
        test_score: Its score on the sealed test, which only the seed and the winner have.
        edits: The ids of the edits that lead from the seed's texts to its own.
        model_specific: Whether its gain reversed on a held-out model; None if that was not checked.
    """

    run: Run = field(repr=False, compare=False)
    id: str
    genome: Genome | None
    operator: str
    parents: Sequence[str]
    reflector: str | None
    reasoning: str
    edits: Sequence[str] = ()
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

    @property
    def parent(self) -> Candidate | None:
        """The first of its parents."""
        return self.run.candidates.get(self.parents[0]) if self.parents else None

    def __call__(self, input: str | Mapping[str, Any] | None = None, /, **inputs: Any) -> str:
        return self._agent(input, **inputs)

    def agent(self, models: Models = None, **tooling: Any) -> Agent:
        """It as a callable. `models` replaces stored settings, as in `{"api_base": url}` or `{"task": [function]}`."""
        from evoforge.results.agent import Agent

        return Agent.of(self, models, **tooling)

    def export(self, path: str | os.PathLike[str] | None = None, format: str | None = None) -> Export:
        """It as an `agent` file, a plain `prompt` or OpenAI-style `messages`, written to the path if one is given."""
        from evoforge.results.export import export

        exported = export(self, format)
        if path is not None:
            exported.save(path)
        return exported

    def require_genome(self) -> Genome:
        if self.genome is None:
            raise UsageError(f"{self.id} has no genome, because {self.reason}. Choose another candidate.")
        return self.genome

    def measured(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _MEASURED}

    def to_json(self) -> dict[str, Any]:
        own = {item.name: getattr(self, item.name) for item in fields(self) if item.compare}
        return {**own, "genome": self.genome and self.genome.to_json()}

    @cached_property
    def _agent(self) -> Agent:
        return self.agent()


def read_candidates(run: Run) -> dict[str, Candidate]:
    """Every candidate by id, in order of birth, as the latest events leave it."""
    found: dict[str, Candidate] = {}
    for event in run.events(*_EVENTS):
        kind = event["event"]
        if kind == "candidate":
            genome = event["genome"] and Genome.from_json(event["genome"])
            origin = {
                key: event[key] for key in ("operator", "parents", "reflector", "reasoning", "edits") if key in event
            }
            found[event["id"]] = Candidate(run, event["id"], genome, **origin)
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
