"""How the search went, and how its result holds up."""

from __future__ import annotations

from collections import Counter

import numpy as np
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from evoforge.results.axes import figure
from evoforge.results.plots import style
from evoforge.results.plots.style import BLUE, ESTIMATE, FAINT, GREY, INK, ORANGE, SPEND
from evoforge.results.run import Run

# Each stage, and what is said of the children that stop there.
_STAGES = {
    "guard": ("proposed", "broke a guard"),
    "novelty": ("passed the guards", "not new"),
    "smoke": ("new", "failed the smoke test"),
    "trials": ("passed the smoke test", "went into joint trials"),
    "race": ("raced", "lost the race"),
    "archive": ("entered the archive", "not finalists"),
    "final": ("finalists", ""),
}
_MOST_PERIODS = 24


def progress(run: Run, unit: str = "rollouts") -> Figure:
    title = "Progress against spend"
    if not (curve := run.curve(unit)):
        return style.empty(title, style.UNMEASURED)
    plot, (top, bottom) = style.panels(title, 4.2, rows=2, sharex=True, height_ratios=[2.2, 1])
    spend, scores = zip(*curve, strict=True)
    top.plot(
        spend,
        scores,
        drawstyle="steps-post",
        color=BLUE,
        marker="o",
        ms=4,
        markevery=[-1],
        label=f"leader's {ESTIMATE}",
    )
    tested = (run.last("verdict") or {}).get("test", {}) if run.verdict else {}
    end = max(run.spent[unit] or 0.0, spend[-1])
    for place, (score, name, colour) in enumerate(
        zip(tested.values(), ("seed", "winner"), (GREY, ORANGE), strict=False)
    ):
        x, label = end * (1 + place / 60), f"{name} on the sealed test (95%)"
        top.plot([x, x], [score["low"], score["high"]], color=colour)
        top.plot(x, score["mean"], "o", color=colour, label=label)
    cells = [len(event["elites"]) for event in run.events("archive")]
    bottom.plot(spend, cells, drawstyle="steps-post", color=BLUE, marker="o", ms=4, markevery=[-1])
    top.set_ylabel("score")
    bottom.set(ylabel="cells filled", xlabel=SPEND[unit], ylim=(0, max(cells) * 1.15))
    bottom.set_xlim(left=0)
    style.plain_numbers(bottom.xaxis, whole=unit in ("rollouts", "tokens"))
    style.plain_numbers(bottom.yaxis, whole=True, most=3)
    for axes in (top, bottom):
        axes.grid(axis="y", color=FAINT)
    style.legend(plot, top)
    return plot


def bandits(run: Run) -> Figure:
    title = "Bandit arms: where the spend went, and what it bought"
    events = list(run.events("bandit"))
    kinds = {kind: [e for e in events if e["kind"] == kind] for kind in sorted({e["kind"] for e in events})}
    if not kinds:
        return style.empty(title, "No operator has been tried yet.")
    counts = [len({event["arm"] for event in own}) + 1 for own in kinds.values()]
    height = 1.3 + 0.27 * sum(counts)
    plot, panels = style.panels(title, height, len(kinds), 2, width_ratios=[4, 1], height_ratios=counts, sharex="col")
    periods = min(_MOST_PERIODS, max(1, sum(event["spend"] > 0 for event in kinds[min(kinds)]) // 3))
    times = np.linspace(0, events[-1]["time"] or 1, periods + 1)
    shades = Normalize(0, 1)
    for (kind, own), heat, bars in zip(kinds.items(), panels[::2], panels[1::2], strict=True):
        gained: dict[str, float] = {}
        for event in own:
            gained[event["arm"]] = gained.get(event["arm"], 0.0) + event["progress"]
        arms = sorted(gained, key=gained.__getitem__)
        spend = np.histogram2d(
            [arms.index(e["arm"]) for e in own],
            [e["time"] for e in own],
            [np.arange(len(arms) + 1), times],
            weights=[e["spend"] for e in own],
        )[0]
        shares = np.ma.masked_less_equal(spend, 0) / np.maximum(spend.sum(axis=0), 1e-12)
        rows = np.arange(len(arms) + 1) - 0.5
        heat.set_facecolor("#f6f7f8")
        heat.pcolormesh(times, rows, shares, cmap=style.SHADES, norm=shades, edgecolors="white", linewidth=1)
        heat.set_yticks(range(len(arms)), [style.literal(arm.rpartition("/")[2][:32]) for arm in arms])
        heat.set_title(f"{kind}s", loc="left", fontsize=10)
        heat.spines[:].set_visible(False)
        heat.tick_params(axis="y", length=0)
        drawn = bars.barh(range(len(arms)), [gained[arm] for arm in arms], height=0.6, color=BLUE)
        bars.bar_label(drawn, [figure(gained[arm], 2) for arm in arms], padding=3, fontsize=8, color=INK)
        bars.set(ylim=(rows[0], rows[-1]), yticks=[], xticks=[], xmargin=0.4)
        bars.spines["bottom"].set_visible(False)
    panels[-2].set_xlabel("seconds")
    panels[-1].set_xlabel("progress made")
    style.colour_bar(plot, shades, panels, "share of spend")
    return plot


def funnel(run: Run) -> Figure:
    title = "Funnel: how far the children got"
    stopped = Counter(c.stage for c in run.candidates.values() if c is not run.seed)
    if not stopped:
        return style.empty(title, "No child has been made.")
    plot, [axes] = style.panels(title, 2.9)
    left = total = stopped.total()
    for place, (stage, (_, fate)) in enumerate(_STAGES.items()):
        lost = stopped[stage] if fate else 0
        axes.barh(place, left - lost, height=0.65, color=BLUE, label="went on" if not place else None)
        axes.barh(place, lost, height=0.65, left=left - lost, color=GREY, label="stopped here" if not place else None)
        text = f"{left:,}" + f"  ({lost:,} {fate})" * bool(lost)
        axes.annotate(text, (left, place), (5, 0), textcoords="offset points", va="center", fontsize=9, color=INK)
        left -= lost
    axes.set_yticks(range(len(_STAGES)), [reached for reached, _ in _STAGES.values()])
    axes.set(xlim=(0, total * 1.45), xticks=[], ylim=(len(_STAGES) - 0.5, -0.5))
    axes.spines["bottom"].set_visible(False)
    axes.tick_params(axis="y", length=0)
    style.legend(plot, axes)
    return plot


def transfer(run: Run) -> Figure:
    title = "Transfer: the gain over the seed on other models"
    checks = {(event["id"], event["model"]): event for event in run.events("transfer")}
    if not checks:
        return style.empty(title, "No finalist was run on a held-out model.")
    rows, colours, status = [], [], run.status()
    if status["gain"] and run.best:
        rows.append((f"{run.best.id[:6]} on its own model\n{status['test_rows']} test rows", status["gain"]))
        colours.append(GREY)
    for (id, model), check in checks.items():
        note = ", model-specific" * check["model_specific"]
        rows.append((f"{id[:6]} on {model.rpartition('/')[2]}\n{check['rows']} val rows{note}", check["gain"]))
        colours.append(ORANGE if check["model_specific"] else BLUE)
    plot, [axes] = style.panels(title, 1.1 + 0.55 * len(rows))
    style.intervals(axes, [(label, gain["mean"], gain["low"], gain["high"]) for label, gain in rows], colours)
    axes.axvline(0, color=INK, linewidth=1)
    axes.set_xlabel("gain in score, with its paired 95% interval")
    return plot
