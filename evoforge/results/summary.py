"""A run in plain text: its verdict and its archive."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from evoforge.genome import Genome
from evoforge.results.candidate import Candidate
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


def summary(run: Run) -> str:
    return "\n".join([*_archive(run), *verdict_lines(run), _spent(run)])


def verdict_lines(run: Run) -> list[str]:
    """The verdict and the evidence for it, as sentences."""
    verdict, winner = run.last("verdict"), run.last("winner")
    if run.verdict is None or verdict is None or winner is None:
        ending = run.last("end") if run.state == "failed" else None
        again = "" if run.state == "running" or run.folder is None else f" Go on with: evoforge resume {run.folder}"
        return [f"The run is {run.state}, and has no verdict.{' ' + ending['reason'] if ending else ''}{again}"]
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
    """In a few words, how a genome differs from the seed."""
    harness, parts = genome.harness, []
    if genome.texts != seed.texts:
        parts.append("new text")
    if (genome.demos, harness.demo_count, harness.demo_selection) != (
        seed.demos,
        seed.harness.demo_count,
        seed.harness.demo_selection,
    ):
        parts.append(f"{harness.demo_count} {harness.demo_selection} demos")
    changed = {gene: value for gene, value in vars(harness).items() if value != getattr(seed.harness, gene)}
    parts += [f"{gene}={value}" for gene, value in changed.items() if not gene.startswith("demo_")]
    return ", ".join(parts) or ("the seed" if genome == seed else "new tools")


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]


def _archive(run: Run) -> list[str]:
    archive, seed = run.last("archive"), run.seed
    if archive is None or seed is None:
        return []

    def row(elite: Candidate) -> list[str]:
        assert elite.genome is not None and seed.genome is not None
        return [
            elite.id + "*" * (elite is run.best),
            f"{elite.score:.3f} ± {elite.error:.3f}",
            str(elite.rollouts),
            "-" if elite.cost is None else f"{1000 * elite.cost:.3g}",
            "-" if elite.latency is None else f"{1000 * elite.latency:.0f}",
            "-" if elite.tokens is None else f"{elite.tokens:.0f}",
            describe(elite.genome, seed.genome),
        ]

    header = ["elite", "search estimate", "rollouts", "$/1000", "ms", "tokens", "agent"]
    title = (
        f"Archive: {len(run.elites)} cells from {len(run.candidates)} candidates "
        f"(coverage {archive['coverage']:.1%}, QD score {archive['qd_score']:.2f})"
    )
    return [title, *table([header, *map(row, run.elites)]), ""]


def _interval(interval: Mapping[str, float], sign: str) -> str:
    return "{mean:{0}.3f} (95%: {low:{0}.3f} to {high:{0}.3f})".format(sign, **interval)


def _spent(run: Run) -> str:
    spent, plan = run.spent, run.last("plan") or {}
    tokens = "tokens unknown" if spent["tokens"] is None else f"{spent['tokens']:,} tokens"
    usd = "cost unknown" if spent["usd"] is None else f"${spent['usd']:.4f}{' (notional)' * plan.get('notional', 0)}"
    return f"Spent: {spent['rollouts']:,} rollouts, {tokens}, {usd}, {spent['seconds']:.0f} s."
