"""The task of a tool-using agent (see docs/agents.md)."""

from evoforge.tasks.agent.agent import Agent, AgentSettings
from evoforge.tasks.agent.task import AgentTask

__all__ = ["Agent", "AgentSettings", "AgentTask"]
