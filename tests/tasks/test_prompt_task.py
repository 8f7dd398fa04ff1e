import asyncio
import json
from dataclasses import replace

import pytest

from evoforge.data import DataSettings, Example, read_examples
from evoforge.errors import BudgetExhausted, CallFailed, ContextOverflow, ModelUnavailable, UsageError
from evoforge.genome.harness import AGENT_GENES, GENES
from evoforge.journal import Journal
from evoforge.models import Budget, Gateway, Limits, ModelSettings, Reply, Usage
from evoforge.tasks.answerer import Answerer
from evoforge.tasks.prompt import PromptTask
from evoforge.tasks.template import fill, placeholders

LABEL_GENES = [gene for gene in GENES if gene not in (*AGENT_GENES, "planner", "plan_votes")]
TOPICS = {
    "billing": ["invoice is wrong", "send the invoice", "invoice is late", "card was charged", "charged me twice"],
    "login": ["forgot my password", "password is wrong", "reset the password", "account locked", "locked me out"],
}
TRAIN = read_examples([{"text": text, "label": label} for label, texts in TOPICS.items() for text in texts])
NEW = Example("new", {"text": "where is my invoice"}, "billing")
MIXED = Example("mixed", {"text": "invoice was charged twice on my card, account locked"}, "billing")


class Script:
    """A gateway that gives the listed replies in turn, and then the last one for ever."""

    def __init__(self, *replies, task=("small",), genes=("temperature", "top_p", "max_tokens"), embedded=False):
        self.replies, self.task, self.sent = list(replies or ["billing"]), list(task), []
        self.reflect = []
        self.genes, self.is_embedded = lambda name: frozenset(genes), lambda name: embedded

    async def complete(self, name, request, purpose):
        self.sent.append((name, request))
        reply = self.replies[min(len(self.sent), len(self.replies)) - 1]
        if isinstance(reply, Exception):
            raise reply
        return reply if isinstance(reply, Reply) else Reply(reply, Usage(10, 1, 0.5, 2.0))


def run(gateway, example=NEW, prompt="Classify.", train=TRAIN, metric="exact", **genes):
    task = PromptTask(prompt, train, metric, gateway, harness=genes)
    return asyncio.run(task.run(task.seed, example))


def contents(example=NEW, **options):
    gateway = Script()
    run(gateway, example, **options)
    return [message["content"] for message in gateway.sent[0][1].messages]


def test_through_the_real_gateway():
    def model(messages):
        return "Billing." if "invoice" in messages[-1]["content"] else "login"

    gateway = Gateway(ModelSettings(task=[model]), Budget(Limits(), Journal()))
    assert run(gateway).score == 1
    failure = run(gateway, TRAIN[3])
    assert (failure.score, failure.output, failure.cause) == (0, "login", "billing taken for login")


@pytest.mark.parametrize("gene", LABEL_GENES)
def test_every_value_of_every_gene_changes_what_is_sent(gene):
    gateway = Script("nonsense", task=["small", "large"])
    base = {"temperature": 0.7, "demo_selection": "nearest", "demo_count": 3}
    task = PromptTask("Classify.", TRAIN, "exact", gateway, harness=base)
    sent = set()
    for value in task.genes[gene]:
        gateway.sent.clear()
        asyncio.run(task.run(task.normalise(task.seed.with_genes(**{gene: value})), MIXED))
        sent.add(repr(gateway.sent))
    assert len(sent) == len(task.genes[gene]) > 1


def test_genes_that_cannot_act_are_not_listed():
    def genes(train=TRAIN, metric="exact", gateway=None, **options):
        return set(PromptTask("p", train, metric, gateway or Script(), **options).genes)

    assert genes() == set(LABEL_GENES) - {"model"}
    assert genes(gateway=Script(genes=())) == {"strategy", "retries", "demo_count", "demo_selection"}
    sampling = {"strategy", "temperature", "top_p", "max_tokens", "plan_votes"}
    assert genes([replace(e, expected=None) for e in TRAIN], lambda output: 1) == genes(metric="regex") == sampling
    assert "retries" not in genes([replace(e, expected=e.text) for e in TRAIN])
    assert "strategy" not in genes(response_format={"type": "json_object"})


def test_output_limits_fit_the_answers_and_the_model():
    def task(answer, embedded):
        return PromptTask("p", [replace(e, expected=answer) for e in TRAIN], "exact", Script(embedded=embedded))

    assert task("yes", embedded=True).seed.harness.max_tokens == 16
    assert task("yes", embedded=False).seed.harness.max_tokens == 2048
    assert min(task("word " * 3000, embedded=True).genes["max_tokens"]) > 3000


def test_normalise():
    task = PromptTask("p", TRAIN, "exact", Script(embedded=True))
    assert task.normalise(task.seed.with_genes(top_p=0.8)) == task.seed
    assert task.normalise(task.seed.with_genes(votes=2)).harness.temperature > 0
    assert task.normalise(task.seed.with_genes(strategy="reason")).harness.max_tokens >= 128


def test_the_first_answer_to_reach_k_wins_and_usage_adds_up():
    gateway = Script("login", "junk", "junk", "Billing.", "billing", "login")
    rollout = run(gateway, votes=2)
    assert (rollout.score, rollout.usage) == (1, Usage(50, 5, 2.5, 10.0))
    assert len({request.seed for _, request in gateway.sent}) == 5


