"""A run's tools: the variants of their descriptions, pinning one, and exporting them."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from evoforge.errors import UsageError
from evoforge.genome import Genome
from evoforge.results import Run
from evoforge.tasks.tools import Tool
from evoforge.tasks.tools.export import export_tools, python_file
from evoforge.tasks.tools.tool import safe_name

_PINS, _FORMAT = "tool_pins.json", 1


@dataclass(frozen=True)
class ToolVariant:
    """One way of describing a tool. Its statistics come from train and val, never from the sealed test.

    Attributes:
        texts: The tool's description and its parameters', by their names in a genome.
        errors: The calls that were invalid, or that the tool refused.
        score: The mean score of the rollouts that called it. They differ in other ways too, so it is no verdict.
        marks: Which of `seed`, `best` and `pinned` it is, and `off` if the best genome has the tool switched off.
    """

    tool: str
    id: str
    texts: Mapping[str, str]
    calls: int
    errors: int
    score: float | None
    marks: tuple[str, ...]


class RunTools:
    """The tools of an agent's run, finished or not."""

    def __init__(self, run: Run) -> None:
        self._run, self._described = run, run.start["task"]
        if self._described["kind"] != "agent":
            raise UsageError("This run has no tools. Start one with tools=.")
        tools = map(Tool, (*self._described["tools"], *self._described["carried"]))
        self._tools = {tool.name: tool for tool in tools}

    def variants(self, tool: str | None = None) -> list[ToolVariant]:
        """Those of one tool, or of all, in order of birth. Variants that the gate rejected are left out."""
        calls, errors = defaultdict[str, int](int), defaultdict[str, int](int)
        scores = defaultdict[str, list[float]](list)
        for rollout in self._run.events("rollout"):
            made = rollout.get("trace", {}).get("calls", ()) if rollout["split"] != "test" else ()
            for call in (call for call in made if "variant" in call):
                calls[call["variant"]] += 1
                errors[call["variant"]] += "error" in call
            for id in {call["variant"] for call in made if "variant" in call}:
                scores[id].append(rollout["score"])
        seed, best = Genome.from_json(self._run.start["seed"]), self._genome(None)
        passed = (c.genome for c in self._run.candidates.values() if c.genome and c.stage not in ("guard", "novelty"))
        genomes, pinned, found = [seed, *passed], self._pinned(), []
        for each in [self._tool(tool)] if tool else self._tools.values():
            marked = {
                "seed": each.variant(seed.texts),
                "off" if each.name in best.tools_off else "best": each.variant(best.texts),
            }
            marked["pinned"] = each.variant(pinned) if each.texts.keys() <= pinned.keys() else ""
            for id, genome in {each.variant(genome.texts): genome for genome in genomes}.items():
                texts, score = each.described_by(genome.texts).texts, fmean(scores[id]) if scores[id] else None
                marks = tuple(mark for mark, its in marked.items() if its == id)
                found.append(ToolVariant(each.name, id, texts, calls[id], errors[id], score, marks))
        return found

    def pin(self, tool: str, variant: str | None) -> None:
        """Use this variant in exports, and unchanged in runs that name this one in `search.memory`. None unpins.

        The variant is the start of an id, or the word `seed` or `best`.
        """
        if self._run.folder is None:
            raise UsageError("Pins are kept in a run's folder, and this run has none. Give it out=.")
        texts = {name: text for name, text in self._pinned().items() if name not in self._tool(tool).texts}
        if variant is not None:
            matches = [each for each in self.variants(tool) if each.id.startswith(variant) or variant in each.marks]
            if len(matches) != 1:
                raise UsageError(f"{len(matches)} variants of {tool} match {variant!r}. `evoforge tools` lists them.")
            texts |= matches[0].texts
        (self._run.folder / _PINS).write_text(json.dumps({"format": _FORMAT, "texts": texts}, indent=2), "utf-8")

    def export(self, candidate: str | None = None, as_json: bool = False) -> str:
        """A tools file with the descriptions of a candidate, by default the best, and any that are pinned."""
        return export_tools(self._described, self.exported(candidate), as_json)

    def exported(self, candidate: str | None = None) -> Genome:
        genome = self._genome(candidate).with_texts(pinned := self._pinned())
        return replace(genome, tools_off=tuple(name for name in genome.tools_off if f"tool:{name}" not in pinned))

    @property
    def in_python(self) -> bool:
        """Whether they came from one Python file, and so can be exported as one."""
        return python_file(self._described) is not None

    def _genome(self, candidate: str | None) -> Genome:
        chosen = self._run.candidate(candidate) if candidate else self._run.best or next(iter(self._run.elites), None)
        if chosen and chosen.genome is None:
            raise UsageError(f"The candidate {chosen.id} was rejected before it had a genome. Choose another.")
        return (chosen and chosen.genome) or Genome.from_json(self._run.start["seed"])

    def _pinned(self) -> dict[str, str]:
        return pinned_texts(self._run.folder) if self._run.folder else {}

    def _tool(self, name: str) -> Tool:
        if safe_name(name) not in self._tools:
            raise UsageError(f"This run evolves no tool {name!r}. Choose from: {', '.join(self._tools) or 'none'}.")
        return self._tools[safe_name(name)]


def pinned_texts(folder: str | os.PathLike[str]) -> dict[str, str]:
    path = Path(folder).expanduser() / _PINS
    try:
        stored: Any = json.loads(path.read_text("utf-8")) if path.exists() else {"format": _FORMAT, "texts": {}}
        if stored["format"] > _FORMAT:
            raise UsageError(f"{path} was written by a later evoforge. Upgrade to read it.")
        return dict(stored["texts"])
    except (json.JSONDecodeError, KeyError, TypeError):
        raise UsageError(f"{path} is damaged. Delete it, and pin again.") from None
