"""Plots of a run. Each is a matplotlib figure made without pyplot, so any thread may draw one."""

from collections.abc import Callable

from matplotlib.figure import Figure

from evoforge.results.plots.archive import archive, front
from evoforge.results.plots.lineage import lineage
from evoforge.results.plots.search import bandits, funnel, progress, transfer

PLOTS: dict[str, Callable[..., Figure]] = {
    plot.__name__: plot for plot in (archive, front, lineage, progress, bandits, funnel, transfer)
}
