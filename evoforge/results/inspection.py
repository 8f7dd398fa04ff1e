"""One candidate, or its ancestry, in plain text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from evoforge.results.candidate import Candidate
from evoforge.results.diff import genes, shown
from evoforge.results.evidence import edits, failures
from evoforge.results.summary import change, estimate, measures, shortened, standing, table

_FAILURES = 5
_WIDTH = 110


def details(candidate: Candidate) -> dict[str, Any]:
    """All that is known of a candidate, as JSON."""
    run, genome = candidate.run, candidate.genome
    known = edits(run)
    examples = {event["id"]: event for event in run.events("example")} if genome and genome.demos else {}
    return {
        **candidate.to_json(),
        "edits": [vars(known[id]) for id in candidate.edits if id in known],
        "demos": [
            {key: examples[id][key] for key in ("id", "inputs", "expected")} for id in (genome.demos if genome else ())
        ],
        "failures": [vars(failure) for failure in failures(run, [candidate.id])[candidate.id]],
    }


def details_text(candidate: Candidate, found: dict[str, Any]) -> str:
    origin = f" from {' and '.join(candidate.parents)}" if candidate.parents else ""
    writer = f", written by {candidate.reflector}" if candidate.reflector else ""
    lines = [
        f"{candidate.id}: {candidate.operator}{origin}{writer}",
        f"Stage: {candidate.stage} ({candidate.reason}).",
    ]
    if candidate.score is not None:
        lines += [f"Measured: {measures(candidate)}.", standing(candidate.run, candidate)]
    if candidate.reasoning:
        lines.append(f"Reasoning: {candidate.reasoning}")
    if candidate.genome is not None:
        for name, text in candidate.genome.texts.items():
            lines += ["", f"--- {name}", text.rstrip("\n")]
        rows = [
            [gene, shown(value)] for gene, value in genes(candidate.genome, defaults=False).items() if gene != "demos"
        ]
        lines += ["", "--- genes that are not at their defaults", *table(rows)] if rows else []
    if found["demos"]:
        lines += ["", "--- demos"]
        lines += [f"{_line(' | '.join(d['inputs'].values()))} -> {_line(shown(d['expected']))}" for d in found["demos"]]
    if found["edits"]:
        lines += ["", "--- edits, and what each is worth (search estimates, 95%)", *map(_edit, found["edits"])]
    if failed := found["failures"]:
        causes = Counter(failure["cause"] or "other" for failure in failed).most_common(_FAILURES)
        lines += ["", f"--- {len(failed)} failures: {', '.join(f'{cause} ({count})' for cause, count in causes)}"]
        for failure in failed[:_FAILURES]:
            lines += [_line(failure["input"]), f"  gave: {_line(failure['output'])}", f"  {_line(failure['feedback'])}"]
    return "\n".join(lines)


def lineage_text(family: Sequence[Candidate]) -> str:
    rows = [["id", "operator", "parents", "search estimate", "change"]]
    rows += [[c.id, c.operator, " ".join(c.parents), estimate(c), change(c)] for c in family]
    return "\n".join(table(rows))


def _edit(edit: dict[str, Any]) -> str:
    worth = "not known" if edit["worth"] is None else "{worth:+.3f} ({low:+.3f} to {high:+.3f})".format(**edit)
    changes = [f"{sign} {_line(edit[side])}" for sign, side in (("-", "removed"), ("+", "added")) if edit[side]]
    return f"{worth}  {'  '.join(changes)}"


def _line(text: str) -> str:
    return shortened(" ".join(text.split()), _WIDTH)
