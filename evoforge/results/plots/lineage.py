"""The family tree."""

from __future__ import annotations

from collections import defaultdict

from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from evoforge.results.candidate import Candidate
from evoforge.results.plots import style
from evoforge.results.plots.style import ESTIMATE, GREY, INK, ORANGE
from evoforge.results.run import Run

_MOST_LABELLED = 30


def lineage(run: Run, id: str = "best") -> Figure:
    if not run.elites:
        return style.empty("Lineage", style.UNMEASURED)
    family = run.lineage(id)
    marked = {candidate.id for candidate in family}
    shown = [c for c in run.candidates.values() if c.stage not in ("guard", "novelty") or c.id in marked]
    places = _lay_out(shown)
    leaves, generations = (max(place[side] for place in places.values()) + 1 for side in (1, 0))
    title = f"Lineage of the candidates that were run ({len(shown):,})"
    plot, [axes] = style.panels(title, min(7.0, 2.2 + 0.26 * leaves))
    small = len(shown) <= _MOST_LABELLED

    branches, path = [], []
    for child in shown:
        for parent in filter(places.__contains__, child.parents):
            (x0, y0), (x1, y1) = places[parent], places[child.id]
            first = parent == child.parents[0]
            line = [(x0, y0), (x0, y1), (x1, y1)] if first else [(x0, y0), (x1, y1)]
            if child.id in marked:
                path.append(line)
            elif first:
                branches.append(line)
    axes.add_collection(LineCollection(branches, colors=GREY, linewidths=0.9 if small else 0.3, zorder=1))
    label = f"ancestry of {family[-1].id}"
    axes.add_collection(LineCollection(path, colors=ORANGE, linewidths=2 if small else 1.2, zorder=2, label=label))

    size = 70 if small else max(5, 2000 / len(shown))
    if dropped := [places[c.id] for c in shown if c.score is None]:
        x, y = zip(*dropped, strict=True)
        axes.scatter(x, y, s=size / 2, c="white", ec=GREY, lw=0.6, label="no estimate", zorder=3)
    scored = sorted((c for c in shown if c.score is not None), key=lambda c: c.id in marked)
    shades = style.shading([c.score or 0.0 for c in scored])
    axes.scatter(
        [places[c.id][0] for c in scored],
        [places[c.id][1] for c in scored],
        s=[max(size, 28) if c.id in marked else size for c in scored],
        c=[c.score or 0.0 for c in scored],
        cmap=style.SHADES,
        norm=shades,
        edgecolors=[ORANGE if c.id in marked else GREY if small else "none" for c in scored],
        zorder=4,
    )
    for candidate in shown if small and generations <= 7 else ():
        text = style.literal(f"{candidate.operator} {candidate.id[:4]}")
        axes.annotate(text, places[candidate.id], (6, 4), textcoords="offset points", fontsize=8, color=INK)
    axes.set(xlim=(-0.3, generations - (0.1 if small else 0.7)), yticks=[], xlabel="generation")
    axes.set_ylim(leaves - 1 + max(0.6, leaves / 50), -max(0.9, leaves / 50))
    axes.spines["left"].set_visible(False)
    style.plain_numbers(axes.xaxis, whole=True, most=10)
    style.colour_bar(plot, shades, [axes], ESTIMATE)
    style.legend(plot, axes)
    return plot


def _lay_out(candidates: list[Candidate]) -> dict[str, tuple[int, int]]:
    """Each candidate's generation and row, under its first parent. A parent shares the row of its first child."""
    known = {candidate.id for candidate in candidates}
    children = defaultdict(list)
    for candidate in candidates:
        children[next((parent for parent in candidate.parents[:1] if parent in known), None)].append(candidate.id)
    places: dict[str, tuple[int, int]] = {}
    row, stack = 0, [(id, 0) for id in reversed(children[None])]
    while stack:
        id, generation = stack.pop()
        places[id] = generation, row
        row += not children[id]
        stack += [(child, generation + 1) for child in reversed(children[id])]
    return places
