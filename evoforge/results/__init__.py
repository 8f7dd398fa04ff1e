"""Everything that is read from a run's journal."""

from evoforge.results.candidate import Candidate
from evoforge.results.run import Run, load

__all__ = ["Candidate", "Run", "load"]
