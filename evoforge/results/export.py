"""An elite in the forms that other programs take."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evoforge.data.columns import PLACEHOLDER, placeholders
from evoforge.errors import UsageError
from evoforge.genome import Genome
from evoforge.models.settings import LOCAL
from evoforge.results.agent import Agent
from evoforge.results.candidate import Candidate
from evoforge.results.summary import measures, standing
from evoforge.tasks.answerer import PROMPT

_IN_A_REQUEST = {"model", "temperature", "top_p", "max_tokens", "tool_choice"}


@dataclass(frozen=True)
class Export:
    """One elite in one form.

    Attributes:
        content: The prompt as a text, or JSON.
        missing: The parts of the harness that this form cannot carry.
        note: What the content is known to score, or why that is not known.
    """

    id: str
    format: str
    content: Any
    missing: Sequence[str]
    note: str

    @property
    def text(self) -> str:
        return self.content if isinstance(self.content, str) else json.dumps(self.content, indent=2) + "\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        target = Path(path).expanduser()
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(self.text.encode(errors="replace"))


def export(candidate: Candidate, format: str | None = None) -> Export:
    """With no format: an agent file, or the texts alone where the user's own code ran the task."""
    format = format or ("agent" if "inputs" in candidate.run.start["task"] else "prompt")
    if format not in _WRITERS:
        raise UsageError(f"There is no format {format!r}. Choose from {', '.join(_WRITERS)}.")
    content, missing = _WRITERS[format](candidate)
    if missing:
        note = (
            f"This form cannot carry {', '.join(missing)}. It is not the agent that was measured, so it has no score."
        )
    else:
        note = f"{candidate.id}: {measures(candidate)}. {standing(candidate.run, candidate)}"
    return Export(candidate.id, format, content, missing, note)


def _agent(candidate: Candidate) -> tuple[Any, list[str]]:
    return Agent.of(candidate).stored, []


def _prompt(candidate: Candidate) -> tuple[Any, list[str]]:
    """The one text as it is, or several as a JSON object. Tools' descriptions are no part of a prompt."""
    genome, task = candidate.require_genome(), candidate.run.start["task"]
    missing = _beyond(genome, carried=set())
    missing += ["the response format"] * bool(task.get("response_format")) + ["the tools"] * ("tools" in task)
    texts = {PROMPT: genome.texts[PROMPT]} if "tools" in task else dict(genome.texts)
    return next(iter(texts.values())) if len(texts) == 1 else texts, missing


def _messages(candidate: Candidate) -> tuple[Any, list[str]]:
    """The body of a chat request, in which each input is a template variable, spelt as the prompt spells it."""
    agent = Agent.of(candidate)
    genome = agent.genome
    variables = {name: f"{{{name}}}" for name in agent.inputs}
    for found in PLACEHOLDER.finditer("\n".join(genome.texts.values())):
        variables |= dict.fromkeys(placeholders(found[0], agent.inputs), found[0])
    strategy = "direct" if genome.harness.strategy == "decompose" else genome.harness.strategy
    request = agent.request(genome.with_genes(demo_count=len(genome.demos), tool_count=0, strategy=strategy), variables)
    body = {"model": (genome.harness.model or "").removeprefix("openai/"), "messages": list(request.messages)}
    for name in ("temperature", "top_p", "max_tokens", "response_format"):
        if (value := getattr(request, name)) is not None:
            body[name] = value
    if request.tools:
        body |= {"tools": list(request.tools), "tool_choice": request.tool_choice}
    if (model := agent.stored["models"]["task"][0]).get("params") and not model["name"].startswith(LOCAL):
        body |= model["params"]
    task = agent.stored["task"]
    loops = bool(task.get("agent", {}).get("run_tools"))
    carried = _IN_A_REQUEST & body.keys() | ({"demos"} if genome.demos else set())
    missing = _beyond(genome, carried if loops else carried | {"max_steps"})
    missing += ["the tools that each input brings"] * ("tools" in task and not request.tools)
    missing += ["the loop that runs the tools"] * loops
    return body, missing


def _beyond(genome: Genome, carried: set[str]) -> list[str]:
    harness = genome.harness
    genes = {gene: value for gene, value in harness.to_json().items() if not gene.startswith("demo_")}
    missing = [f"{gene}={value}" for gene, value in genes.items() if gene not in carried]
    if harness.demo_count and "demos" not in carried:
        missing.insert(0, f"the {harness.demo_count} {harness.demo_selection} demos")
    return missing


_WRITERS = {"agent": _agent, "prompt": _prompt, "messages": _messages}
