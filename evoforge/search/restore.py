"""Resuming: rebuilding the search's state from its journal."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from evoforge.errors import UsageError
from evoforge.genome import Genome
from evoforge.journal import Event, parse_events
from evoforge.models import Usage
from evoforge.search.archive import Archive
from evoforge.search.loop import Search
from evoforge.search.memory import edit_from
from evoforge.search.population import Idea, Origin, Variant
from evoforge.tasks.protocol import Rollout

_NOT_ITERATIONS = ("seed", "assemble", "memory")


def is_same_job(lines: Sequence[str], identity: Mapping[str, Any]) -> bool:
    """Refuse to go on if recorded scores would no longer mean the same.

    Before the first score, a mistake such as a misspelt model or a broken metric may be put right. Then it is False.
    """
    start, now = next(parse_events(lines[:1], "run"), None), json.loads(json.dumps(identity, default=str))
    if start is None:
        raise UsageError("The journal in out= does not begin with a run. Choose another out=.")
    model = start["seed"]["harness"].get("model")
    changes = {
        "the data": start["data"] != now["data"],
        "the metric": start["task"].get("metric") != now["task"].get("metric"),
        "the task": start["task"] != now["task"],
        "the seed's text": start["seed"]["texts"] != now["seed"]["texts"],
        f"the first of models.task, which was {model},": model != now["seed"]["harness"].get("model"),
        "the seed's harness": start["seed"] != now["seed"],
    }
    changed = next((name for name, differs in changes.items() if differs), None)
    if changed and (changes["the data"] or any(parse_events(lines, "rollout"))):
        raise UsageError(
            f"This run cannot go on: {changed} has changed. Put it back, or start a new run in another out=, "
            "where search.memory=[this run] carries the elites over."
        )
    return changed is None


def restore(search: Search, lines: Sequence[str]) -> bool:
    """Replay the journal into a new search. False if the run is finished, and its budget has not been raised."""
    state = search.state
    events = list(parse_events(lines))
    last = {event["event"]: event for event in events}
    search.frozen = _frozen([*events, {"event": "plan", "budget": vars(state.budget.limits)}])
    if events[-1].get("state") == "finished" and search.frozen:
        return False
    with state.journal.replaying():
        for event in events:
            _replay(search, event)
    born = [event for event in events if event["event"] == "candidate"]
    state.budget.restore(events, iterations=sum(event["operator"] not in _NOT_ITERATIONS for event in born))
    state.rng.seed(f"{state.rng.random()} {len(lines)}")  # or it would propose the same children again
    stages = {event["id"]: event["stage"] for event in events if event["event"] == "stage"}
    known = state.population.candidates
    unjudged = [event for event in born if event["id"] not in stages and event["parents"]]
    search.unjudged = [
        (known[event["id"]], known[event["parents"][0]])
        for event in unjudged
        if event["id"] in known and _can_run(search, known[event["id"]])
    ]
    if "grid" in last:
        state.archive = Archive(
            {axis: tuple(edges) for axis, edges in last["grid"]["ranges"].items()}, state.archive_settings
        )
        ids = [event["id"] for event in events if event["event"] == "estimate"]
        placed = [state.population.candidates[id] for id in dict.fromkeys(ids)]
        state.refresh(*(v for v in placed if _can_run(search, v) and state.archive.can_place(state.behaviour(v))))
    search.test_uses = (search.frozen is None) + sum(event["event"] == "winner" for event in events)
    return True


def _frozen(events: Sequence[Event]) -> Event | None:
    """The last choice of a winner, unless a limit has been raised since."""
    winner: Event | None = None
    limits: Mapping[str, float | None] = {}
    for event in events:
        if event["event"] == "winner":
            winner = event
        elif event["event"] == "plan":
            new = event["budget"]
            if any(old is not None and (new[unit] is None or new[unit] > old) for unit, old in limits.items()):
                winner = None
            limits = new
    return winner


def _can_run(search: Search, variant: Variant) -> bool:
    """False once a model that it uses has been taken off the run's lists."""
    harness, gateway = variant.genome.harness, search.scope.gateway
    return harness.model in (None, *gateway.task) and harness.planner in (None, *gateway.task, *gateway.reflect)


def _replay(search: Search, event: Event) -> None:
    state, population = search.state, search.state.population
    match event["event"]:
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
            search.trials.admit(population.candidates[event["id"]])
        case "trial":
            base = population.variants[event["base"]]
            population.add_trial(population.toggled(base, event["toggled"]), base)
        case "rollout":
            usage = Usage(*(event[field.name] for field in fields(Usage)))
            said = (event.get(key) for key in ("score", "output", "feedback", "cause", "trace"))
            rollout = Rollout(state.rollouts.examples[event["example"]], *said, usage)  # type: ignore[arg-type, call-arg]
            state.rollouts.remember(event["genome"], rollout, event["purpose"])
            search.trials.owed = max(0.0, search.trials.owed - (event["purpose"] == "trial"))
        case "bandit":
            state.bandits[event["kind"]].record(event["arm"], event["progress"], event["spend"])
        case "guidance":
            search.meta.adopt(event["text"])
