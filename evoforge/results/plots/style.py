"""What the plots share. Blue is data, orange the winner or the front, and grey the context."""

from __future__ import annotations

import io
import math
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from evoforge.results.axes import figure

BLUE, ORANGE, GREY, FAINT, INK = "#1f6fb2", "#d55e00", "#9aa1a9", "#e6e8eb", "#24292f"
SERIES = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", INK, GREY)  # after Okabe and Ito
SHADES = ListedColormap([colormaps["Blues"](0.12 + 0.85 * step / 255) for step in range(256)])
ESTIMATE = "score (search estimate)"
SPEND = {"rollouts": "rollouts spent", "tokens": "tokens spent", "usd": "dollars spent", "seconds": "seconds"}
UNMEASURED = "The seed has not been measured yet."
WIDTH = 9.0


class Plot(Figure):
    """A figure that shows itself in a notebook, which otherwise takes pyplot."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=110)
        return buffer.getvalue()


def panels(title: str, height: float, rows: int = 1, columns: int = 1, **shared: Any) -> tuple[Figure, list[Axes]]:
    plot = Plot(figsize=(WIDTH, height), layout="constrained", facecolor="white")
    plot.suptitle(literal(title), x=0.01, ha="left", fontsize=11.5, fontweight="bold", color=INK)
    found = list(plot.subplots(rows, columns, squeeze=False, **shared).flat)
    for axes in found:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(GREY)
        axes.tick_params(color=GREY, labelcolor=INK, labelsize=9)
        axes.set_axisbelow(True)
    return plot, found


def empty(title: str, why: str) -> Figure:
    plot, [axes] = panels(title, 1.0)
    axes.set_axis_off()
    axes.text(0, 0.5, why, color=INK, va="center")
    return plot


def legend(plot: Figure, axes: Axes, columns: int = 6) -> None:
    plot.legend(*axes.get_legend_handles_labels(), loc="outside lower left", ncols=columns, frameon=False, fontsize=9)


def shading(values: Sequence[float]) -> Normalize:
    low, high = min(values), max(values)
    margin = 0.0 if high > low else abs(high) / 10 or 0.1
    return Normalize(low - margin, high + margin)


def is_dark(shades: Normalize, value: float) -> bool:
    return float(shades(value)) > 0.57


def colour_bar(plot: Figure, shades: Normalize, axes: Sequence[Axes], label: str) -> None:
    bar = plot.colorbar(
        ScalarMappable(shades, SHADES), ax=axes, label=label, fraction=0.03, pad=0.02, ticks=MaxNLocator(5)
    )
    bar.ax.spines["outline"].set_visible(False)
    bar.ax.tick_params(labelsize=9, color=GREY)


def plain_numbers(axis: Axis, whole: bool = False, most: int = 6) -> None:
    axis.set_major_locator(MaxNLocator(most, integer=whole, min_n_ticks=1))
    axis.set_major_formatter(FuncFormatter(lambda value, _: figure(round(value, 12), 4)))


def log_x(axes: Axes, values: Sequence[float]) -> None:
    """A logarithmic axis with plain labels, unless the values are too close together for one."""
    if min(values) <= 0 or (decades := math.log10(max(values) / min(values))) < 0.7:
        plain_numbers(axes.xaxis, most=3)
        return
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(
        LogLocator(
            subs=(1, 2, 5) if decades < 1.3 else (1, 3) if decades < 2.2 else (1,), numticks=9 if decades < 3.5 else 4
        )
    )
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: figure(value)))


def intervals(axes: Axes, rows: Sequence[tuple[str, float, float, float]], colours: Sequence[str] = ()) -> None:
    """A labelled dot and whisker for each (label, mean, low, high), from the top down."""
    for place, (_, mean, low, high) in enumerate(rows):
        colour = colours[place] if colours else BLUE
        axes.plot([low, high], [place, place], color=colour, linewidth=2, solid_capstyle="round")
        axes.plot(mean, place, "o", color=colour, markersize=7, markeredgecolor="white")
    axes.set_yticks(range(len(rows)), [literal(row[0], 38) for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x", color=FAINT)
    plain_numbers(axes.xaxis, most=4)


def literal(text: str, width: int = 200) -> str:
    """Users' text, wrapped, in which matplotlib will see no formula."""
    lines = [textwrap.fill(line, width, max_lines=4, placeholder="...") for line in text.split("\n")]
    return "\n".join(lines).replace("$", r"\$")
