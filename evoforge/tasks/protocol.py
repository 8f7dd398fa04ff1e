"""What the search needs from a task."""

from __future__ import annotations

import copy
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from evoforge.data.example import Example
from evoforge.genome import Genome
from evoforge.models.protocol import Usage

Job = tuple[Genome, Example]
Record = Mapping[str, Any]
Proposer = Callable[[Genome, Mapping[str, Sequence[Record]]], Awaitable[Mapping[str, str]]]

_PLACEHOLDER = re.compile(r"\{\{\s*[^\W\d][\w.-]*\s*\}\}|\{[^\W\d][\w.-]*\}")


@dataclass(frozen=True)
class Rollout:
    """One genome on one example.

    Attributes:
        score: Higher is better.
        feedback: Why it scored so, in words for the reflector.
        cause: A short label that failures of one kind share, such as `billing taken for refund`.
        trace: What happened on the way to the output, as JSON values.
        objectives: Further named scores. They are recorded, and do not steer the search.
        raw: Whatever the task needs later to explain this rollout. It is not journalled.
    """

    example: Example
    score: float
    output: Any = None
    feedback: str = ""
    cause: str = ""
    trace: Any = None
    usage: Usage = field(default_factory=Usage)
    objectives: Mapping[str, float] | None = None
    raw: Any = None


class Remote(Protocol):
    """Gives a stand-in that runs an async function on a worker. Only a `repeatable` one is ever begun twice."""

    def __call__(
        self, function: Callable[..., Awaitable[Any]], *, repeatable: bool
    ) -> Callable[..., Awaitable[Any]]: ...


class Task(Protocol):
    """Runs a genome on examples and scores it. Subclass it to inherit the defaults::

        class Shout(Task):
            seed = Genome({"prompt": "Repeat the input."})

            async def run(self, genome, example):
                output = await my_agent(genome.texts["prompt"], example.text)
                return Rollout(example, score=float(output.isupper()), output=output)

    An infrastructure error is not a score: raise `CallFailed`.

    Attributes:
        seed: The genome that the search starts from.
        genes: The values that each harness gene may take. A gene that is not listed is frozen.
            Demos are evolved only if `demo_count` is listed.
        batch_size: The most jobs that `run_batch` is given at once.
        exact: The examples are the whole goal, not a sample, and a score never varies, as with a test suite. Then
            a genome's estimate is its plain mean, on examples that mutators saw too, and children are judged whole.
        propose: The task's own way to rewrite texts from `records`, used in place of a reflection model.
    """

    seed: Genome
    genes: Mapping[str, Sequence[Any]] = {}
    batch_size: int = 1
    exact: bool = False
    propose: Proposer | None = None

    async def run(self, genome: Genome, example: Example) -> Rollout: ...

    async def run_batch(self, jobs: Sequence[Job]) -> list[Rollout]:
        return [await self.run(genome, example) for genome, example in jobs]

    def offloaded(self, remote: Remote) -> Task:
        """A copy that does on workers what needs none of the run's models. By default that is whole rollouts."""
        twin = copy.copy(self)
        vars(twin)["run_batch"] = remote(self.run_batch, repeatable=False)
        return twin

    def explains(self, rollout: Rollout) -> bool:
        """Whether `records` can show this rollout. One that was read back from a journal has no `raw`."""
        return True

    async def records(
        self, genome: Genome, rollouts: Sequence[Rollout], names: Sequence[str]
    ) -> Mapping[str, Sequence[Record]]:
        """What a reflector is shown about these rollouts, for each named text."""
        records = [
            {"Input": r.example.text, "Trace": r.trace, "Output": r.output, "Feedback": r.feedback, "Score": r.score}
            for r in rollouts
        ]
        shown = [{key: value for key, value in record.items() if not _is_empty(value)} for record in records]
        return dict.fromkeys(names, shown)

    def forecast(self) -> Usage | None:
        """What one rollout of the seed is expected to take, scoring included, if that can be said beforehand."""
        return None

    def normalise(self, genome: Genome) -> Genome:
        """The genome with genes that depend on each other made to agree."""
        return genome

    def placeholders(self, text: str) -> set[str]:
        """The variables in a text that a rewrite must keep."""
        return set(_PLACEHOLDER.findall(text))

    def objection(self, genome: Genome) -> str:
        """Why this genome must not be run at all, or the empty string."""
        return ""

    def verdict(self, train: Sequence[tuple[Rollout, Rollout]], test: Sequence[tuple[Rollout, Rollout]]) -> str | None:
        """The verdict on a winner, from (seed, winner) pairs of rollouts. None leaves it to the test's interval."""
        return None

    def describe(self) -> dict[str, Any]:
        """What the journal records about the task, as JSON: enough to tell it from another, and to run an elite."""
        return {"kind": type(self).__name__}


def _is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value)
