"""An elite that can be called, with or without its run."""

from __future__ import annotations

import asyncio
import json
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from evoforge.data import Example, as_text
from evoforge.data.columns import column_key
from evoforge.errors import UsageError
from evoforge.genome import Genome
from evoforge.models import Gateway, ModelSettings, Request
from evoforge.models.settings import ROLES
from evoforge.results.calling import open_gateway, submit
from evoforge.results.candidate import Candidate
from evoforge.results.summary import standing
from evoforge.tasks.answerer import Answer
from evoforge.tasks.rebuild import answerer_for

FORMAT = 1
Input = str | Example | Mapping[str, Any] | None
Models = Mapping[str, Any] | ModelSettings | None


class Agent:
    """Answers new inputs with exactly the harness that was evaluated.

    Args:
        stored: The content of an agent file (see docs/results.md).
        models: What replaces the stored model settings, such as `{"api_base": url}` or `{"task": [function]}`.
        tooling: For an agent with tools: `tools`, those that were Python objects, and `confirm`.
    """

    def __init__(self, stored: Mapping[str, Any], models: Models = None, **tooling: Any) -> None:
        self.stored, self._models = stored, models
        self.genome = Genome.from_json(stored["genome"])
        self._answerer = answerer_for(stored["task"], [Example(**demo) for demo in stored["demos"]], **tooling)
        self.inputs: list[str] = list(stored["task"]["inputs"])

    @classmethod
    def of(cls, candidate: Candidate, models: Models = None, **tooling: Any) -> Agent:
        run, genome = candidate.run, candidate.require_genome()
        retrieves = genome.harness.demo_count > 0 and not genome.demos
        demos = [
            {key: event[key] for key in ("id", "inputs", "expected", "group", "tools") if key in event}
            for event in (run.events("example") if genome.harness.demo_count else ())
            if event["split"] == "train" and (retrieves or event["id"] in genome.demos)
        ]
        settings = run.config["models"]
        entries = [e if isinstance(e, Mapping) else {"name": e} for role in ROLES for e in settings[role]]
        genes, priced = list(vars(genome.harness).values()), (run.last("plan") or {}).get("models", {})
        named = {entry["name"]: entry for entry in [e for e in entries if e["name"] in genes] or entries[:1]}
        used = [{**entry, "price": priced.get(name, entry).get("price")} for name, entry in named.items()]
        stored = {
            "evoforge_agent": FORMAT,
            "measured": {**candidate.measured(), "standing": standing(run, candidate)},
            "genome": genome.to_json(),
            "task": run.start["task"],
            "models": {**settings, "task": used, "reflect": [], "holdout": []},
            "demos": demos,
        }
        return cls(stored, models, **tooling)

    def __call__(self, input: Input = None, /, **inputs: Any) -> str:
        """The answer to one text, or to several inputs by name."""
        return self.answer(input, **inputs).text

    def answer(self, input: Input = None, /, **inputs: Any) -> Answer:
        """The answer, with the whole reply and what it took."""
        return submit(self._answer(self.example(input, **inputs))).result()

    async def acall(self, input: Input = None, /, **inputs: Any) -> str:
        return (await asyncio.wrap_future(submit(self._answer(self.example(input, **inputs))))).text

    def request(self, genome: Genome, inputs: Mapping[str, str]) -> Request:
        """The first request that this genome would send."""
        return self._answerer.request(genome, self.example(inputs))

    def example(self, input: Input = None, /, **inputs: Any) -> Example:
        if isinstance(input, Example):
            return input
        if isinstance(input, Mapping):
            inputs = {**input, **inputs}
        elif input is not None:
            if len(self.inputs) > 1:
                raise UsageError(f"This agent takes several inputs. Give each by name: {', '.join(self.inputs)}.")
            inputs = {self.inputs[0]: input, **inputs}
        given = {column_key(name): value for name, value in inputs.items()}
        if given.keys() != set(map(column_key, self.inputs)):
            raise UsageError(f"This agent takes {', '.join(self.inputs)}, but got {', '.join(inputs) or 'nothing'}.")
        return Example("", {name: as_text(given[column_key(name)]) for name in self.inputs})

    def __repr__(self) -> str:
        return f"<Agent {self.genome.id} of {', '.join(self.inputs)}>"

    async def _answer(self, example: Example) -> Answer:
        return await self._answerer.answer(self.genome, example, self._gateway)

    @cached_property
    def _gateway(self) -> Gateway:
        given = self._models or {}
        if isinstance(given, ModelSettings):
            given = {key: value for key, value in vars(given).items() if value != getattr(ModelSettings(), key)}
        if unknown := given.keys() - vars(ModelSettings()).keys():
            raise UsageError(f"There is no setting models.{min(unknown)}. Give task, api_base or price.")
        stored = self.stored["models"]
        task = given.get("task", stored["task"])
        if "task" not in given:
            if lost := [entry["name"] for entry in task if "function" in entry]:
                raise UsageError(
                    f"{lost[0]} is a Python function, which a file cannot hold. In Python, pass it again: "
                    "models={'task': [function]}."
                )
            task = [{**entry, **dict.fromkeys(given.keys() & {"api_base", "price"})} for entry in task]
        settings = ModelSettings(**{**stored, **given, "task": task, "reflect": [], "holdout": []})
        specs = list(settings.resolve()[1].values())
        if len(specs) == 1 and specs[0].function and self.genome.harness.model:  # a lone function, whatever its name
            settings.task = [replace(specs[0], name=self.genome.harness.model)]
        return open_gateway(settings)


def load_agent(path: str | os.PathLike[str], models: Models = None, **tooling: Any) -> Agent:
    """Open a file that `evoforge export` wrote. It needs nothing from the run."""
    try:
        stored = json.loads(Path(path).expanduser().read_bytes())
    except ValueError:
        stored = None
    version = stored.get("evoforge_agent") if isinstance(stored, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise UsageError(f"{path} has format {version}, from a newer evoforge. Upgrade to open it.")
    if version is None or not {"genome", "task", "models", "demos"} <= stored.keys():
        raise UsageError(f"{path} is not an agent file, or is damaged. Write one with `evoforge export`.")
    return Agent(stored, models, **tooling)
