"""The settings that every kind of run shares."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, TypeVar

from evoforge.errors import UsageError
from evoforge.models import Limits, ModelSettings
from evoforge.mutation import Operator, Scope
from evoforge.search.settings import ArchiveSettings, SearchSettings

T = TypeVar("T")

_GROUPS = {"models": ModelSettings, "budget": Limits, "search": SearchSettings, "archive": ArchiveSettings}


@dataclass
class Settings:
    """Each group may be given as its dataclass or as a dict.

    Attributes:
        concurrency: The most rollouts in flight. None is 16, or 1 where the user's own plain function runs them.
        seed: Seeds every random choice of the search.
        out: The run's folder. With None nothing is written.
        resume: With `auto`, a run that is already in `out` goes on from where it was.
        verbose: Whether to print the plan and progress on standard error.
        operators: Makers of the user's own operators, which join the built-in ones.
    """

    models: ModelSettings = field(default_factory=ModelSettings)
    budget: Limits = field(default_factory=Limits)
    search: SearchSettings = field(default_factory=SearchSettings)
    archive: ArchiveSettings = field(default_factory=ArchiveSettings)
    concurrency: int | None = None
    seed: int = 0
    out: Path | None = None
    resume: str = "never"
    verbose: bool = True
    operators: Sequence[Callable[[Scope], Operator]] = ()

    def __post_init__(self) -> None:
        for name, kind in _GROUPS.items():
            setattr(self, name, read_group(kind, getattr(self, name), f"{name}."))
        self.out = None if self.out is None else Path(self.out).expanduser()
        if self.concurrency is not None and self.concurrency < 1:
            raise UsageError(f"concurrency must be at least 1, not {self.concurrency}.")
        if self.resume not in ("never", "auto"):
            raise UsageError(f"resume must be never or auto, not {self.resume!r}.")

    def to_json(self) -> dict[str, Any]:
        """What decides the run's course, without any key."""
        groups = {name: asdict(getattr(self, name)) for name in ("budget", "search", "archive")}
        return {"models": self.models.to_json(), **groups, "concurrency": self.concurrency, "seed": self.seed}


def read_group(kind: type[T], given: Any, prefix: str = "") -> T:
    """A new settings object, from one of its kind, a dict or None. A misspelt key is an error."""
    if isinstance(given, kind):
        return replace(given)  # type: ignore[type-var]
    names = [item.name for item in fields(kind)]  # type: ignore[arg-type]
    if not isinstance(given := {} if given is None else given, Mapping):
        raise UsageError(f"{prefix.rstrip('.')} must be a dict with some of the keys {', '.join(names)}.")
    for key in given:
        if key not in names:
            close = difflib.get_close_matches(str(key), names, n=1)
            hint = f"Did you mean {prefix}{close[0]}?" if close else f"The settings are {', '.join(names)}."
            raise UsageError(f"There is no setting {prefix}{key}. {hint}")
    return kind(**given)
