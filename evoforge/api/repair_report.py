"""The evidence that ends `repair`: the baseline, the diagnosis, the ranked candidates and the verdict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from evoforge.results import Run
from evoforge.results.summary import table
from evoforge.tasks.repair.fixes import triage
from evoforge.tasks.repair.goal import Goal, Standing
from evoforge.tasks.repair.task import RepairTask, Rules

_MEANINGS = {
    "accepted": "it breaks no visible or withheld test, in two runs",
    "untested": "no withheld test could confirm it",
    "inconclusive": "two runs of the patched tests disagree, so the patch or a test is flaky",
    "rejected_regression": "the best patch breaks a test that passed",
    "rejected_overfitting": "the best patch breaks a withheld test",
    "rejected_no_fix": "no patch fixed more than it broke",
    "skipped_all_clean": "there is nothing to fix; goals=all looks for upkeep to do",
    "skipped_no_llm": "no rule fits these problems; set models.reflect",
}
_ROWS = 10


def diagnosis(rules: Rules, goal: Goal, start: Standing) -> tuple[list[str], dict[str, Any]]:
    """Lines for a person, and the same as JSON."""
    baseline, sources = rules.baseline, rules.bench.project.sources
    problems: list[dict[str, Any]] = [
        {"cause": p.cause, "error": p.error, "triage": triage(p, sources), "tests": p.tests, "files": p.files}
        for p in start.problems
    ]
    passing = len(baseline.visible) + len(baseline.withheld)
    lines = [f"Baseline: {len(baseline.failing)} failing, {passing} passing ({len(baseline.withheld)} withheld)."]
    lines += [f"Set aside as flaky: {_some(baseline.flaky)}."] * bool(baseline.flaky)
    if problems:
        rows = [[p["cause"], str(len(p["tests"]) or "-"), p["triage"], _some(p["files"], 3)] for p in problems]
        lines += [f"Goal: {goal.title}.", "", *table([["cause", "tests", "triage", "look in"], *rows[: 2 * _ROWS]])]
    tests = {"failing": baseline.failing, "flaky": baseline.flaky, "passing": passing, "withheld": baseline.withheld}
    return lines, {"goal": goal.title, "baseline": tests, "problems": problems}


def findings(run: Run, task: RepairTask) -> tuple[list[str], dict[str, Any]]:
    assert run.best is not None and run.verdict is not None
    ranked = sorted((a for a in task.attempts.values() if a.genome != task.seed), key=lambda a: -a.score)
    refused = Counter(c.reason for c in run.candidates.values() if c.stage == "guard")
    patches: list[dict[str, Any]] = [
        {"id": a.genome.id, "by": run.candidates[a.genome.id].operator, "result": a.summary}
        | {"gain": a.standing.gain, "broken": a.broken, "lines": a.lines, "score": a.score}
        for a in ranked
    ]
    rows = [[p["id"], p["by"], p["result"], str(p["lines"]), f"{p['score']:.2f}"] for p in patches[:_ROWS]]
    lines = ["", *table([["candidate", "operator", "visible tests", "lines", "score"], *rows])] * bool(rows)
    lines += [f"Refused{f' {n} times' * (n > 1)}: {reason}." for reason, n in refused.most_common(_ROWS)]
    lines += ["", f"Verdict: {run.verdict} ({_MEANINGS[run.verdict]})."]
    winner = task.attempts[run.best.id]
    if run.best is not run.seed:
        reasons = dict.fromkeys(" ".join(each.reasoning.split())[:400] for each in run.lineage()[1:])
        lines += [f"Diagnosis: {reason}" for reason in reasons if reason]
        lines += [f"It breaks: {_some(broken)}."] if (broken := [*winner.broken, *task.withheld_broken]) else []
        lines += [f"Still to do: {_some(left)}."] if (left := [p.cause for p in winner.standing.problems]) else []
    return lines, {"patches": patches, "refused": dict(refused), "withheld_broken": task.withheld_broken}


def _some(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)
