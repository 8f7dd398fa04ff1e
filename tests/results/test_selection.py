import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openai_server import OpenAIServer
from phrase_sets import SETS, fault, labelled

from evoforge import UsageError
from evoforge.genome import Genome
from evoforge.results import Run
from evoforge.results.selection import NotUnderstood, read_phrase

NO_MODELS = {"task": [], "reflect": [], "holdout": [], "price": None}
BEYOND_THE_RULES = {"the finance team is breathing down my neck"}


def archive(*elites, verdict=None, winner=0, challenger=None, gain=0.1, labels=(), models=NO_MODELS):
    """A run of (score, cost, latency, tokens[, error]), with the ids 0, 1, ... The first is the seed."""
    events = [{"event": "run", "format": 1, "task": {"labels": labels}, "config": {"models": models}}]
    for id, (score, cost, latency, tokens, *error) in enumerate(elites):
        origin = {"operator": "reflect", "parents": [], "reflector": None, "reasoning": ""}
        events.append({"event": "candidate", "id": str(id), "genome": Genome({"p": str(id)}).to_json(), **origin})
        behaviour = {"cost": cost, "latency": latency, "tokens": tokens, "length": 100 - id}
        events.append({"event": "estimate", "id": str(id), "score": score, "error": sum(error), **behaviour})
    events.append({"event": "archive", "elites": [str(id) for id in range(len(elites))]})
    if verdict:
        events.append({"event": "winner", "winner": str(winner), "challenger": challenger and str(challenger)})
        events.append({"event": "verdict", "verdict": verdict, "test": {}, "gain": {"mean": gain}})
        events.append({"event": "end", "state": "finished", "spent": {}})
    return Run([json.dumps(event, separators=(",", ":")) for event in events])


MIXED = archive(
    (0.05, 1e-6, 0.01, 5),  # the least of everything, and useless
    (0.70, 1e-4, 2.0, 300),
    (0.70, 4e-3, 0.2, 300),
    (0.70, 4e-3, 2.0, 40),
    (0.95, 1e-2, 4.0, 2000),
    (0.91, 3e-4, 3.0, 500),
)


@pytest.mark.parametrize("path", SETS, ids=lambda path: path.stem)
def test_labelled_phrases_are_read_by_rule(path):
    faults = {row[0]: why for row in labelled(path) if (why := fault(*row))}
    assert all(phrase in BEYOND_THE_RULES and why == "refused" for phrase, why in faults.items()), faults


@pytest.mark.parametrize(
    ("phrase", "id"),
    [
        ("cheap", "1"),
        ("fast", "2"),
        ("concise", "3"),
        ("best", "4"),
        ("verbose", "4"),
        ("I'm broke but need precision", "5"),
        ("at most $1 per 1,000 calls", "5"),
        ("under 300 ms", "2"),
        ("cheapest that scores at least 0.92", "4"),
    ],
)
def test_each_wish_finds_its_elite(phrase, id):
    choice = MIXED.select(phrase)
    assert choice.id == id
    assert sum(choice.weights.values()) == pytest.approx(1)
    assert id not in [other.id for other in choice.runners_up]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.tuples(st.floats(-3, 90), *[st.floats(0, 50)] * 3, st.floats(0, 1)), min_size=1, max_size=12),
    st.sampled_from(["cheap", "fast", "best", "concise", "verbose", "fast and accurate", "cheap, under 20 s"]),
)
def test_the_choice_is_never_beaten_on_every_axis_and_keeps_the_limits(elites, phrase):
    if "20 s" in phrase and all(elite[2] > 20 for elite in elites):
        return
    own = elites[int(archive(*elites).select(phrase).id)]
    assert own[2] <= 20 or "20 s" not in phrase
    for other in elites:
        assert not (other[:4] != own[:4] and other[0] >= own[0] and all(other[i] <= own[i] for i in (1, 2, 3)))


