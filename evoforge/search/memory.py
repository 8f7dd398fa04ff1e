"""Memory across runs: starting from what earlier runs found."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from evoforge.data import Splits
from evoforge.genome import Edit, Genome, edits_between
from evoforge.journal import Event, journal_lines, parse_events
from evoforge.mutation import Proposal, Scope
from evoforge.mutation.guards import objection
from evoforge.search.breeding import Breeder
from evoforge.search.gate import Passed
from evoforge.search.meta import Meta
from evoforge.search.population import Origin
from evoforge.search.state import State

_ELITES = 6  # taken from each earlier run


class Memory:
    """Earlier runs' journals. Nothing in them is trusted as a score: their elites are raced like any child."""

    def __init__(self, folders: Sequence[str]) -> None:
        self._runs = {folder: list(parse_events(journal_lines(Path(folder).expanduser()))) for folder in folders}

    def without_seen_test_rows(self, splits: Splits) -> Splits:
        """A test row that an earlier search learned from is no longer sealed."""
        seen = {e["id"] for run in self._runs.values() for e in _of(run, "example") if e["split"] != "test"}
        return replace(splits, test=[example for example in splits.test if example.id not in seen])

    def recall(self, state: State, meta: Meta, identity: Mapping[str, Any]) -> None:
        """Take over the bandits' evidence and the last guidance, and on the same task the edits that failed."""
        for run in self._runs.values():
            for event in _of(run, "bandit"):
                state.bandits[event["kind"]].record(event["arm"], event["progress"], event["spend"])
            for event in _of(run, "guidance")[-1:]:
                meta.adopt(event["text"])
            if all(run[0][key] == value for key, value in identity.items()):
                failed = {event["edit"] for event in _of(run, "worth") if event["mean"] < 0}
                smoked = {event["id"] for event in _of(run, "stage") if event["stage"] == "smoke"}
                for event in _of(run, "edit"):
                    if event["id"] in failed or event["candidate"] in smoked:
                        state.novelty.add(edit_from(event))

    async def race_elites(self, state: State, scope: Scope, breeder: Breeder) -> None:
        for folder, run in self._runs.items():
            candidates = {event["id"]: event for event in _of(run, "candidate")}
            shown = {event["id"]: event["shown"] for event in _of(run, "edit")}
            ids = [id for event in _of(run, "archive")[-1:] for id in event["elites"][:_ELITES]]
            for id in ids:
                genome = _fitted(Genome.from_json(candidates[id]["genome"]), state.seed.genome, scope)
                if genome.id in state.population.variants:
                    continue
                seen = sorted({example for edit in candidates[id]["edits"] for example in shown[edit]})
                origin = Origin("memory", [state.seed.id], reasoning=f"The elite {id} of {folder}.", shown=seen)
                if reason := objection(scope, state.seed.genome, genome, state.settings.max_chars):
                    state.population.reject(genome, origin, "guard", reason)
                    continue
                passed = Passed(genome, edits_between(state.seed.genome, genome))
                await breeder.judge(
                    breeder.admit(state.seed, passed, origin, (), state.seed.rate),
                    state.seed,
                    Proposal(genome),
                    whole=True,
                )


def edit_from(event: Event) -> Edit:
    return Edit(event["target"], *(tuple(event[key]) for key in ("removed", "added", "after")))


def _fitted(genome: Genome, seed: Genome, scope: Scope) -> Genome:
    """As much of an earlier genome as this run's texts, genes and train examples allow."""
    genes = {gene: value for gene, value in vars(genome.harness).items() if value in scope.genes.get(gene, ())}
    fitted = seed.with_texts({name: genome.texts[name] for name in scope.texts if name in genome.texts})
    fitted = replace(fitted, tools_off=tuple(name for name in genome.tools_off if f"tool:{name}" in scope.texts))
    if scope.demos:
        train = {example.id for example in scope.train}
        fitted = fitted.with_demos(tuple(id for id in genome.demos if id in train))
    return scope.task.normalise(fitted.with_genes(**genes))


def _of(run: Sequence[Event], kind: str) -> list[Event]:
    return [event for event in run if event["event"] == kind]
