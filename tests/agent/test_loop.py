"""The agent loop, and what each gene does to it."""

import asyncio
import json
import random
import time
from dataclasses import replace

import pytest
from openai_server import OpenAIServer

from evoforge.errors import CallFailed, ContextOverflow, UsageError
from evoforge.genome import GENES, Genome
from evoforge.mutation import Brief, Scope
from evoforge.mutation.crossover import Crossover
from evoforge.tasks.agent.blame import blamed
from evoforge.tasks.prompt import PromptTask
from evoforge.tasks.rebuild import answerer_for
from evoforge.tasks.tools import priority_tool


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def weather(city: str) -> str:
    """Get the forecast of rain or sun."""
    return f"{city}: " + "sunny " * 400


def divide(a: float, b: float) -> float:
    """Divide one number by another."""
    return a / b


TOOLS = [add, weather, divide]
ADD = ("add", {"a": 2, "b": 3})
CALL_ROWS = [
    {"input": f"Add {n} and {n * n}", "expected": {"name": "add", "arguments": {"a": n, "b": n * n}}} for n in range(6)
] + [{"input": f"Add {n} and 0 degrees", "expected": {"weather": {"city": ["Oslo"]}}} for n in (7, 8, 9)]
PLAN = json.dumps([{"task": "Find x"}, {"task": "Find y"}, {"task": "Double x", "needs": [1]}])


def test_a_result_reaches_the_model_and_all_turns_are_charged(bench):
    agent = bench(TOOLS, ADD, "5")
    rollout = agent.run()
    assert (rollout.score, rollout.usage.tokens, rollout.usage.usd) == (1, 22, 1.0)
    assert "- add: Add two numbers.\n  a (integer, required)" in agent.text(0)
    assert agent.text(1).endswith("Tool result:\n5")


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (("sum", {}), "There is no tool 'sum'. The tools are add, weather, divide."),
        (("add", {"a": 2}), "'b' is a required property"),
        (("add", {"a": "two", "b": 3}), "a: 'two' is not of type 'integer'"),
        (("add", {"a": 2, "b": 3, "c": 4}), "There is no parameter 'c'"),
        ('{"name": "add", "arguments": {"a": 2,', "must be one valid JSON object"),
        (("divide", {"a": 1, "b": 0}), "ZeroDivisionError"),
    ],
)
def test_an_error_is_fed_back_and_can_be_corrected(bench, reply, told):
    agent = bench(TOOLS, reply, ADD, "5")
    rollout = agent.run()
    assert told in agent.text(1)
    assert (rollout.score, ["error" in call for call in rollout.trace["calls"]]) == (1, [True, False])


def test_calls_are_found_amid_prose_and_an_answer_in_json_is_not_one(bench):
    calls = 'Both:\n```json\n[{"name": "add", "arguments": {"a": 1, "b": 1}},\n'
    calls += '{"arguments": {"a": 2, "b": 2}, "name": "add"}]```'
    rollout = bench(TOOLS, calls, '{"name": "Ada", "age": 36}').run()
    assert [call["result"] for call in rollout.trace["calls"]] == ["2", "4"]
    assert rollout.output == '{"name": "Ada", "age": 36}'


def test_the_last_step_is_for_answering(bench):
    agent = bench(TOOLS, ADD, max_steps=3)
    rollout = agent.run()
    assert (len(agent.sent), len(rollout.trace["calls"]), rollout.cause) == (3, 2, "step limit")
    assert "Give your answer now" in agent.text(2)


def test_an_overflow_in_mid_task_keeps_its_cost(bench):
    def overflow(request):
        raise ContextOverflow("too long")

    rollout = bench(TOOLS, ADD, overflow).run()
    assert (rollout.score, rollout.cause, rollout.usage.usd) == (0, "context overflow", 0.5)


def test_a_slow_tool_is_an_error_and_an_outage_is_no_score(bench):
    def slow() -> None:
        time.sleep(5)

    def down() -> None:
        raise CallFailed("the database is down")

    assert (
        "did not finish"
        in bench([slow], ("slow", {}), "5", agent={"tool_seconds": 0.05}).run().trace["calls"][0]["error"]
    )
    with pytest.raises(CallFailed):
        bench([down], ("down", {})).run()


def test_scoring_calls_runs_no_tool_unless_asked(bench):
    ran = []

    def send(to: str) -> None:
        ran.append(to)

    options = {"rows": [{"input": "Mail Ada", "expected": "send"}], "metric": "tool_call"}
    assert (bench([send], ("send", {"to": "Ada"}), "Sent.", **options).run().score, ran) == (1, [])
    running = bench([send], ("send", {"to": "Ada"}), "Sent.", agent={"run_tools": True}, **options)
    assert (running.run().score, ran) == (1, ["Ada"])


