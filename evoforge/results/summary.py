"""A run in plain text: its verdict and its archive."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence

from evoforge.genome import Genome
from evoforge.results.axes import AXES, counted, figure, score_text
from evoforge.results.candidate import Candidate
from evoforge.results.diff import genes, shown
from evoforge.results.run import Run

MEANINGS = {
    "accepted": "the winner beats the seed on the sealed test",
    "rejected_regression": "the winner is worse than the seed on the sealed test; keep the seed",
    "rejected_overfitting": "the gain seen on val did not hold on the sealed test",
    "inconclusive": "the sealed test cannot tell the winner from the seed",
    "rejected_no_fix": "nothing beat the seed with confidence, so the seed is kept",
    "untested": "there was no sealed test, so the gain is only a search estimate",
    "skipped_all_clean": "the seed has no failures to fix",
    "skipped_no_llm": "no operator can work without a reflection model; set models.reflect",
}
_HEADINGS = {"cost": "$/1000", "latency": "ms", "tokens": "tokens", "length": "characters"}
_MOST_ROWS = 30


def summary(run: Run) -> str:
    return "\n".join([*_archive(run), *verdict_lines(run), spent_line(run)])


def verdict_lines(run: Run) -> list[str]:
    """The verdict and the evidence for it, as sentences."""
    verdict, winner = run.last("verdict"), run.last("winner")
    if run.verdict is None or verdict is None or winner is None:
        ending = run.last("end") if run.state == "failed" else None
        again = "" if run.state == "running" or run.folder is None else f" Go on with: {_resuming(run)}"
        return [f"The run is {run.state}, and has no verdict.{' ' + ending['reason'] if ending else ''}{again}"]
    if (run.last("plan") or {}).get("exact"):  # scores are taken at face value, and the task has its own verdicts
        return [f"Verdict: {run.verdict}.", f"The search ended because {winner['stopped']}."]
    lines = [f"Verdict: {run.verdict} ({MEANINGS[run.verdict]})."]
    for place, (id, score) in enumerate(verdict["test"].items()):
        lines.append(
            f"  {'winner' if place else 'seed':6} {id}  {_interval(score, '')} on {verdict['test_rows']} test rows"
        )
    if verdict["gain"]:
        lines.append(f"  gain   {'':12}  {_interval(verdict['gain'], '+')}")
    if verdict.get("test_uses", 1) > 1:
        lines.append(f"  This test set has been used before: this is use {verdict['test_uses']}.")
    if run.challenger:
        lines.append(f"  Best challenger, unproven: {run.challenger.id}, search estimate {run.challenger.score:.3f}.")
    for check in {
        event["model"]: event for event in run.events("transfer") if event["id"] == winner["winner"]
    }.values():
        lines.append(
            f"  Held-out {check['model']}: seed {check['seed_score']:.3f}, winner {check['score']:.3f} "
            f"on {check['rows']} val rows{'. The gain is model-specific' * check['model_specific']}."
        )
    return [*lines, f"The search ended because {winner['stopped']}."]


def describe(genome: Genome, seed: Genome) -> str:
    """In a few words, how a genome differs from the seed, or from any other."""
    harness, parts = genome.harness, []
    if texts := [name for name, text in genome.texts.items() if text != seed.texts.get(name)]:
        parts.append("new text" if len(genome.texts) == 1 else f"new {texts[0] if len(texts) == 1 else 'texts'}")
    before, after = genes(seed), genes(genome)
    changed = [gene for gene in before | after if before.get(gene) != after.get(gene)]
    if any(gene.startswith("demo") for gene in changed):
        parts.append(f"{harness.demo_count} {harness.demo_selection} demos" if harness.demo_count else "no demos")
    for gene in changed:
        if not gene.startswith("demo"):
            parts.append(f"{gene}={shown(after[gene])}" if gene in vars(harness) else f"new {gene}")
    return ", ".join(dict.fromkeys(parts)) or "no change"


def change(candidate: Candidate) -> str:
    """How a candidate differs from its first parent. It is empty for the seed."""
    parent = candidate.parent
    return describe(candidate.genome, parent.genome) if candidate.genome and parent and parent.genome else ""


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def estimate(candidate: Candidate) -> str:
    return "-" if candidate.score is None else f"{score_text(candidate.score)} ± {score_text(candidate.error or 0)}"


def measures(candidate: Candidate) -> str:
    """A candidate's estimate and behaviour, as part of a sentence."""
    known = [
        AXES[axis].text(value)
        for axis in ("cost", "latency", "tokens")
        if (value := getattr(candidate, axis)) is not None
    ]
    return ", ".join([f"search estimate {estimate(candidate)} from {candidate.rollouts} rollouts", *known])


