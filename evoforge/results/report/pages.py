"""What each page says."""

from __future__ import annotations

import shlex
from collections import Counter
from typing import TYPE_CHECKING, Any

from evoforge.data import Example, as_text
from evoforge.results import evidence
from evoforge.results.axes import AXES, figure
from evoforge.results.candidate import Candidate
from evoforge.results.diff import diff, genes, shown
from evoforge.results.projection import project
from evoforge.results.report.rendering import picture, render
from evoforge.results.run import Run
from evoforge.results.summary import change, elite_rows, estimate, measures, spent_line, standing, verdict_lines

if TYPE_CHECKING:
    from pandas import DataFrame

    from evoforge.results.sweep import Sweep

_MOST_ANCESTORS, _MOST_FAILURES, _MOST_EDITS = 12, 8, 20  # listed for one candidate
_MOST_WORTHS = 100
_PRIORITIES = ("best", "cheap", "fast", "cheap but accurate")


def run_page(run: Run) -> str:
    from evoforge.results.plots import PLOTS

    agents = {c.id: c for c in [run.recommended, run.best, run.challenger, *run.elites, run.seed] if c and c.genome}
    failures, edits = evidence.failures(run, agents), evidence.edits(run)
    examples = {event["id"]: event for event in run.events("example")}
    families = {id: run.lineage(id) for id in agents}
    ancestors = {c.id: c for family in families.values() for c in family[-_MOST_ANCESTORS:] if c.id not in agents}
    panels = [_panel(c) | _in_full(c, families[id], failures[id], edits, examples) for id, c in agents.items()]
    valued = sorted((e for e in edits.values() if e.worth is not None), key=lambda e: -abs(e.worth or 0.0))
    wanted = {"transfer": run.last("transfer"), "bandits": run.last("bandit"), "archive": False}
    return render(
        "run.html",
        **_overview(run),
        map=_map(run) if run.elites else None,
        panels=[*panels, *map(_panel, ancestors.values())],
        worths=sorted(valued[:_MOST_WORTHS], key=lambda edit: -(edit.worth or 0.0)),
        valued=len(valued),
        widest=max((abs(end or 0.0) for edit in valued for end in (edit.low, edit.high)), default=0) or 1,
        kept=set(run.recommended.edits if run.recommended else ()),
        plots=[picture(plot(run)) for name, plot in PLOTS.items() if wanted.get(name, len(run.candidates) > 1)],
    )


def notebook_view(run: Run) -> str:
    return render("notebook.html", **_overview(run))


def sweep_page(sweep: Sweep) -> str:
    plots = [sweep.plot_means(), sweep.plot_progress(), sweep.plot_differences()]
    return render(
        "sweep.html",
        name=sweep.folder.name if sweep.folder else "sweep",
        sweep=sweep,
        plots=list(map(picture, plots)),
        means=_rows(sweep.means()),
        differences=_rows(sweep.differences()),
        per_seed=_rows(sweep.per_seed()),
    )


def _overview(run: Run) -> dict[str, Any]:
    headline, *reasons = verdict_lines(run)
    choices = [run.select(phrase) for phrase in _PRIORITIES] if run.elites else []
    chosen = elite_rows(run, [choice.elite for choice in choices])
    return {
        "name": run.name,
        "run": run,
        "headline": headline,
        "reasons": [*(" ".join(line.split()) for line in reasons), spent_line(run)],
        "folder": shlex.quote(str(run.folder or "RUN")),
        "elites": elite_rows(run, run.elites),
        "choices": [
            [*row[:1], phrase, *row[1:]] for phrase, row in zip(("priority", *_PRIORITIES), chosen, strict=False)
        ],
    }


def _map(run: Run) -> dict[str, Any]:
    from matplotlib.colors import to_hex

    from evoforge.results.plots.style import SHADES, is_dark, shading

    across, up = [*run.edges, None][:2]
    assert across is not None
    view, shades = project(run, across, up), shading([elite.score or 0.0 for elite in run.elites])

    def span(axis: str | None, bin: int) -> str:
        return " to ".join(figure(e * AXES[axis].scale, 2) for e in run.edges[axis][bin : bin + 2]) if axis else ""

    def chip(elite: Candidate) -> dict[str, Any]:
        score = elite.score or 0.0
        role = "winner" if elite is run.best else "seed" if elite is run.seed else ""
        return {"elite": elite, "colour": to_hex(SHADES(shades(score))), "dark": is_dark(shades, score), "role": role}

    return {
        "across": AXES[across].label,
        "up": AXES[up].label if up else "",
        "others": list(run.edges)[2:],
        "columns": [span(across, column) for column in view.columns],
        "rows": [
            (span(up, row), [list(map(chip, view.cells.get((column, row), ()))) for column in view.columns])
            for row in reversed(view.rows)
        ],
        "measures": measures,
    }


def _panel(candidate: Candidate) -> dict[str, Any]:
    """What is shown of any ancestor: where it came from."""
    parent, own = candidate.parent, candidate.genome
    measured = candidate.score is not None
    return {
        "candidate": candidate,
        "measures": measures(candidate) if measured else "",
        "standing": standing(candidate.run, candidate) if measured else "",
        "diffs": {f"its parent {parent.id}": diff(parent.genome, own)} if parent and parent.genome and own else {},
        "shown": shown,
        "full": False,
    }


def _in_full(
    candidate: Candidate,
    family: list[Candidate],
    failures: list[evidence.Failure],
    edits: dict[str, evidence.Edit],
    examples: dict[str, Any],
) -> dict[str, Any]:
    genome, seed = candidate.require_genome(), family[0]
    own = sorted((edits[id] for id in candidate.edits if id in edits), key=lambda edit: -(edit.worth or 0.0))
    demos = [examples[id] for id in genome.demos if id in examples]
    return {
        "full": True,
        "texts": genome.texts,
        "genes": {gene: shown(value) for gene, value in genes(genome, defaults=False).items() if gene != "demos"},
        "demos": [(Example("", demo["inputs"]).text, as_text(demo["expected"])) for demo in demos],
        "edits": own[:_MOST_EDITS],
        "ancestry": [[c.id, c.operator, estimate(c), change(c)] for c in family[-_MOST_ANCESTORS:]],
        "generations": len(family),
        "from_seed": diff(seed.require_genome(), genome) if seed not in (candidate, candidate.parent) else None,
        "failures": failures[:_MOST_FAILURES],
        "failed": len(failures),
        "causes": Counter(failure.cause or "other" for failure in failures).most_common(5),
    }


def _rows(frame: DataFrame) -> list[list[str]]:
    def cell(value: Any) -> str:
        return "-" if value is None or value != value else figure(value) if isinstance(value, float) else str(value)

    return [list(frame.columns), *(list(map(cell, row)) for row in frame.itertuples(index=False))]
