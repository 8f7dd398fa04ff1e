"""Everything that is read from a run's journal (see docs/results.md)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from evoforge.results.candidate import Candidate
from evoforge.results.run import Run, load
from evoforge.results.sweep import Sweep, load_sweep

if TYPE_CHECKING:
    from evoforge.results.agent import Agent, load_agent
    from evoforge.results.profile import Profile

__all__ = ["Agent", "Candidate", "Profile", "Run", "Sweep", "load", "load_agent", "load_sweep"]

_LAZY = {"Agent": "agent", "load_agent": "agent", "Profile": "profile"}


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
