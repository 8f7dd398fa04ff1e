"""Plots that compare the settings of a sweep."""

from __future__ import annotations

from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from evoforge.results.comparison import MEASURES
from evoforge.results.plots import style
from evoforge.results.plots.style import ESTIMATE, FAINT, GREY, INK, SERIES, SPEND

if TYPE_CHECKING:
    from pandas import DataFrame

    from evoforge.results.sweep import Sweep

_DASHES = ("-", "--", ":", "-.")
_NOTHING = "No run has finished."


def progress(sweep: Sweep, unit: str) -> Figure:
    title = "Progress against spend: means over seeds, with 95% intervals"
    curves = sweep.curves(unit)
    if curves.empty:
        return style.empty(title, _NOTHING)
    plot, [axes] = style.panels(title, 3.8 + 0.12 * len(sweep.settings))
    for place, (setting, curve) in enumerate(curves.groupby("setting", sort=False)):
        colour, dashes = SERIES[place % len(SERIES)], _DASHES[place // len(SERIES) % len(_DASHES)]
        label = style.literal(f"{setting} ({curve['seeds'].max()} seeds)", 55)
        axes.plot(curve[unit], curve["mean"], color=colour, linestyle=dashes, linewidth=2, label=label)
        axes.fill_between(curve[unit], curve["low"], curve["high"], color=colour, alpha=0.12, linewidth=0)
    # With two or three seeds an interval can be many times the range of the means, which it must not flatten.
    low, high = curves["mean"].min(), curves["mean"].max()
    room = (high - low) / 2 or abs(high) / 10 or 0.1
    axes.set_ylim(max(axes.get_ylim()[0], low - room), min(axes.get_ylim()[1], high + room))
    axes.set(xlabel=SPEND[unit], ylabel=f"leader's {ESTIMATE}")
    axes.set_xlim(left=0)
    axes.grid(axis="y", color=FAINT)
    style.plain_numbers(axes.xaxis)
    style.legend(plot, axes, columns=2)
    return plot


def means(sweep: Sweep) -> Figure:
    title = "Settings: means with 95% intervals, and each seed in grey"
    found, seeds = sweep.means(), sweep.per_seed()
    measures = [measure for measure in MEASURES if seeds[measure].notna().any()]
    if not measures:
        return style.empty(title, _NOTHING)
    plot, panels = style.panels(title, 1.4 + 0.5 * len(sweep.settings), columns=len(measures), sharey=True)
    for axes, measure in zip(panels, measures, strict=True):
        rows = found[found["measure"] == measure]
        places = [list(rows["setting"]).index(setting) + 0.22 for setting in seeds["setting"]]
        axes.plot(seeds[measure], places, "o", color=GREY, markersize=3.5, markeredgewidth=0)
        style.intervals(axes, list(rows[["setting", "mean", "low", "high"]].itertuples(index=False)))
        style.plain_numbers(axes.xaxis, most=3)
        axes.set_xlabel(style.literal(MEASURES[measure], 16))
    return plot


def differences(found: DataFrame) -> Figure:
    title = "Differences at equal spend, paired by seed, with 95% intervals"
    if found.empty:
        return style.empty(title, "No two settings have a finished run with the same seed.")
    measures = list(found.groupby("measure", sort=False))
    height = 1.5 + 0.55 * found["setting"].nunique()
    plot, panels = style.panels(title, height, columns=len(measures))
    for axes, (measure, rows) in zip(panels, measures, strict=True):
        labels = [f"{setting}\n{seeds} pairs" for setting, seeds in zip(rows["setting"], rows["seeds"], strict=True)]
        style.intervals(axes, list(zip(labels, rows["mean"], rows["low"], rows["high"], strict=True)))
        axes.axvline(0, color=INK, linewidth=1)
        axes.set_xlabel(style.literal(f"{measure}, less that of {rows['baseline'].iloc[0]}", 34))
    return plot