def test_retries_correct_invalid_answers_but_never_wrong_ones():
    gateway = Script("money stuff", "billing")
    assert run(gateway, retries=2).score == 1
    assert [message["role"] for message in gateway.sent[-1][1].messages] == ["system", "user", "assistant", "user"]
    assert run(Script("login", "billing"), retries=2).output == "login"
    assert run(Script("junk", ContextOverflow("long")), retries=2).usage.tokens == 11


@pytest.mark.parametrize(
    "reply", ["Not login.\n**Answer:** billing\nThanks", "So the answer is billing.", "Not login.\nbilling"]
)
def test_reasoning_is_kept_as_the_trace_and_not_scored(reply):
    rollout = run(Script(reply), strategy="reason")
    assert (rollout.score, rollout.trace) == (1, reply)


def test_overflow_and_cut_off_replies_are_the_genomes_failures():
    rollout = run(Script(ContextOverflow("9000 tokens")))
    assert (rollout.score, rollout.cause) == (0, "context overflow")
    assert "cut off" in run(Script(Reply("bil", Usage(), truncated=True))).feedback


@pytest.mark.parametrize("error", [CallFailed, BudgetExhausted, ModelUnavailable])
def test_infrastructure_errors_are_never_scores(error):
    with pytest.raises(error):
        run(Script(error("no")))


def test_fill_is_done_once_and_leaves_other_braces():
    text = '{a} {{ A }} ${b} {"k": {b}} {c} {{c}} {}'
    assert fill(text, {"a": "{b}", "b": r"\1"}) == r'{b} {b} $\1 {"k": \1} {c} {{c}} {}'
    assert placeholders(text, ["a", "b", "d"]) == {"a", "b"}


def test_messages():
    assert contents() == ["Classify.", NEW.text]
    prompt = "Give the {label}.\n\nMessage:\n{text}"
    assert contents(prompt=prompt) == [f"Give the {{label}}.\n\nMessage:\n{NEW.text}"]
    with_demo = ["Give the {label}.", f"Message:\n{TRAIN[0].text}", "billing", f"Message:\n{NEW.text}"]
    assert contents(prompt=prompt, demo_count=1) == with_demo
    assert contents(Example("x", {"a": "1", "b": "2"}, "login"), prompt="Read {a}") == ["Read 1\n\n2"]


def test_the_nearest_demo_is_last_and_diverse_ones_differ():
    query = Example("x", {"text": "my password is wrong, and invoice"}, "billing")
    assert contents(query, demo_selection="nearest", demo_count=3)[-3] == "password is wrong"
    assert set(contents(query, demo_selection="diverse", demo_count=2)[2::2]) == {"billing", "login"}


@pytest.mark.parametrize("selection", ["fixed", "nearest", "diverse", "likely"])
def test_an_example_never_sees_its_kin(selection):
    rows = [("pay now", "g"), ("PAY  now", None), ("pay later", "g"), ("other", None), ("more", "h")]
    train = read_examples([{"text": t, "label": "a", "user": user} for t, user in rows], DataSettings(group="user"))
    shown = contents(train[0], train=train, demo_selection=selection, demo_count=5)
    assert sorted(shown[1:-1:2]) == ["more", "other"]


def test_likely_demos_have_the_label_that_most_of_the_words_point_to():
    shown = {way: contents(MIXED, demo_selection=way, demo_count=3)[2::2] for way in ("nearest", "likely")}
    assert "login" in shown["nearest"] and shown["likely"] == ["billing"] * 3


@pytest.mark.parametrize("selection", ["nearest", "likely"])
def test_an_examples_own_label_does_not_steer_its_retrieval(selection):
    def shown(label):
        train = [replace(TRAIN[0], expected=label), *TRAIN[1:]]
        return contents(train[0], train=train, demo_selection=selection, demo_count=6)

    assert shown("billing") == shown("login")


def test_the_description_and_train_rebuild_the_harness():
    train = [replace(example, expected=[example.expected, "other"]) for example in TRAIN]
    evaluated, later = Script("junk"), Script("junk")
    genes = {"demo_selection": "nearest", "demo_count": 2, "retries": 1, "votes": 2}
    task = PromptTask("Classify {text}", train, "exact", evaluated, harness=genes)
    asyncio.run(task.run(task.seed, NEW))
    answerer = Answerer.rebuild(json.loads(json.dumps(task.describe())), train)
    asyncio.run(answerer.answer(task.seed, replace(NEW, expected=None), later))
    assert later.sent == evaluated.sent


def test_response_format_is_passed_on():
    gateway = Script()
    task = PromptTask("p", TRAIN, "exact", gateway, response_format={"type": "json_object"})
    asyncio.run(task.run(task.seed, NEW))
    assert gateway.sent[0][1].response_format == {"type": "json_object"}


@pytest.mark.parametrize(
    ("genes", "message"),
    [({"vots": 2}, "no gene"), ({"model": "x"}, "models.task"), ({"temperature": "hot"}, "a number")],
)
def test_mistaken_genes_are_refused(genes, message):
    with pytest.raises(UsageError, match=message):
        run(Script(), **genes)
