"""Resuming: whether a run may go on, and from where."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from evoforge.errors import UsageError
from evoforge.journal import Event, parse_events
from evoforge.search.archive import Archive
from evoforge.search.loop import Search
from evoforge.search.population import Variant
from evoforge.search.replay import Replay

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
    marks = list(parse_events(lines, "plan", "winner", "grid"))
    search.frozen = _frozen([*marks, {"event": "plan", "budget": vars(state.budget.limits)}])
    last = next(parse_events(lines[-1:]))
    if last.get("state") == "finished" and search.frozen:
        return False
    born = list(parse_events(lines, "candidate"))
    with state.journal.replaying():
        Replay(search, born, list(parse_events(lines, "absorbed"))).play(lines)
    iterations = sum(event["operator"] not in _NOT_ITERATIONS for event in born)
    state.budget.restore(lines, iterations, last["time"])
    state.rng.seed(f"{state.rng.random()} {len(lines)}")  # or it would propose the same children again
    stages = {event["id"]: event["stage"] for event in parse_events(lines, "stage")}
    known = state.population.candidates
    unjudged = [event for event in born if event["id"] not in stages and event["parents"]]
    search.unjudged = [
        (known[event["id"]], known[event["parents"][0]])
        for event in unjudged
        if event["id"] in known and _can_run(search, known[event["id"]])
    ]
    if grid := next((event for event in marks if event["event"] == "grid"), None):
        state.archive = Archive({axis: tuple(edges) for axis, edges in grid["ranges"].items()}, state.archive_settings)
        ids = [event["id"] for event in parse_events(lines, "estimate")]
        placed = [state.population.candidates[id] for id in dict.fromkeys(ids)]
        state.refresh(*(v for v in placed if _can_run(search, v) and state.archive.can_place(state.behaviour(v))))
    search.test_uses = (search.frozen is None) + sum(event["event"] == "winner" for event in marks)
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
