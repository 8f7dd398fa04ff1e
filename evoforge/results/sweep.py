"""Several runs side by side: settings compared over seeds."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from evoforge.errors import UsageError
from evoforge.genome import digest
from evoforge.journal import FILE_NAME
from evoforge.results.diff import flatten, shown
from evoforge.results.run import Queryable, Run, load

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

_SEEDS = ("seed", "data.split_seed")


class Sweep(Queryable):
    """Runs by name. Those whose configs differ only in their seeds share a *setting*.

    Means and differences take finished runs only. Their `low` and `high` are a 95% t interval over seeds, and are
    missing where there is one seed. A `unit` of spend is `rollouts`, `tokens`, `usd` or `seconds`.

    Attributes:
        unreadable: Why each journal that is not among the runs could not be opened.
    """

    def __init__(
        self, runs: Mapping[str, Run], folder: Path | None = None, unreadable: Mapping[str, str] | None = None
    ) -> None:
        self.runs, self.folder, self.unreadable = dict(runs), folder, dict(unreadable or {})

    @property
    def unfinished(self) -> dict[str, str]:
        """The state of each run that is left out of the comparison."""
        return {name: run.state for name, run in self.runs.items() if run.state != "finished"} | self.unreadable

    @cached_property
    def settings(self) -> dict[str, dict[str, Run]]:
        """The finished runs of each setting, which is named by what sets it apart."""
        configs = {
            name: {key: shown(value) for key, value in flatten(run.config) if key not in _SEEDS}
            | {"prompt": digest(run.start["seed"]["texts"])}
            for name, run in self.runs.items()
        }
        keys = dict.fromkeys(key for config in configs.values() for key in config)
        varied = [key for key in keys if len({config.get(key) for config in configs.values()}) > 1]
        for key in varied:
            _shorten_paths(key, [config for config in configs.values() if os.path.isabs(config.get(key, ""))])
        groups: dict[str, dict[str, Run]] = defaultdict(dict)
        for name, config in configs.items():
            if self.runs[name].state == "finished":
                label = " ".join(f"{key}={config[key]}" for key in varied if key in config)
                groups[label or "default"][name] = self.runs[name]
        return dict(groups)

    def per_seed(self) -> DataFrame:
        """A row for each finished run. `test_score` is the winner's; `cells` and `qd_score` are on common bins."""
        from evoforge.results import comparison

        return comparison.per_seed(self.settings)

    def means(self) -> DataFrame:
        """Each setting's mean of each measure."""
        from evoforge.results import comparison

        return comparison.means(self.settings)

    def curves(self, unit: str = "rollouts") -> DataFrame:
        """Each setting's mean leading search estimate, at the same amounts of spend."""
        from evoforge.results import comparison

        return comparison.curves(self.settings, unit)

    def differences(self, unit: str = "rollouts", baseline: str | None = None) -> DataFrame:
        """Each setting less the baseline, which is the first unless it is named, paired by seed at equal spend."""
        from evoforge.results import comparison

        if baseline is not None and baseline not in self.settings:
            raise UsageError(f"There is no setting {baseline!r}. Choose from: {'; '.join(self.settings)}.")
        return comparison.differences(self.settings, unit, baseline or next(iter(self.settings), ""))

    def plot_progress(self, unit: str = "rollouts") -> Figure:
        from evoforge.results.plots import sweep

        return sweep.progress(self, unit)

    def plot_means(self) -> Figure:
        from evoforge.results.plots import sweep

        return sweep.means(self)

    def plot_differences(self, unit: str = "rollouts", baseline: str | None = None) -> Figure:
        from evoforge.results.plots import sweep

        return sweep.differences(self.differences(unit, baseline))

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write `per_seed`. A text that a spreadsheet would take for a formula gets an apostrophe before it."""
        self.per_seed().replace(r"^([=+\-@\t\r])", r"'\1", regex=True).to_csv(path, index=False)

    def report(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Write the comparison as one HTML page, by default in the sweep's folder, and `csv_beside` it."""
        from evoforge.results.report import sweep_page, write

        written = write(sweep_page(self), path, self.folder)
        self.to_csv(csv_beside(written))
        return written

    def __repr__(self) -> str:
        return f"<Sweep of {len(self.runs)} runs: {len(self.settings)} settings, {len(self.unfinished)} unfinished>"

    def _named_runs(self) -> Mapping[str, Run]:
        return self.runs


def _shorten_paths(key: str, configs: list[dict[str, str]]) -> None:
    """Leave out the folder that this key's paths share, which would crowd what differs out of a plot's labels."""
    folders = [os.path.dirname(config[key]) for config in configs]
    for config in configs:
        config[key] = config[key].removeprefix(os.path.commonpath(folders) + os.sep)


def csv_beside(report: Path) -> Path:
    """Where the per-seed table goes. The report's own name with `.csv` could be the user's data."""
    return report.with_name(f"{report.stem}-per-seed.csv")


def load_sweep(*folders: str | os.PathLike[str]) -> Sweep:
    """Open every run that is in these folders, or one or two levels below them."""
    roots = [Path(folder).expanduser().resolve() for folder in folders]
    found: list[Path] = []
    for given, root in zip(folders, roots, strict=True):
        journals = next(filter(None, (sorted(root.glob("*/" * depth + FILE_NAME)) for depth in range(3))), None)
        if journals is None:
            raise UsageError(
                f"{given} holds no run: there is no {FILE_NAME}. Give the folder that `evoforge run` printed."
            )
        found += [journal.parent for journal in journals]
    if not found:
        raise UsageError("Give the folder of a sweep, or those of its runs.")
    common = os.path.commonpath([folder.parent for folder in found])
    runs, unreadable = {}, {}
    for folder in dict.fromkeys(found):
        name = folder.relative_to(common).as_posix()
        try:
            runs[name] = load(folder)
        except UsageError as error:
            if len(found) == 1:
                raise
            unreadable[name] = str(error)
    return Sweep(runs, roots[0] if len(roots) == 1 and roots != found else None, unreadable)