def busy(request):
    """Plans when asked, and otherwise calls tools without end. Its plans never agree, nor is its answer valid."""
    last = request.messages[-1]["content"]
    if "Split the work" in last:
        return json.dumps([{"task": "Look", "tool": str(request.seed)}])
    return "notes" if "brief notes" in last else "unsure" if "answer now" in last else ("weather", {"city": "Oslo"})


RUNNING = {"metric": "number", "strategy": "decompose", "context_budget": 8192, "max_steps": 16, "temperature": 0.7}
CALLING = {"metric": "tool_call", "rows": CALL_ROWS, "temperature": 0.7, "demo_selection": "nearest", "demo_count": 3}


@pytest.mark.parametrize("gene", GENES)
def test_every_value_of_every_gene_changes_what_is_sent(bench, gene):
    agents = [bench(TOOLS, busy, **RUNNING), bench(TOOLS, ("add", {}), **CALLING)]
    acting = [agent for agent in agents if gene in agent.task.genes]
    assert acting
    for agent in acting:
        seed = agent.task.seed.with_genes(**{"strategy": "direct"} if gene == "max_tokens" else {})
        genomes = {
            g.id: g for value in agent.task.genes[gene] if (g := agent.task.normalise(seed.with_genes(**{gene: value})))
        }
        sent = set()
        for genome in genomes.values():
            sent.add(repr([agent.run(genome, row) and list(agent.sent) for row in range(len(agent.train))]))
        assert len(sent) == len(genomes) > 1


def test_a_gene_that_cannot_act_is_refused(bench):
    with pytest.raises(UsageError, match="context_budget acts only where tools are run"):
        bench(TOOLS, **CALLING, context_budget=512)
    agent = bench(TOOLS)
    with pytest.raises(UsageError, match="max_steps acts only on an agent"):
        PromptTask("p", agent.train, "exact", agent.gateway, {"max_steps": 2})


def test_routing_follows_the_evolved_descriptions_and_switches(bench):
    agent = bench(TOOLS, rows=[{"input": "Will I need an umbrella?", "expected": "no"}], tool_count=1)

    def offered(genome):
        return [tool["function"]["name"] for tool in agent.task.answerer.request(genome, agent.train[0]).tools]

    assert offered(agent.task.seed) != ["weather"]
    assert offered(agent.task.seed.with_texts({"tool:weather": "Says if you need an umbrella."})) == ["weather"]
    assert offered(replace(agent.task.seed.with_genes(tool_count=0), tools_off=("add",))) == ["weather", "divide"]


def test_new_genes_and_switches_leave_old_ids_alone():
    plain = Genome({"prompt": "p"})
    assert plain.to_json() == {"texts": {"prompt": "p"}, "demos": [], "harness": {}}
    off = replace(plain, tools_off=("b", "a"))
    assert Genome.from_json(off.to_json()).id == replace(plain, tools_off=("a", "b")).id != plain.id


def test_crossover_mixes_tool_switches(bench):
    agent = bench(TOOLS)
    operator = Crossover(Scope.pinning(agent.task, agent.gateway, agent.train, []))
    parent, mate = (replace(agent.task.seed, tools_off=(name,)) for name in ("add", "divide"))
    briefs = (Brief(parent, [], [], mate, 0.0, random.Random(seed)) for seed in range(30))
    children = {asyncio.run(operator.mutate(brief)).genome.tools_off for brief in briefs}
    assert children == {(), ("add",), ("divide",), ("add", "divide")}


@pytest.mark.parametrize(
    ("reply", "options", "names"),
    [
        (("divide", {"a": 0, "b": 1}), CALLING, ["tool:add", "tool:divide"]),
        (("add", {"a": 0, "b": 9}), CALLING, ["tool:add.b"]),
        (("weather", {}), {}, ["tool:weather.city"]),
        (("weather", {"city": "Oslo"}), {}, ["tool:weather"]),
    ],
)
def test_a_failure_points_to_the_descriptions_involved(bench, reply, options, names):
    agent = bench(TOOLS, reply, "6", **options)
    assert blamed(agent.task, agent.run()) == names


def test_old_turns_are_dropped_or_summarised(bench):
    def model(request):
        if "brief notes" in request.messages[-1]["content"]:
            return "It is sunny in " + " and ".join(c for c in ("Oslo", "Rome") if c in request.messages[-1]["content"])
        return next(turns)

    for compaction in (0, 0.5):
        turns = iter([*(("weather", {"city": city}) for city in ("Oslo", "Rome", "Lima")), "5"])
        agent = bench(TOOLS, model, context_budget=200, compaction=compaction)
        assert agent.run().usage.usd == 0.5 * len(agent.sent)
        last = agent.text(-1)
        assert "Lima: sunny" in last and "Oslo: sunny" not in last
        assert ("It is sunny in Oslo and Rome" in last) == bool(compaction)


