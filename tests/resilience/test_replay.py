"""Whatever the run, and wherever its journal is cut, resuming rebuilds the same search."""

import json
import random
import re
import tempfile
from pathlib import Path
from unittest import mock

import pytest
import toy
from forked import paid_twice, recorded
from hypothesis import given, settings
from hypothesis import strategies as st

import evoforge
from evoforge.models import Reply
from evoforge.results import spend
from evoforge.search.loop import Search


async def rewriter(messages) -> Reply:
    """Also replaces and drops lines, so that edits compete for a place."""
    prompt = messages[0]["content"]
    rng, lines = random.Random(prompt), re.search(r"```\n(.*?)\n```", toy.improve(prompt), re.DOTALL)[1].split("\n")
    lines[rng.randrange(len(lines))] = rng.choice([f"Mind point {rng.randrange(999)} first.", lines[-1]])
    return toy.metered("Reworked.\n```\n" + "\n".join(dict.fromkeys(lines)) + "\n```", messages)


def memory_of(search):
    state = search.state
    return {
        "variants": {
            id: (v.genome, v.edits, [e.id for e in state.not_run(v)])
            for id, v in state.population.variants.items()
            if id in state.rollouts.results or id in state.population.candidates
        },
        "candidates": list(state.population.candidates),
        "ideas": {id: vars(idea) for id, idea in state.population.ideas.items()},
        "rollouts": {id: dict(done) for id, done in state.rollouts.results.items()},
        "spent": (state.budget.spent.rollouts, state.budget.spent.tokens, round(state.budget.spent.usd, 9)),
        "open edits": set(search.trials.assembler.open),
    }


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.sampled_from([1, 8, 24]), st.sampled_from([[], ["demos", "harness"]]), st.randoms())
def test_replay_restores_the_state_and_a_cut_loses_nothing_before_it(seed, concurrency, pin, rng):
    seen, run_search = [], Search.run

    async def watched(search, identity):
        seen.append(memory_of(search))
        await run_search(search, identity)
        seen.append(memory_of(search))

    with tempfile.TemporaryDirectory() as name, mock.patch.object(Search, "run", watched):
        out, options = Path(name), {"seed": seed, "concurrency": concurrency, "search": {"pin": pin}}

        def resumed(data):
            (out / "journal.jsonl").write_bytes(data)
            return toy.evolve(out=out, resume="auto", models={"reflect": [rewriter]}, **options)

        resumed(b"")
        whole = recorded(out)
        resumed(whole[:-5])
        assert seen[1] == seen[2] == seen[3]

        searching = whole.index(b'{"event":"plan"')
        for at in (
            rng.randrange(searching),
            rng.randrange(searching, len(whole)),
            rng.randrange(searching, len(whole)),
        ):
            run = resumed(whole[:at])
            assert recorded(out).startswith(whole[: whole.rfind(b"\n", 0, at) + 1]) and not paid_twice(out)
            assert run.verdict and run.spent["rollouts"] <= 400 and len(list(run.events("example"))) == 240
            ids = [event["id"] for event in run.events("candidate")]
            assert len(ids) == len(set(ids))


@pytest.mark.parametrize("model", [toy.model, lambda messages: toy.classify(messages)])
def test_subtotals_change_no_figure_at_any_line(model, monkeypatch):
    monkeypatch.setattr(spend, "_TALLY_EVERY", 50)
    lines = toy.evolve(models={"task": [model]}, budget={"rollouts": 80}, concurrency=8).lines
    assert sum(json.loads(line)["event"] == "tally" for line in lines) > 3
    for end in range(240, len(lines), 3):
        plain = [line for line in lines[:end] if not line.startswith('{"event":"tally"')]
        found, summed = (evoforge.Run(each).spent | {"seconds": 0} for each in (lines[:end], plain))
        assert found == pytest.approx(summed)
