"""Running model-written code under bubblewrap, at one of four permission levels (see docs/agents.md)."""

from evoforge.tasks.sandbox.process import Finished
from evoforge.tasks.sandbox.sandbox import Sandbox

__all__ = ["Finished", "Sandbox"]
