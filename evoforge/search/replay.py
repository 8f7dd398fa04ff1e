"""Rebuilding the search's state from its journal, by the code that first made it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields

from evoforge.genome import Genome, Harness
from evoforge.journal import Event, parse_events
from evoforge.models import Usage
from evoforge.search.loop import Search
from evoforge.search.memory import edit_from
from evoforge.search.population import Idea, Origin
from evoforge.search.state import OUTSIDE_SEARCH
from evoforge.tasks.protocol import Rollout

_KINDS = ("edit", "candidate", "stage", "trial", "rollout", "bandit", "guidance")
_USAGE = tuple(field.name for field in fields(Usage))


class Replay:
    """Trials whose rollouts the estimates had absorbed are passed over, so a long run is quick to take up."""

    def __init__(self, search: Search, born: Sequence[Event], absorbed: Sequence[Event]) -> None:
        self._search, self._state = search, search.state
        self._candidates = {event["id"] for event in born}
        self._effects = {name: effect for event in absorbed for name, effect in event["effects"].items()}
        self._absorbed = absorbed[-1]["rollouts"] if absorbed else 0
        self._trials: dict[str, Event] = {}

    def play(self, lines: Sequence[str]) -> None:
        for event in parse_events(lines, *_KINDS):
            self._apply(event)

    def _apply(self, event: Event) -> None:
        state, population = self._state, self._state.population
        match event["event"]:
            case "rollout":
                self._rollout(event)
            case "edit":
                population.add_idea(Idea(edit_from(event), frozenset(event["shown"]), tuple(event["arms"])), "")
                state.novelty.add(edit_from(event))
            case "candidate" if "edits" in event:
                variant = state.seed if event["id"] == state.seed.id else None
                variant = variant or population.variant(Genome.from_json(event["genome"]), event["edits"])
                variant.rate = event["rate"]
                population.add_candidate(variant, Origin(event["operator"]))
                state.evidence.mark_shown(event["shown"])
            case "candidate":
                population.reject(None, Origin(event["operator"]), "", "")
            case "stage" if event["stage"] == "trials":
                self._search.trials.admit(population.candidates[event["id"]])
            case "trial":
                population.trials.add(event["id"])
                self._trials[event["id"]] = event
            case "bandit":
                state.bandits[event["kind"]].record(event["arm"], event["progress"], event["spend"])
            case "guidance":
                self._search.meta.adopt(event["text"])

    def _rollout(self, event: Event) -> None:
        state, trials, id = self._state, self._search.trials, event["genome"]
        trials.owed = max(0.0, trials.owed - (event["purpose"] == "trial"))
        if event["purpose"] not in OUTSIDE_SEARCH:
            if self._absorbed and state.estimates.serial == self._absorbed:
                state.estimates.begin_from(self._effects)
            if state.estimates.serial < self._absorbed and id not in self._candidates:
                state.estimates.serial += 1
                state.used.add(event["example"])
                return
            if id not in state.population.variants:
                self._rebuild(self._trials[id])
        said = (event.get(key) for key in ("score", "output", "feedback", "cause", "trace"))
        usage = Usage(*map(event.__getitem__, _USAGE))
        rollout = Rollout(state.rollouts.examples[event["example"]], *said, usage)  # type: ignore[arg-type, call-arg]
        state.rollouts.remember(id, rollout, event["purpose"])

    def _rebuild(self, trial: Event) -> None:
        population = self._state.population
        base = population.variants[trial["base"]]
        harness = Harness(**trial["harness"]) if "harness" in trial else base.genome.harness
        population.add_trial(population.turned(population.toggled(base, trial["toggled"]), harness), base)