def test_a_large_front_gives_its_nearest_neighbours():
    run = archive(*[(0.8, 1.02**step, 1.02**-step * 1000, 10) for step in range(301)])
    assert [c.id for c in (run.select("cheap"), *run.select("cheap").runners_up)] == ["0", "1", "2", "3"]
    assert run.select("cheap and fast").id == "150"


def test_guessing_is_useless_however_high_it_scores():
    elites = (0.5, 1e-6, 1, 10), (0.9, 1e-3, 1, 10)
    assert archive(*elites, labels=["yes", "no"]).select("cheap").id == "1"


def test_best_follows_the_verdict():
    elites = (0.6, 2, 2, 20), (0.8, 1, 1, 10), (0.85, 3, 3, 30)
    assert archive(*elites, verdict="accepted", winner=1).select("best").id == "1"
    regressed = archive(*elites, verdict="rejected_regression", winner=1, gain=-0.4)
    assert regressed.select("best").id == regressed.select("cheap").id == "0"
    kept = archive(*elites, verdict="rejected_no_fix", challenger=1)
    assert kept.select("best").id == "0"
    assert kept.select("cheap").id == "1"
    assert "unproven" in str(kept.select("cheap"))


def test_a_lucky_estimate_from_few_rollouts_does_not_lead():
    assert archive((0.8, 1, 1, 1, 0.02), (0.85, 2, 2, 2, 0.2)).select("best").id == "0"


def test_unmet_limits_name_the_closest():
    with pytest.raises(UsageError, match=r"No elite meets .* closest is 2: .*200 ms"):
        MIXED.select("under 150 ms and at least 60% accurate")


def test_what_was_not_measured_has_a_stand_in_but_no_limit():
    run = archive((0.8, None, None, None), (0.78, None, None, None))
    assert run.select("cheap").id == "1"
    assert "length" in str(run.select("cheap"))
    with pytest.raises(UsageError, match="did not measure latency"):
        run.select("under 1 s")


@pytest.mark.parametrize("phrase", ["", "?!", "purple elephants", "cheap, under $50 a month", "fast, under 0,5 s"])
def test_with_no_model_a_strange_phrase_is_refused(phrase):
    with pytest.raises(NotUnderstood, match="not understood"):
        MIXED.select(phrase)


def test_the_standard_wording_reads_back_as_itself():
    for phrase, wishes, _ in labelled(SETS[0]):
        if wishes != "?" and phrase not in BEYOND_THE_RULES:
            assert str(read_phrase(str(read_phrase(phrase)))) == str(read_phrase(phrase))


def test_only_a_strange_phrase_goes_to_the_runs_hosted_model():
    with OpenAIServer(lambda body: 'Sure: {"cost": 1, "limits": {"latency": 2.5}}') as server:
        models = {**NO_MODELS, "reflect": [{"name": "openai/reader", "api_base": server.url}], "price": 0}
        run = archive((0.9, 2, 1, 1), (0.8, 1, 2, 1), (0.8, 0.1, 3, 1), models=models)
        assert run.select("fast").id == "0"
        assert not server.requests
        choice = run.select("the finance team is breathing down my neck")
    assert (choice.id, choice.priority.reader, len(server.requests)) == ("1", "openai/reader", 1)


@pytest.mark.parametrize("reply", ["{}", "no idea", "[1]", '{"cost": "high"}', '{"cost": -1}', '{"limits": {"x": 1}}'])
def test_a_model_that_finds_nothing_leads_to_no_guess(reply):
    with pytest.raises(NotUnderstood):
        MIXED.select("purple elephants", model=lambda messages: reply)


def test_select_prints_json_without_heavy_imports(run):
    words = [sys.executable, "-X", "importtime", "-m", "evoforge", "select", run.folder, "cheap", "--json"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    found = json.loads(done.stdout)
    assert found["cost"] == run.candidate(found["id"]).cost
    assert max(found["weights"], key=found["weights"].get) == "cost"
    assert "numpy" not in done.stderr
