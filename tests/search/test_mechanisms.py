"""Each mechanism does something, and can be switched off."""

import re
from collections import Counter
from random import Random

import numpy as np
import pytest
import toy
from hypothesis import given, settings
from hypothesis import strategies as st

import evoforge
from evoforge.genome import Genome
from evoforge.search.archive import Archive
from evoforge.search.bandit import Bandit
from evoforge.search.population import Variant
from evoforge.search.settings import ArchiveSettings
from evoforge.search.verdict import gain_interval

TEXT_ONLY = {"pin": ["harness"], "operators": ["reflect"]}


def stages(run):
    return Counter(candidate.stage for candidate in run.candidates.values())


def appending(lines):
    lines = iter(lines)
    return lambda prompt: f"```\n{toy.PROMPT}\n{next(lines)}\n```"


@pytest.mark.parametrize("on", [True, False])
def test_novelty_stops_an_edit_that_is_nearly_an_earlier_one(on):
    rule = "Always read the whole message twice before you give any answer at all to the customer"
    reflector = appending([rule + ".", rule.upper(), "Something else."])
    run = toy.evolve(models={"reflect": [reflector]}, search=TEXT_ONLY | {"novelty": on}, budget={"iterations": 3})
    assert stages(run)["novelty"] == on


@pytest.mark.parametrize("on", [True, False])
def test_staging_stops_a_child_that_fixes_nothing(on):
    search = TEXT_ONLY | {"staging": on, "together": False}
    run = toy.evolve(models={"reflect": [appending(["Try hard."])]}, search=search, budget={"iterations": 1})
    child = list(run.candidates)[1]
    spent = sum(event["genome"] == child and event["purpose"] != "final" for event in run.events("rollout"))
    assert spent == (3 if on else 60)


@pytest.mark.parametrize("on", [True, False])
def test_edits_are_tested_together(on):
    run = toy.evolve(search=TEXT_ONLY | {"together": on})
    assert (stages(run)["trials"] > 0) == on and run.best.test_score == 1


def test_reflection_and_crossover_can_be_switched_off():
    def used(**switches):
        search = {"operators": ["reflect", "crossover", "harness"], "bandit": False, **switches}
        return {candidate.operator for candidate in toy.evolve(search=search).candidates.values()}

    assert {"reflect", "crossover"} <= used()
    assert not {"reflect", "crossover"} & used(reflection=False, crossover=False)


@pytest.mark.parametrize("on", [True, False])
def test_parents_come_from_the_whole_archive(on):
    leader, led = None, []
    runs = [toy.evolve(search={"archive": on}, seed=seed) for seed in range(4)]
    for event in (event for run in runs for event in run.events("archive", "candidate")):
        if event["event"] == "archive":
            leader = event["elites"][0]
        elif event["parents"] and event["operator"] != "assemble":
            led.append(event["parents"][0] == leader)
    assert all(led) != on


def test_a_line_that_copies_an_example_is_dropped():
    rows = [{**row, "text": "please would you be so kind as to look at " + row["text"]} for row in toy.rows()]

    def copying(prompt):
        shown = prompt.split("Input: ")[1].splitlines()[0]
        return toy.improve(prompt).removesuffix("```") + f"Remember: {shown}\n```"

    run = toy.evolve(rows, models={"reflect": [copying]}, search=TEXT_ONLY)
    assert run.best.test_score == 1
    assert not any("Remember" in "".join(event["added"]) for event in run.events("edit"))


def test_the_bandit_follows_progress_for_the_spend_and_forgets():
    bandit = Bandit(Random(0))

    def play(progress, spend):
        picks = Counter()
        for _ in range(300):
            picks[arm := bandit.choose({"a": 1, "b": 1})] += 1
            bandit.record(arm, progress[arm], spend[arm])
        return picks

    assert play({"a": 0.02, "b": 0.02}, {"a": 10, "b": 60})["a"] > 240
    assert play({"a": 0.0, "b": 0.02}, {"a": 10, "b": 60})["b"] > 150


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 5000), st.floats(-1, 1), st.floats(-1, 1)), min_size=1, max_size=12))
def test_an_elite_is_the_best_in_its_cell_however_estimates_move(entrants):
    archive = Archive({"length": (10, 1000)}, ArchiveSettings(bins=3))
    variants = {Variant(Genome({"p": str(i)}), frozenset()): row for i, row in enumerate(entrants)}
    for when in (1, 2):
        scores = {variant: row[when] for variant, row in variants.items()}
        archive.rebuild(variants, scores.get, lambda variant: {"length": variants[variant][0]})
        best = {}
        for variant, score in scores.items():
            cell = archive.cell({"length": variants[variant][0]})
            best[cell] = max(score, best.get(cell, -1))
        assert {entry.cell: entry.objective for entry in archive.elites} == best
        assert archive.qd_score == pytest.approx(sum(best.values())) and archive.coverage == len(best) / 3


@pytest.mark.parametrize(("rows", "wins", "losses"), [(15, 0.1, 0), (40, 0.03, 0.03), (100, 0.02, 0), (100, 0.4, 0.1)])
def test_the_paired_interval_holds_with_few_disagreements(rows, wins, losses):
    draws = np.random.default_rng(0).choice([1, -1, 0], (1000, rows), p=[wins, losses, 1 - wins - losses])
    intervals = [gain_interval(draw, np.ones(rows), 1) for draw in draws]
    assert np.mean([low <= wins - losses <= high for _, low, high in intervals]) >= 0.94


def test_weights_count_in_the_gain():
    assert gain_interval([1, 0], [3, 1], 1).mean == 0.75


def test_examples_that_a_mutator_saw_never_count():
    def memorising(prompt):
        old = re.search(r"```\n(.*?)\n```", prompt, re.DOTALL)[1]
        return "\n".join(["```", old, *(f"Know {id}." for id in re.findall(r"Input: id: (\d+)", prompt)), "```"])

    def evaluator(prompt, example):
        return float(f"Know {example['id']}." in prompt)

    rows = [{"id": i, "note": "x"} for i in range(80)]
    run = evoforge.evolve("Go.", rows, evaluator=evaluator, models={"reflect": [memorising]}, verbose=False)
    assert any(event["score"] for event in run.events("rollout"))
    assert run.verdict == "rejected_no_fix" and max(elite.score for elite in run.elites) < 0.1