def test_the_first_plan_with_enough_votes_is_followed_on_the_cheaper_model(bench):
    other, circular = '[{"task": "Guess"}]', '[{"task": "Loop", "needs": [1]}]'
    replies = [other, circular, PLAN, PLAN.replace("Find", "Get"), "x is 7", "y is 8", "it is 14", "5"]
    agent = bench(TOOLS, *replies, strategy="decompose", plan_votes=2, planner="small")
    assert agent.run().usage.usd == 4
    assert [name for name, _ in agent.sent] == ["small"] * 4 + ["large"] * 4
    assert "x is 7" not in agent.text(5)
    assert "x is 7" in agent.text(6) and "y is 8" not in agent.text(6)
    assert all(result in agent.text(7) for result in replies[4:7])


def test_a_plain_prompt_can_decompose_and_does_without_an_unreadable_plan(bench):
    for replies in ([PLAN, "7", "8", "14", "5"], ["No plan.", "5"]):
        agent = bench(TOOLS, *replies)
        task = PromptTask("Solve.", agent.train, "number", agent.gateway, {"strategy": "decompose"})
        assert asyncio.run(task.run(task.seed, agent.train[0])).score == 1
        assert len(agent.sent) == len(replies)


def test_an_agent_can_switch_its_own_priority(bench):
    agent = bench(TOOLS, ("set_priority", {"priority": "cheapest"}), ADD, "5")
    cheap = agent.task.seed.with_texts({"prompt": "Be brief."}).with_genes(model="small")
    tools = [*TOOLS, priority_tool({"cheapest": cheap}.__getitem__)]
    rebuilt = answerer_for(agent.task.describe(), agent.train, tools)
    assert asyncio.run(rebuilt.answer(agent.task.seed, agent.train[0], agent.gateway)).text == "5"
    assert [(name, agent.text(n)[:4]) for n, (name, _) in enumerate(agent.sent)] == [
        ("large", "Help"),
        ("small", "Be b"),
        ("small", "Be b"),
    ]


def test_tools_that_came_from_python_are_asked_for_again(bench):
    agent = bench(TOOLS, "5")
    rebuilt = answerer_for(json.loads(json.dumps(agent.task.describe())), agent.train)
    assert rebuilt.request(agent.task.seed, agent.train[0]) == agent.task.answerer.request(
        agent.task.seed, agent.train[0]
    )
    with pytest.raises(UsageError, match=r"add, weather, divide.*tools="):
        asyncio.run(rebuilt.answer(agent.task.seed, agent.train[0], agent.gateway))


def hosted(server, **settings):
    return [{"name": "openai/scripted", "api_base": server.url, "price": 1, **settings}]


def test_native_calls_over_http(bench):
    replies = iter([[ADD, ("add", '{"a": 2')], "5"])
    with OpenAIServer(lambda body: next(replies)) as server:
        rollout = bench(TOOLS, models=hosted(server), tool_choice="required").run()
    first, second = server.requests
    assert (rollout.score, rollout.usage.tokens) == (1, server.tokens)
    assert (first["tool_choice"], second["tool_choice"]) == ("required", "auto")
    assert first["tools"][0]["function"]["parameters"]["required"] == ["a", "b"]
    assert [message["content"][:5] for message in second["messages"] if message["role"] == "tool"] == ["5", "Error"]


def test_native_demos_are_calls_and_the_reservation_covers_the_tools(bench):
    with OpenAIServer(lambda body: [("add", {"a": 0, "b": 0})]) as server:
        agent = bench(TOOLS, models=hosted(server), **CALLING)
        assert agent.run().score == 1
    assert sum("tool_calls" in message for message in server.requests[0]["messages"]) == 3
    request = agent.task.answerer.request(agent.task.seed, agent.train[0])
    with_tools, without = (
        agent.gateway.worst_case("openai/scripted", r) for r in (request, replace(request, tools=()))
    )
    assert with_tools.input_tokens - without.input_tokens > len(json.dumps(request.tools))


def test_a_hosted_model_can_be_given_the_text_protocol(bench):
    replies = iter([json.dumps({"name": "add", "arguments": ADD[1]}), "5"])
    with OpenAIServer(lambda body: next(replies)) as server:
        assert bench(TOOLS, models=hosted(server, tool_calls="text")).run().trace["calls"][0]["result"] == "5"
    assert not any("tools" in body for body in server.requests)
