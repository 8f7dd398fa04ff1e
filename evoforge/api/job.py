"""What each way of starting a run hands to `launch`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from evoforge.data import Splits
from evoforge.models import Budget, Gateway
from evoforge.tasks.protocol import Task

_CONCURRENCY = 16


@dataclass(frozen=True)
class Job:
    """What to evolve.

    Attributes:
        make_task: Builds the task once the run's models and budget exist.
        config: The task's own settings as JSON, which the journal keeps so that `evoforge resume` can repeat them.
        concurrency: What suits the task, where the user has not said.
    """

    make_task: Callable[[Gateway, Budget], Task]
    splits: Splits
    config: Mapping[str, Any] = field(default_factory=dict)
    concurrency: int = _CONCURRENCY
