import asyncio

import pytest

from evoforge.journal import Journal, parse_events
from evoforge.models import Budget, Gateway, Limits, ModelSettings, Request, channel


class Rig:
    """A gateway with its budget and journal."""

    def __init__(self, *models, limits=None, **settings):
        self.journal = Journal()
        self.budget = Budget(limits or Limits(), self.journal)
        self.gateway = Gateway(ModelSettings(task=list(models), **settings), self.budget)
        self.name = self.gateway.task[0]

    def send(self, messages="hello", max_tokens=16, **sampling):
        messages = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        return self.gateway.complete(self.name, Request(messages, max_tokens, **sampling), "task")

    def ask(self, *request, **sampling):
        return asyncio.run(self.send(*request, **sampling))

    def together(self, calls):
        async def gather():
            return await asyncio.gather(*calls, return_exceptions=True)

        return asyncio.run(gather())

    def events(self, *kinds):
        return list(parse_events(self.journal.lines, *kinds))


@pytest.fixture
def rig(monkeypatch):
    monkeypatch.setattr(channel, "FIRST_BACKOFF", 0.002)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    return Rig
