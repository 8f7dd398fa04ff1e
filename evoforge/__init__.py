"""Evolve LLM agents into a map of the best one for each niche of cost, latency and tokens."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from evoforge.errors import CallFailed, EvoforgeError, UsageError

if TYPE_CHECKING:
    from evoforge.api.evolve import aevolve, evolve
    from evoforge.api.optimize import optimize
    from evoforge.api.resume import resume
    from evoforge.results import Run, load

__all__ = ["CallFailed", "EvoforgeError", "Run", "UsageError", "aevolve", "evolve", "load", "optimize", "resume"]

# Imported on first use, so that reading a run does not wait for the search's libraries.
_HOMES = {
    "aevolve": "api.evolve",
    "evolve": "api.evolve",
    "optimize": "api.optimize",
    "resume": "api.resume",
    "Run": "results",
    "load": "results",
}


def __getattr__(name: str) -> Any:
    if name == "dspy":
        return import_module("evoforge.dspy")
    if name in _HOMES:
        return getattr(import_module(f"evoforge.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'evoforge' has no attribute {name!r}")
