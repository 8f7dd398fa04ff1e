"""From a run on a DSPy program back to programs."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from evoforge.api.gepa_result import OptimizeResult
from evoforge.data import Splits
from evoforge.errors import UsageError
from evoforge.results import Candidate, Run
from evoforge.tasks.dspy_demos import by_predictor, journalled_demos
from evoforge.tasks.dspy_programs import build


def to_program(student: Any, run: Run, candidate: Candidate | str = "best") -> Any:
    """A copy of the student with a candidate's instructions and demos, as they were scored.

    The candidate may be given by its id, or as `best` or `seed`. The run may have been loaded from its folder.
    """
    found = run.candidate(candidate) if isinstance(candidate, str) else candidate
    names = [name for name, _ in student.named_predictors()]
    if run.start["task"]["kind"] != "dspy" or set(names) != set(run.start["seed"]["texts"]):
        raise UsageError(f"This run did not evolve a program with the predictors {', '.join(names)}. Give its student.")
    shown = {(): {}, **journalled_demos(run.events("rollout"))}
    if found.genome is None or found.genome.demos not in shown:
        raise UsageError(f"The candidate {found.id} was never run, so it has no program. Choose one of run.elites.")
    return build(student, found.genome.texts, by_predictor(shown[found.genome.demos]))


class DspyResult(OptimizeResult):
    """A compiled program's `detailed_results`. As with `dspy.GEPA`, its candidates are programs."""

    def __init__(self, run: Run, splits: Splits, seed: int, student: Any) -> None:
        super().__init__(run, splits, seed)
        self._student = student

    def program(self, candidate: Candidate | str = "best") -> Any:
        return to_program(self._student, self.run, candidate)

    @cached_property
    def candidates(self) -> list[Any]:
        return [self.program(id) for id in self._places]

    @property
    def best_candidate(self) -> Any:
        return self.program()

    def __deepcopy__(self, memo: Any) -> DspyResult:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """A program that is saved whole leaves the run and its examples behind, and loads without evoforge."""
        return type(None), ()
