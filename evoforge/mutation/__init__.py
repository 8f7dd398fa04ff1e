"""The operators that make children, one a file, and the guards that reject a child for free."""

from collections.abc import Collection

from evoforge.errors import UsageError
from evoforge.mutation.crossover import Crossover
from evoforge.mutation.demos import ChangeDemos
from evoforge.mutation.describe import DescribeTools
from evoforge.mutation.harness import ChangeHarness
from evoforge.mutation.protocol import DEMO_GENES, Brief, Operator, Proposal, Scope
from evoforge.mutation.prune import Prune
from evoforge.mutation.reflect import Reflect
from evoforge.mutation.rewrite import DIRECTIONS, Rewrite
from evoforge.mutation.switch import SwitchTools
from evoforge.tasks.agent import AgentTask

__all__ = ["OPERATORS", "Brief", "Operator", "Proposal", "Scope", "built_in_operators"]

OPERATORS = ("reflect", *DIRECTIONS, "demos", "harness", "crossover", "prune", "describe", "switch")


def built_in_operators(scope: Scope, names: Collection[str]) -> list[Operator]:
    """Those of the named operators that have something to change in this run, and a model if they need one."""
    if unknown := sorted(set(names) - set(OPERATORS)):
        raise UsageError(f"search.operators has no operator {unknown[0]!r}. Choose from {', '.join(OPERATORS)}.")
    operators: list[Operator] = [Crossover(scope), Prune(scope)]
    if scope.texts:
        operators += [Reflect(scope), *(Rewrite(scope, name) for name in DIRECTIONS)]
    if scope.demos and ("demo_count" in scope.genes or scope.task.seed.harness.demo_count):
        operators.append(ChangeDemos(scope))
    if set(scope.genes) - set(DEMO_GENES):
        operators.append(ChangeHarness(scope))
    if isinstance(scope.task, AgentTask):
        operators += [DescribeTools(scope, scope.task), SwitchTools(scope, scope.task)]
    return [op for op in operators if op.name in names and (scope.gateway.reflect or not op.needs_model)]
