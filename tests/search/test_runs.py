import json
from collections import Counter

import pytest
import toy

import evoforge
from evoforge import CallFailed, UsageError
from evoforge.models import Reply
from evoforge.mutation import OPERATORS, Operator, Proposal


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return toy.evolve(out=tmp_path_factory.mktemp("run"), budget={"rollouts": 800})


def genomes(run):
    return [candidate.genome for candidate in run.candidates.values() if candidate.rollouts]


def test_improves_the_seed_and_fills_cells(run):
    assert run.verdict == "accepted"
    assert run.best.test_score == 1 and run.seed.test_score < 0.4
    assert len(run.elites) >= 3
    assert evoforge.load(run.folder).status() == run.status()


def test_every_candidate_has_its_lineage_and_its_stage(run):
    for candidate in list(run.candidates.values())[1:]:
        assert candidate.parents and run.lineage(candidate.id)[0] is run.seed
        assert candidate.operator in (*OPERATORS, "assemble")
        assert candidate.reason != "it was being evaluated"
    reflected = next(candidate for candidate in run.candidates.values() if candidate.operator == "reflect")
    assert (reflected.reflector, reflected.reasoning) == ("python/reflector", "Rules were missing.")


def test_the_test_set_is_opened_only_after_the_winner_is_frozen(run):
    events = list(run.events("rollout", "winner"))
    frozen = next(i for i, event in enumerate(events) if event["event"] == "winner")
    assert {event["split"] for event in events[:frozen]} == {"train", "val"}
    assert {(e["split"], e["genome"]) for e in events[frozen + 1 :]} == {("test", run.seed.id), ("test", run.best.id)}


def test_mutators_and_demos_use_train_only(run):
    train = {event["id"] for event in run.events("example") if event["split"] == "train"}
    used = {id for e in run.events("candidate") for id in (*e["shown"], *(e["genome"] or {}).get("demos", ()))}
    assert used and used <= train


def test_no_rollout_is_paid_for_twice(run):
    pairs = Counter((event["genome"], event["example"]) for event in run.events("rollout"))
    assert max(pairs.values()) == 1 and len(pairs) == run.spent["rollouts"]


def test_an_elite_is_the_best_estimate_in_its_cell(run):
    assert len({tuple(elite.cell) for elite in run.elites}) == len(run.elites)
    for elite in run.elites:
        rivals = [c.objective for c in run.candidates.values() if c.cell == elite.cell]
        assert elite.objective == pytest.approx(max(rivals), abs=0.002)
    assert [elite.objective for elite in run.elites] == pytest.approx(
        sorted((elite.objective for elite in run.elites), reverse=True), abs=0.002
    )


def test_one_seed_gives_one_lineage():
    def lineage(seed):
        return [(c.id, c.parents, c.operator, c.stage) for c in toy.evolve(seed=seed).candidates.values()]

    assert lineage(3) == lineage(3) != lineage(4)


def test_a_prompt_only_result_is_one_setting_away():
    run = toy.evolve(search={"pin": ["harness"]})
    assert {genome.harness for genome in genomes(run)} == {run.seed.genome.harness}
    assert run.best.test_score == 1
    worth = {event["edit"]: event for event in run.events("worth")}
    rule = next(event for event in run.events("edit") if "For crash say D" in "".join(event["added"]))
    assert 0 < worth[rule["id"]]["mean"] < worth[rule["id"]]["high"]


def test_a_pinned_text_and_gene_never_change():
    run = toy.evolve(search={"pin": ["prompt", "demo_count"]}, harness={"demo_count": 2})
    assert {(genome.texts["prompt"], genome.harness.demo_count) for genome in genomes(run)} == {(toy.PROMPT, 2)}
    assert run.best.genome.harness.demo_selection != "fixed"


@pytest.mark.parametrize("target", [0.6, 1.0])
def test_stops_at_a_target(target):
    run = toy.evolve(search={"target": target}, budget={"rollouts": 5000})
    assert run.last("winner")["stopped"] == "the target is reached"
    assert run.best.test_score >= target and run.spent["rollouts"] < 1500


def test_sixty_examples_are_enough_and_do_not_use_up_a_large_budget():
    run = toy.evolve(toy.rows(60), budget={"rollouts": 100_000})
    assert run.verdict == "accepted" and run.spent["rollouts"] < 1500


def test_verdicts_where_there_is_nothing_to_do_or_nothing_to_test():
    perfect = "\n".join(f"For {topic} say {label}." for topic, label in toy.TOPICS.items())
    assert toy.evolve(prompt=perfect).verdict == "skipped_all_clean"
    assert toy.evolve(models={"reflect": []}, search={"pin": ["harness"]}).verdict == "skipped_no_llm"
    assert toy.evolve({"path": toy.rows(), "test_fraction": 0}).verdict == "untested"


@pytest.mark.parametrize("seed", [0, 6])
def test_the_seed_is_kept_when_nothing_helps(seed):
    run = toy.evolve(models={"task": [lambda messages: "A"]}, seed=seed)
    assert run.verdict == "rejected_no_fix" and run.best is run.seed
    assert run.challenger is not None and run.challenger.test_score is None


