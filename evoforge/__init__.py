"""Evolve LLM agents into a map of the best one for each niche of cost, latency and tokens."""

import random
from importlib import import_module
from typing import TYPE_CHECKING, Any

from evoforge.errors import CallFailed, EvoforgeError, UsageError

if TYPE_CHECKING:
    from evoforge.api.evolve import aevolve, evolve
    from evoforge.api.improve import aimprove, improve
    from evoforge.api.optimize import optimize
    from evoforge.api.repair import arepair, repair
    from evoforge.api.resume import resume
    from evoforge.api.watch import watch
    from evoforge.results import Profile, Run, load, load_agent, load_sweep

__all__ = [
    "CallFailed",
    "EvoforgeError",
    "Profile",
    "Run",
    "UsageError",
    "aevolve",
    "aimprove",
    "arepair",
    "evolve",
    "improve",
    "load",
    "load_agent",
    "load_sweep",
    "optimize",
    "repair",
    "resume",
    "watch",
]

# Imported on first use, so that reading a run does not wait for the search's libraries.
_MODULES = ("datasets", "dspy")
_HOMES = {
    "api.evolve": ("aevolve", "evolve"),
    "api.improve": ("aimprove", "improve"),
    "api.optimize": ("optimize",),
    "api.repair": ("arepair", "repair"),
    "api.resume": ("resume",),
    "api.watch": ("watch",),
    "results": ("Profile", "Run", "load", "load_agent", "load_sweep"),
}


def __getattr__(name: str) -> Any:
    home = name if name in _MODULES else next((home for home, names in _HOMES.items() if name in names), None)
    if home is None:
        raise AttributeError(f"module 'evoforge' has no attribute {name!r}")
    state = random.getstate()  # importing rich draws from the global generator, which the user may have seeded
    module = import_module(f"evoforge.{home}")
    random.setstate(state)
    return module if name in _MODULES else getattr(module, name)
