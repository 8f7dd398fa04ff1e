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


@dataclass
class DaskSettings:
    """The cluster of `executor=dask`.

    Attributes:
        address: The scheduler of an existing cluster. With None, a cluster is started on this machine for the run.
        workers: How many worker processes to start (None is one a core), or to wait for at an address (None is 1).
        wait: The seconds for which an existing cluster may be unreachable, or without workers.
    """

    address: str | None = None
    workers: int | None = None
    wait: float = 20.0

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise UsageError(f"dask.workers must be at least 1, not {self.workers}.")
        if self.wait <= 0:
            raise UsageError(f"dask.wait must be above 0, not {self.wait}.")


_GROUPS = {
    "models": ModelSettings,
    "budget": Limits,
    "search": SearchSettings,
    "archive": ArchiveSettings,
    "dask": DaskSettings,
}


@dataclass
class Settings:
    """Each group may be given as its dataclass or as a dict.

    Attributes:
        concurrency: The most rollouts in flight. None is 16, or 1 where the user's own plain function runs them.
            On Dask it is at least two for each of the workers' threads.
        executor: `dask` runs the metric, evaluator or task on the cluster that `dask` describes.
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
    executor: str = "local"
    dask: DaskSettings = field(default_factory=DaskSettings)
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
        if self.executor not in ("local", "dask"):
            raise UsageError(f"executor must be local or dask, not {self.executor!r}.")
        if self.executor == "local" and self.dask != DaskSettings():
            raise UsageError("The dask.* settings act only with executor=dask.")
        if self.resume not in ("never", "auto"):
            raise UsageError(f"resume must be never or auto, not {self.resume!r}.")

    def to_json(self) -> dict[str, Any]:
        """What decides the run's course, without any key."""
        groups = {name: asdict(getattr(self, name)) for name in ("budget", "search", "archive")}
        if self.executor == "dask":
            groups["dask"] = asdict(self.dask)
        plain = {name: getattr(self, name) for name in ("concurrency", "executor", "seed")}
        return {"models": self.models.to_json(), **groups, **plain}

    def withheld(self) -> list[str]:
        """The models, and `api_base`, that `to_json` cannot give in full, because a secret is written in them."""
        specs = replace(self.models, api_base=None).resolve()[1]
        parts = {name: ModelSettings(task=[spec]) for name, spec in specs.items()}
        parts["api_base"] = ModelSettings(task=["any/model"], api_base=self.models.api_base)
        return [name for name, part in parts.items() if part.holds_a_key()]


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
