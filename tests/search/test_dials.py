"""Trials turn several genes at once, and only those that the search may change."""

from statistics import fmean

import pytest
import toy
from harnesses import ROWS, WORLDS, Rules, World

import evoforge
from evoforge.data import Splits
from evoforge.genome.harness import DIALS
from evoforge.search import estimates


def search(rules, seed, rollouts=500, out=None, **settings):
    world = World(rules, seed)
    options = {"budget": {"rollouts": rollouts}, "search": settings, "seed": seed, "verbose": False}
    options |= {"out": out, "resume": "auto"} if out else {}
    return world, evoforge.evolve(data=Splits(ROWS[:900], ROWS[900:]), task=world, **options)


def turned(run):
    return {gene for event in run.events("trial") for gene in event.get("harness", ()) if gene in DIALS}


def test_genes_that_each_add_a_little_are_found_together():
    def mean_score(together):
        found = (search(WORLDS["breaks the format"], seed, together=together) for seed in range(5))
        return fmean(world.true_score(run.best.genome.harness) for world, run in found)

    assert mean_score(together=True) > mean_score(together=False) + 0.05


def test_rollouts_outweigh_the_belief_that_demos_help():
    harmful = Rules(0.5, (-0.4, -0.5, -0.6, -0.7, -0.8, -0.9), unrest=0)
    assert [search(harmful, seed)[1].best.genome.harness.demo_count for seed in range(4)] == [0] * 4


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, set(DIALS)),
        ({"pin": ["votes", "demos"]}, {"temperature", "retries"}),
        ({"operators": ["demos"]}, {"demo_count", "demo_selection"}),
        ({"together": False}, set()),
    ],
)
def test_only_dials_that_may_change_are_turned(settings, expected):
    assert turned(search(WORLDS["anything may matter"], 0, **settings)[1]) == expected


def test_without_staging_a_child_with_dials_still_gets_the_longest_race():
    run = toy.evolve(search={"operators": ["demos"], "staging": False}, budget={"iterations": 1})
    child = list(run.candidates)[1]
    assert sum(event["genome"] == child and event["purpose"] == "race" for event in run.events("rollout")) == 60


def test_a_run_with_no_edits_resumes_after_it_outgrows_its_window(tmp_path, monkeypatch):
    monkeypatch.setattr(estimates, "_WINDOW", 300)
    monkeypatch.setattr(evoforge.Run, "report", lambda run: None)
    assert any(search(WORLDS["copies its demos"], 0, 600, tmp_path)[1].events("absorbed"))
    world, run = search(WORLDS["copies its demos"], 0, 900, tmp_path)
    assert run.spent["rollouts"] > 800 and world.true_score(run.best.genome.harness) > world.best() - 0.05


def test_a_candidate_says_which_dials_the_trials_favoured():
    run = toy.evolve(search={"operators": ["demos"]})
    assembled = [event for event in run.events("candidate") if event["operator"] == "assemble"]
    assert assembled and all("Trials favour demo_" in event["reasoning"] for event in assembled)


def test_where_no_gene_matters_the_winners_estimate_flatters_little():
    found = (search(WORLDS["nothing matters"], seed) for seed in range(12))
    assert fmean(run.best.score - world.true_score(run.best.genome.harness) for world, run in found) < 0.04
