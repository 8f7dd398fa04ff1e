import asyncio
import json
from contextlib import ExitStack

import pytest

from evoforge.data import read_examples
from evoforge.journal import Journal
from evoforge.models import Budget, Gateway, Limits, ModelSettings, ModelSpec, Reply, Usage
from evoforge.tasks.agent import AgentSettings, AgentTask
from evoforge.tasks.metrics import make_metric
from evoforge.tasks.sandbox import Sandbox
from evoforge.tasks.tools import load_tools


class Bench:
    """An agent task on two scripted models, which give the replies in turn and then the last one for ever.

    A reply is a text, a call as (name, arguments), or a function of the request that gives either.
    """

    def __init__(self, stack, tools, *replies, rows=None, metric="exact", models=None, **options):
        self.replies, self.sent, self.journal = list(replies), [], Journal()
        self.train = read_examples(rows or [{"input": "What is 2 + 3?", "expected": "5"}])
        scripted = [ModelSpec(name, function=self._model(name)) for name in ("large", "small")]
        self.gateway = Gateway(ModelSettings(task=models or scripted), Budget(Limits(), self.journal))
        sandbox, settings = Sandbox(**options.pop("sandbox", {})), AgentSettings(**options.pop("agent", {}))
        confirm, metric = options.pop("confirm", None), make_metric(metric, gateway=self.gateway)
        loaded = load_tools(tools, stack)
        self.task = AgentTask("Help.", loaded, self.train, metric, self.gateway, options, settings, sandbox, confirm)

    def _model(self, name):
        def model(request) -> Reply:
            self.sent.append((name, request))
            reply = self.replies[min(len(self.sent), len(self.replies)) - 1]
            reply = reply(request) if callable(reply) else reply
            text = reply if isinstance(reply, str) else json.dumps({"tool": reply[0], "arguments": reply[1]})
            return Reply(text, Usage(10, 1, 0.5, 2.0))

        return model

    def run(self, genome=None, row=0):
        self.sent.clear()
        return asyncio.run(self.task.run(genome or self.task.seed, self.train[row]))

    def text(self, number):
        return "\n".join(message["content"] for message in self.sent[number][1].messages)


@pytest.fixture
def bench():
    with ExitStack() as stack:
        yield lambda *arguments, **options: Bench(stack, *arguments, **options)
