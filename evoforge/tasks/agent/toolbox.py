"""Which tools a request is offered, and in what words."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from evoforge.data import Example
from evoforge.genome import Genome, digest
from evoforge.tasks.demos import Index
from evoforge.tasks.tools import Tool

_RECURRING = 5  # A description that fewer train examples carry cannot be shown to have improved.


class Toolbox:
    """
    Attributes:
        shared: The tools that every example is offered.
        carried: Tools that many examples bring with them. Their descriptions evolve too; rarer ones stay as they are.
    """

    def __init__(self, shared: Iterable[Tool], carried: Iterable[Tool] = ()) -> None:
        self.shared = {tool.name: tool for tool in shared}
        self.carried = {tool.name: tool for tool in carried}
        self.evolving = self.shared | self.carried

    @classmethod
    def gather(cls, shared: Sequence[Tool], train: Sequence[Example]) -> Toolbox:
        every = [Tool(definition) for example in train for definition in example.tools]
        keys = [digest(tool.definition) for tool in every]
        tools, taken = dict(zip(keys, every, strict=True)), {tool.name for tool in shared}
        recurring = [tools[key] for key, times in Counter(keys).most_common() if times >= min(_RECURRING, len(train))]
        commonest = {tool.name: tool for tool in reversed(recurring) if tool.name not in taken}
        return cls(shared, reversed(commonest.values()))

    @property
    def texts(self) -> dict[str, str]:
        return {name: text for tool in self.evolving.values() for name, text in tool.texts.items()}

    def available(self, example: Example) -> dict[str, Tool]:
        return {tool.name: tool for tool in map(Tool, example.tools)} | self.shared

    def offered(self, genome: Genome, example: Example) -> dict[str, Tool]:
        """The tools that are switched on and routed to this example, as the genome describes them."""
        tools = [
            tool.described_by(genome.texts) if self.evolving.get(name) == tool else tool
            for name, tool in self.available(example).items()
            if name not in genome.tools_off
        ]
        if 0 < genome.harness.tool_count < len(tools):
            routed = {tool.name for tool in nearest(tools, example, genome.harness.tool_count)}
            tools = [tool for tool in tools if tool.name in routed or tool.given_name == "set_priority"]
        return {tool.name: tool for tool in tools}


def nearest(tools: Sequence[Tool], example: Example, count: int) -> list[Tool]:
    """The tools whose names and descriptions are most like the input."""
    words = tuple(" ".join(f"{_words(name)} {text}" for name, text in tool.texts.items()) for tool in tools)
    return [tools[row] for row in _index(words).search(example, [], count)] if tools else []


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", re.split("[:.]", name)[-1])


@lru_cache(maxsize=64)
def _index(texts: tuple[str, ...]) -> Index:
    return Index([Example(str(row), {"text": text}) for row, text in enumerate(texts)])
