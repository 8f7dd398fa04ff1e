import random
import re

import toy

import evoforge
from evoforge.data import DataSettings

TEXT_ONLY = {"pin": ["harness"], "operators": ["reflect"]}


def useless(prompt):
    return f"```\n{toy.PROMPT}\nSay Z whatever happens.\n```"


def test_a_new_run_starts_from_an_earlier_archive(tmp_path):
    toy.evolve(out=tmp_path)
    run = toy.evolve(search={"memory": [tmp_path], "operators": ["prune"]}, budget={"rollouts": 200})
    assert run.best.test_score == 1 and "memory" in {c.operator for c in run.lineage()}


def test_rows_that_an_earlier_search_saw_are_not_used_as_test(tmp_path):
    seen = {e["id"] for e in toy.evolve(out=tmp_path).events("example") if e["split"] != "test"}
    run = toy.evolve(DataSettings(toy.rows(), split_seed=1), search={"memory": [tmp_path]})
    tested = {event["example"] for event in run.events("rollout") if event["split"] == "test"}
    assert tested and not tested & seen


def test_edits_that_failed_are_skipped(tmp_path):
    first = toy.evolve(out=tmp_path, models={"reflect": [useless]}, search=TEXT_ONLY, budget={"iterations": 1})
    assert list(first.candidates.values())[1].stage != "novelty"
    search = TEXT_ONLY | {"memory": [tmp_path]}
    again = toy.evolve(models={"reflect": [useless]}, search=search, budget={"iterations": 1})
    assert list(again.candidates.values())[-1].stage == "novelty"


def test_a_new_run_begins_from_the_bandits_evidence(tmp_path):
    models = {"reflect": [useless, toy.reflector]}
    toy.evolve(out=tmp_path, models=models, search=TEXT_ONLY)
    journal = tmp_path / "journal.jsonl"  # without its elites, which would leave no failure to reflect on
    journal.write_text(re.sub(r'{"event":"archive".*\n', "", journal.read_text()))

    def useless_choices(**memory):
        options = {"search": TEXT_ONLY | memory, "budget": {"iterations": 1, "rollouts": 60}}
        runs = [toy.evolve(models=models, seed=seed, **options) for seed in range(20)]
        return sum(list(run.candidates.values())[1].reflector == "python/useless" for run in runs)

    assert useless_choices(memory=[tmp_path]) <= 3 < useless_choices()


def test_the_reflection_prompt_is_evolved_competes_and_is_carried_on(tmp_path):
    rng, advice = random.Random(0), "Name the topic."

    def evaluator(candidate, example):
        return float(f"Know {example['topic']}." in candidate and rng.random() > 0.02 * candidate.count("Noise")), ""

    def reflector(prompt):
        if "An editor improves" in prompt:
            assert "Know" in prompt.split("measured to help")[1].split("did not help")[0]
            return f"```\n{advice}\n```"
        old, topics = re.search(r"```\n(.*?)\n```", prompt, re.DOTALL)[1], re.findall(r"topic: (\d+)", prompt)
        lines = [f"Know {topics[0]}." if topics else "", f"Noise {rng.random()}."]
        return "\n".join(["```", old, *lines, "```"])

    def evolve(**options):
        data = [{"id": i, "topic": i % 25} for i in range(600)]
        models = {"reflect": [reflector]}
        return evoforge.evolve("Go.", data, evaluator=evaluator, models=models, verbose=False, **options)

    first = evolve(out=tmp_path, search={"operators": ["reflect"]})
    [guidance] = first.events("guidance")
    assert guidance["text"] == advice
    assert {"reflect", guidance["arm"]} <= {candidate.operator for candidate in first.candidates.values()}
    assert evolve(search={"memory": [tmp_path]}, budget={"rollouts": 100}).last("guidance")["text"] == advice
    assert evolve(search={"operators": ["reflect"], "meta": False}).last("guidance") is None
