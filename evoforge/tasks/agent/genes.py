"""The harness genes that can act on an agent."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from evoforge.data import Example
from evoforge.genome import Genome
from evoforge.genome.harness import TOOL_CHOICES
from evoforge.models import Gateway
from evoforge.tasks.answer_form import AnswerForm
from evoforge.tasks.prompt_genes import PromptGenes

_NEEDS_RESULTS = "acts only where tools are run. Set agent.run_tools=true"
_TURN_TOKENS = 4096  # A call may hold a whole file, however short the final answer is


class AgentGenes(PromptGenes):
    """A prompt's genes and the agent's own. `tools` is the most that one example is offered."""

    def __init__(
        self,
        demos: Sequence[Example],
        form: AnswerForm,
        gateway: Gateway,
        given: Mapping[str, Any],
        runs: bool,
        tools: int,
    ) -> None:
        self._runs, self._tools = runs, tools
        if runs:
            self.inactive = {"votes": "would repeat every tool's effects. Use plan_votes"}
        else:
            self.inactive = dict.fromkeys(("context_budget", "compaction"), _NEEDS_RESULTS)
            self.inactive |= {"retries": "does not act on calls. Use max_steps to have invalid ones sent back"}
        super().__init__(demos, form, gateway, given, structured=False)

    def seed(self, texts: Mapping[str, str]) -> Genome:
        """Where tools are not run, the seed's first calls are its answer, as in a function-calling benchmark."""
        seed = super().seed(texts)
        return seed if self._runs else seed.with_genes(max_steps=self._given.get("max_steps", 1))

    def values(self) -> dict[str, Sequence[Any]]:
        genes = super().values() | {
            "tool_choice": TOOL_CHOICES,
            "tool_count": tuple(count for count in (0, 1, 2, 3, 5, 8, 16, 32) if count < self._tools),
            "max_steps": (2, 4, 8, 16) if self._runs else (1, 2, 3),
            "context_budget": (0, 512, 2048, 8192),
            "compaction": (0.0, 0.5, 0.8),
        }
        return {gene: values for gene, values in genes.items() if len(values) > 1 and gene not in self.inactive}

    def normalise(self, genome: Genome) -> Genome:
        genome = super().normalise(genome)
        return genome if genome.harness.context_budget else genome.with_genes(**self._as_given("compaction"))

    @property
    def _divisible(self) -> bool:
        return self._runs

    def _ample(self, model: str) -> int:
        hosted = self._runs and not self._gateway.is_embedded(model)
        return max(super()._ample(model), _TURN_TOKENS * hosted)
