"""What `repair` takes beside the shared settings."""

from __future__ import annotations

import inspect
import os
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evoforge.data.values import listed
from evoforge.errors import UsageError
from evoforge.tasks.loading import load_function
from evoforge.tasks.repair.suite import PYTEST, Command, Runner, runner_for
from evoforge.tasks.repair.upkeep import check_kinds

SANDBOX = {"seconds": 600.0, "memory_mb": 4096}  # where they differ from those for a model's snippets


@dataclass
class RepairSettings:
    """Wherever a list is wanted, one value will do.

    Attributes:
        pytest: Further arguments for pytest.
        command: An argument list that runs the tests in place of pytest. `junit` matches the reports that it writes.
        suite: A `Suite`, or its name as file.py:function, in place of either.
        env: Environment variables for the tests, which get none of the user's.
        tests: Parts or patterns of the ids of the failing tests to fix. Every test still guards against regressions.
        allow: Patterns of the files that may change.
        max_lines: The most lines that may change. Each costs `penalty`, where a fixed test is worth 1.
        candidates: How many patches the model is asked for, even if the first solves everything.
        baseline_runs: How often the untouched tests are run, to find flaky ones.
        withhold: The share of passing tests that only the winner is checked on.
        goals: Kinds of upkeep to do if the tests pass, or `all`.
        requirement: A file of requirements to meet if the tests pass; or a dict, or a list of dicts.
        branch: Commit each success to a new git branch too.
        dry_run: Stop after the diagnosis.
    """

    pytest: Any = None
    command: Any = None
    junit: str | None = None
    suite: Any = None
    env: dict[str, Any] = field(default_factory=dict)
    tests: Any = None
    allow: Any = None
    max_lines: int = 50
    penalty: float = 0.01
    candidates: int = 3
    baseline_runs: int = 3
    withhold: float = 0.3
    goals: Any = None
    requirement: Any = None
    branch: bool = False
    dry_run: bool = False

    def __post_init__(self) -> None:
        self.pytest = shlex.split(self.pytest) if isinstance(self.pytest, str) else self.pytest
        for name in ("pytest", "tests", "allow", "goals"):
            setattr(self, name, list(map(str, listed(getattr(self, name)))))
        check_kinds(self.goals)
        for name, least in (("max_lines", 1), ("candidates", 1), ("baseline_runs", 1), ("penalty", 0), ("withhold", 0)):
            if not getattr(self, name) >= least:
                raise UsageError(f"{name} must be at least {least}, not {getattr(self, name)}.")
        if self.withhold > 1:
            raise UsageError(f"withhold is a share from 0 to 1, not {self.withhold}.")
        if sum(map(bool, (self.pytest, self.command, self.suite))) > 1 or (self.junit and not self.command):
            raise UsageError("Give one way to run the tests: pytest=, or command= with junit=, or suite=.")

    def runner(self, project: Path) -> tuple[Runner, list[str]]:
        """What runs the tests, and the files that it names or is written in, which no patch may change."""
        if self.suite:
            suite = load_function(self.suite) if isinstance(self.suite, str) else self.suite
            file = getattr(inspect.getmodule(suite), "__file__", None)
            return runner_for(suite), [os.path.relpath(os.path.realpath(file), project)] if file else []
        command = Command(self.command or [*PYTEST, *self.pytest, "--maxfail=0"], self.junit)
        return command, command.arguments if self.command else []
