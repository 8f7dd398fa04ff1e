"""What every method is given: the rows, the seed prompt, the metric, the budget and one batched model."""

from __future__ import annotations

import json
import os
import random
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from evoforge import datasets
from evoforge.data import DataSettings, Example, Splits, load_splits
from evoforge.genome import Genome, digest
from evoforge.journal import Journal
from evoforge.models import Budget, Gateway, Limits, Message, ModelSettings, Reply, Request, Usage
from evoforge.results.calling import submit
from evoforge.tasks.prompt import PromptTask
from evoforge.tasks.protocol import Rollout

TASKS = {"snips": ("snips", None), "banking10": ("banking10", None), "clinc": ("clinc150", "kitchen_and_dining")}
POOL = 2000  # the most rows that a method gets, train and val together
VAL = 50  # rows on which GEPA and MIPROv2 score a candidate. On all of val they could afford one or two
CONCURRENCY = 16
WRITING = 200  # the most tokens of one reflection by a rival

Agent = Callable[[Example], Rollout]


@dataclass(frozen=True)
class Option:
    """An agent that a method offers, with what the method itself believes of it."""

    about: str
    agent: Agent
    score: float = 0.0
    tokens: float = 0.0


@dataclass(frozen=True)
class Found:
    """A method's answer.

    Attributes:
        others: Its other candidates. The best of the cheaper ones join the winner in its front.
        halfway: What it would have answered after half of the rollouts.
        spent: Rollouts and tokens, from a method that calls the model through a gateway of its own.
    """

    winner: Option
    others: Sequence[Option] = ()
    halfway: Option | None = None
    spent: tuple[int, int] | None = None


class Model(Gateway):
    """Counts what passes through it. While it is `testing`, a request that was answered before is not run again."""

    def __init__(self, name: str, replies: Path) -> None:
        self.budget, self.testing, self._path = Budget(Limits(), Journal()), False, replies
        self.settings = {"task": [name], "reflect": [name], "notional_price_per_billion": 0.02}
        super().__init__(ModelSettings(**self.settings), self.budget)
        self._known = dict(map(json.loads, replies.read_text().splitlines() if replies.exists() else ()))

    async def complete(self, name: str, request: Request, purpose: str) -> Reply:
        if not self.testing:
            return await super().complete(name, request, purpose)
        key = digest([name, asdict(request if request.temperature else replace(request, seed=0))])
        if key not in self._known:
            reply = await super().complete(name, request, purpose)
            self._known[key] = reply.text, vars(reply.usage), reply.truncated
            with self._path.open("a") as file:
                file.write(json.dumps([key, self._known[key]]) + "\n")
        text, usage, truncated = self._known[key]
        return Reply(text, Usage(**usage), truncated)


class Bench:
    """One task at one seed. The seed draws the pool, its split and the test rows, and seeds the method.

    Attributes:
        test_places: Where each test row stands in the published test set. Seeds draw some of the same rows.
        used: The rollouts that have been run through it.
    """

    def __init__(
        self, name: str, seed: int, model: Model, rollouts: int, test_rows: int, folder: os.PathLike[str] | None
    ) -> None:
        self.seed, self.model, self.rollouts, self.used = seed, model, rollouts, 0
        data = datasets.load(*TASKS[name], folder)
        pool = random.Random(seed).sample(data.train, min(POOL, len(data.train)))
        splits = load_splits(DataSettings(train=pool, test=data.test, split_seed=seed), data.prompt)
        self.prompt, self.splits, self.test = data.prompt, Splits(splits.train, splits.val), splits.test[:test_rows]
        places = {row["input"]: place for place, row in enumerate(data.test)}
        self.test_places = [places[example.row["input"]] for example in self.test]
        self.task = PromptTask(self.prompt, splits.train, "exact", model)

    def of_genome(self, genome: Genome) -> Agent:
        def agent(example: Example) -> Rollout:
            self.used += 1
            return submit(self.task.run(genome, example)).result()

        return agent

    def of_prompt(self, prompt: str) -> Agent:
        return self.of_genome(self.task.seed.with_texts({"prompt": prompt}))

    def answer(self, messages: Sequence[Message]) -> Reply:
        """One rollout of a rival that writes its own messages, with the seed's sampling settings."""
        self.used += 1
        return self._complete(Request(messages, self.task.seed.harness.max_tokens), "task")

    def write(self, messages: Sequence[Message], temperature: float = 0.8) -> Reply:
        """One reflection or proposal."""
        seed = int(digest([self.seed, self.model.budget.spent.tokens])[:7], 16)
        return self._complete(Request(messages, WRITING, temperature, 0.95, seed), "reflect")

    def grade(self, output: str, example: Example) -> float:
        return submit(self.task.metric.grade(output, example)).result().score

    def run(self, agent: Agent, examples: Sequence[Example]) -> list[Rollout]:
        with ThreadPoolExecutor(CONCURRENCY) as pool:
            return list(pool.map(agent, examples))

    def _complete(self, request: Request, purpose: str) -> Reply:
        return submit(self.model.complete(self.model.task[0], request, purpose)).result()
