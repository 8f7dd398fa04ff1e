"""The archive: its heat maps, and its trade-offs."""

from __future__ import annotations

from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from evoforge.results.axes import AXES, figure, score_text
from evoforge.results.candidate import Candidate
from evoforge.results.front import front as pareto_front
from evoforge.results.plots import style
from evoforge.results.plots.style import BLUE, ESTIMATE, FAINT, GREY, INK, ORANGE
from evoforge.results.projection import project
from evoforge.results.run import Run

_MOST_LABELLED = 9  # bins on a side, beyond which a score does not fit in a cell


def archive(run: Run) -> Figure:
    title = "Archive: the best search estimate in each cell"
    if not run.elites:
        return style.empty(title, style.UNMEASURED)
    pairs: list[tuple[str, str | None]] = list(combinations(run.edges, 2)) or [(next(iter(run.edges)), None)]
    rows, columns = -(-len(pairs) // 3), min(len(pairs), 3)
    plot, panels = style.panels(title, 0.6 + 3.1 * rows if len(run.edges) > 1 else 2.4, rows, columns)
    shades = style.shading([elite.score or 0.0 for elite in run.elites])
    for axes, (across, up) in zip(panels, pairs, strict=True):
        view = project(run, across, up)
        scores = np.full((len(view.rows), len(view.columns)), np.nan)
        for (column, row), elites in view.cells.items():
            x, y, score = column - view.columns[0], row - view.rows[0], elites[0].score or 0.0
            scores[y, x] = score
            if len(view.columns) <= _MOST_LABELLED:
                colour = "white" if style.is_dark(shades, score) else INK
                label = score_text(score, 2) if abs(score) < 10 else figure(score, 2)
                label = label.removeprefix("0") if len(view.columns) > 6 else label
                size = 6.5 if len(view.columns) > 5 and columns > 1 else 9
                axes.text(x + 0.5, y + 0.5, label, ha="center", va="center", color=colour, fontsize=size)
            for elite, edge, dashes in ((run.seed, INK, ":"), (run.best, ORANGE, "-")):
                if elite in elites:
                    axes.add_patch(
                        Rectangle((x, y), 1, 1, fill=False, ec=edge, ls=dashes, lw=2, zorder=3, clip_on=False)
                    )
        axes.set_facecolor("#f6f7f8")
        axes.pcolormesh(scores, cmap=style.SHADES, norm=shades, edgecolors="white", linewidth=1)
        axes.spines[:].set_visible(False)
        for axis, name, bins in ((axes.xaxis, across, view.columns), (axes.yaxis, up, view.rows)):
            if name is None:
                axis.set_ticks([])
                continue
            step = -(-len(bins) // 8)
            edges = run.edges[name][bins[0] : bins[-1] + 2 : step]
            axis.set_ticks(range(0, len(bins) + 1, step), [figure(edge * AXES[name].scale, 2) for edge in edges])
            axis.set_label_text(AXES[name].label)
        for tick in axes.get_xticklabels() if columns > 1 else ():
            tick.set(rotation=45, ha="right", rotation_mode="anchor")
    style.colour_bar(plot, shades, panels, "")
    for elite, name, edge, dashes in ((run.seed, "seed", INK, ":"), (run.best, "winner", ORANGE, "-")):
        if elite in run.elites:
            panels[0].plot([], [], color=edge, linestyle=dashes, linewidth=2, label=f"the {name}'s cell")
    style.legend(plot, panels[0])
    return plot


def front(run: Run) -> Figure:
    title = "Trade-offs: what each gain in score costs"
    if not run.elites:
        return style.empty(title, style.UNMEASURED)
    plot, panels = style.panels(title, 3.6, columns=len(run.edges), sharey=True)
    elites = {elite.id for elite in run.elites}
    for axes, axis in zip(panels, run.edges, strict=True):
        placed = [c for c in run.candidates.values() if c.score is not None and getattr(c, axis) is not None]
        best = pareto_front(run.elites, lambda c, axis=axis: (getattr(c, axis), -c.score))  # type: ignore[misc]
        size = 6 if len(elites) < 40 else 3.5
        others = [c for c in placed if c.id not in elites]
        _draw(axes, axis, others, "other candidates", ls="", marker="o", ms=size - 1.5, color=GREY, alpha=0.5, mew=0)
        _draw(axes, axis, run.elites, "elites", ls="", marker="o", ms=size, color=BLUE, mew=0)
        _draw(axes, axis, best, "Pareto front", drawstyle="steps-post", marker="o", ms=size, color=ORANGE, lw=1.5)
        for candidate, name, marker, ms in ((run.seed, "seed", "s", 10), (run.best, "winner", "*", 17)):
            chosen = [c for c in placed if c is candidate]
            _draw(axes, axis, chosen, name, ls="", marker=marker, ms=ms, mfc="none", mec=INK, mew=1.1)
        if len(best) < 15:
            x, y = _points(axis, best)
            axes.errorbar(x, y, [c.error or 0.0 for c in best], fmt="none", ecolor=ORANGE, alpha=0.45, elinewidth=1)
        style.log_x(axes, _points(axis, placed)[0])
        axes.margins(0.08)
        axes.set_xlabel(AXES[axis].label)
        axes.grid(color=FAINT)
    panels[0].set_ylabel(f"{ESTIMATE}\nwhiskers: ±1 standard error")
    style.legend(plot, panels[0])
    return plot


def _draw(axes: Axes, axis: str, candidates: list[Candidate], label: str, **look: Any) -> None:
    if candidates:
        axes.plot(*_points(axis, candidates), label=label, **look)


def _points(axis: str, candidates: list[Candidate]) -> tuple[list[float], list[float]]:
    return [getattr(c, axis) * AXES[axis].scale for c in candidates], [c.score or 0.0 for c in candidates]