def standing(run: Run, candidate: Candidate) -> str:
    """How far a candidate's score can be trusted, in a sentence or two."""
    tested = (
        "" if candidate.test_score is None else f" It scored {score_text(candidate.test_score)} on the sealed test."
    )
    specific = " Its gain reversed on a held-out model." * bool(candidate.model_specific)
    if run.verdict is None:
        return f"The run is {run.state} and has no verdict, so this is only a search estimate."
    if candidate is run.seed:
        kept = f". Verdict: {run.verdict} ({MEANINGS[run.verdict]})" if candidate is run.recommended else ""
        return f"This is the seed{kept}.{tested}"
    if candidate is run.best:
        return f"This is the winner. Verdict: {run.verdict} ({MEANINGS[run.verdict]}).{tested}{specific}"
    if candidate is run.challenger:
        return f"This is the best challenger, and is unproven: it did not beat the seed with confidence.{specific}"
    return f"This agent is unproven: it was not run on the sealed test, and search estimates tend to flatter.{specific}"


def elite_rows(run: Run, elites: Sequence[Candidate]) -> list[list[str]]:
    """A header, then a row for each. A behaviour that none of them has is left out."""
    axes = [axis for axis in _HEADINGS if any(getattr(elite, axis) is not None for elite in elites)]
    axes = [axis for axis in axes if axis != "length" or "tokens" not in axes or axis in run.edges]
    rows = [["elite", "search estimate", "rollouts", *(_HEADINGS[axis] for axis in axes), "agent"]]
    for elite in elites:
        assert elite.genome is not None and run.seed is not None and run.seed.genome is not None
        behaviour = (AXES[axis].number(getattr(elite, axis)) for axis in axes)
        about = "the seed" if elite is run.seed else describe(elite.genome, run.seed.genome)
        rows.append([elite.id + "*" * (elite is run.best), estimate(elite), str(elite.rollouts), *behaviour, about])
    return rows


def _archive(run: Run) -> list[str]:
    archive = run.last("archive")
    if archive is None:
        return []
    title = (
        f"Archive: {counted(len(run.elites), 'cell')} from {counted(len(run.candidates), 'candidate')} "
        f"(coverage {archive['coverage']:.1%}, QD score {archive['qd_score']:.2f})"
        f"{'; * is the winner' if run.best else ''}"
    )
    listed = run.elites[:_MOST_ROWS]
    more = [f"and {len(run.elites) - len(listed)} more: see `evoforge report`"] * (len(run.elites) > len(listed))
    listed += [run.best] if run.best and run.best.score is not None and run.best not in listed else []
    return [title, *table(elite_rows(run, listed)), *more, ""]


def _resuming(run: Run) -> str:
    return shlex.join(["evoforge", "resume", str(run.folder)])


def _interval(interval: Mapping[str, float], sign: str) -> str:
    mean, low, high = (sign * (interval[end] >= 0) + score_text(interval[end]) for end in ("mean", "low", "high"))
    return f"{mean} (95%: {low} to {high})"


def spent_line(run: Run) -> str:
    spent, plan = run.spent, run.last("plan") or {}
    tokens = "tokens unknown" if spent["tokens"] is None else f"{spent['tokens']:,} tokens"
    usd = (
        "cost unknown" if spent["usd"] is None else f"${figure(spent['usd'])}{' (notional)' * plan.get('notional', 0)}"
    )
    return f"Spent: {spent['rollouts']:,} rollouts, {tokens}, {usd}, {spent['seconds']:.0f} s."