@pytest.mark.parametrize(
    ("test_label", "verdict"),
    [(lambda row: "A", "rejected_regression"), (lambda row: "Z", "rejected_overfitting")],
)
def test_a_gain_that_the_test_set_does_not_share_is_rejected(test_label, verdict):
    test = [{"text": "new " + row["text"], "label": test_label(row)} for row in toy.rows(60, seed=1)]
    assert toy.evolve({"train": toy.rows(), "test": test}).verdict == verdict


def test_a_gain_that_reverses_on_a_held_out_model_is_marked():
    async def easily_confused(messages) -> Reply:
        plain = len(messages) == 2 and messages[0]["content"] == toy.PROMPT
        return toy.metered("A" if plain else "?", messages)

    run = toy.evolve(models={"holdout": [easily_confused]}, budget={"rollouts": 800})
    assert run.best.model_specific is True
    assert {e["purpose"] for e in run.events("rollout") if e["model"] == "python/easily_confused"} == {"holdout"}


def test_outages_are_never_scores():
    calls = Counter()

    async def flaky(messages) -> Reply:
        calls["all"] += 1
        if calls["all"] % 5 == 0:
            raise CallFailed("down")
        return await toy.model(messages)

    run = toy.evolve(models={"task": [flaky]})
    assert run.last("error") and run.best.test_score == 1


def test_the_grounded_objective_makes_cost_count():
    run = toy.evolve(archive={"objective": "grounded", "cost_penalty": 1e6, "latency_penalty": 0})
    assert run.best is run.seed
    assert run.seed.objective == pytest.approx(run.seed.score - 1e6 * run.seed.cost)


def test_axes_and_bins_come_from_settings():
    run = toy.evolve(archive={"axes": ["tokens", "length"], "bins": 2, "ranges": {"tokens": [10, 1000]}})
    edges = run.last("grid")["edges"]
    assert list(edges) == ["tokens", "length"] and edges["tokens"] == pytest.approx([10, 100, 1000])
    assert run.status()["coverage"] == len(run.elites) / 4


def test_a_users_operator_joins_the_search():
    class AllRules(Operator):
        name = "all_rules"

        async def mutate(self, brief):
            rules = "".join(f"\nFor {topic} say {label}." for topic, label in toy.TOPICS.items())
            return Proposal(brief.parent.with_texts({"prompt": toy.PROMPT + rules}))

    run = toy.evolve(search={"operators": []}, operators=[lambda scope: AllRules()])
    assert run.best.test_score == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": {"rollout": 5}}, "Did you mean budget.rollouts"),
        ({"search": {"pin": ["temprature"]}}, "no text or gene"),
        ({"search": {"operators": ["magic"]}}, "no operator 'magic'"),
        ({"archive": {"axes": ["joy"]}}, "no axis 'joy'"),
        ({"concurency": 2}, "Did you mean concurrency"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(tmp_path, options, message):
    with pytest.raises(UsageError, match=message):
        toy.evolve(out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_the_journal_is_strict_json_whatever_a_trace_holds(tmp_path):
    def evaluator(candidate, example):
        loop = {}
        loop["self"] = loop
        return 0.5, {"trace": loop, "output": float("nan")}

    evoforge.evolve("Hi.", toy.rows(), evaluator=evaluator, out=tmp_path, verbose=False)
    lines = (tmp_path / "journal.jsonl").read_text().splitlines()
    assert "nan" in [json.loads(line, parse_constant=pytest.fail).get("output") for line in lines]


def test_edits_that_pass_a_limit_only_together_still_give_their_best():
    run = toy.evolve(search={"pin": ["harness"], "operators": ["reflect"], "max_chars": len(toy.PROMPT) + 62})
    assert run.verdict == "accepted" and max(len(genome.texts["prompt"]) for genome in genomes(run)) <= 94


@pytest.mark.parametrize("seed", range(3))
def test_of_agents_that_tie_the_much_cheaper_one_wins(seed):
    rules = "".join(f"\nFor {topic} say {label}." for topic, label in toy.TOPICS.items())
    texts = iter([rules + "".join(f" Take care {i}." for i in range(40)), rules])

    class TwoChildren(Operator):
        name = "two"

        async def mutate(self, brief):
            return Proposal(brief.parent.with_texts({"prompt": next(texts)}))

    options = {"search": {"operators": [], "together": False}, "budget": {"iterations": 2}, "seed": seed}
    assert toy.evolve(operators=[lambda scope: TwoChildren()], **options).best.genome.texts["prompt"] == rules


def test_a_solved_task_does_not_use_up_a_dollar_limit_on_dearer_agents():
    run = toy.evolve(budget={"usd": 2})
    assert run.spent["usd"] < 0.5 and run.best.test_score == 1
    assert run.best.cost < 1.5 * min(elite.cost for elite in run.elites if elite.score > 0.995)
    assert all(elite.error > 0.5 / (run.spent["rollouts"] + 1) for elite in run.elites)
