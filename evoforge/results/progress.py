"""What a run says on standard error while it works."""

from __future__ import annotations

import sys
import time

from rich.console import Console
from rich.live import Live
from rich.text import Text

from evoforge.journal import Event
from evoforge.results.axes import counted

_LINE_EVERY = 10.0  # seconds between plain lines
_CHECKS = {"final": "racing the finalists", "holdout": "checking on held-out models", "test": "sealed test"}


class Progress:
    """A journal listener: one live line on a terminal, and plain lines anywhere else."""

    def __init__(self) -> None:
        self._console = Console(file=sys.stderr, force_jupyter=False, highlight=False, markup=False, soft_wrap=True)
        self._live = (
            Live(console=self._console, transient=True, get_renderable=self._line) if sys.stderr.isatty() else None
        )
        self._limit: int | None = None
        self._rollouts = self._candidates = 0
        self._usd = 0.0
        self._notional = ""
        self._phase, self._archive = "measuring the seed", ""
        self._started = self._printed = time.monotonic()

    def __call__(self, event: Event) -> None:
        match event["event"]:
            case "plan":
                self._limit, self._rollouts = event["budget"]["rollouts"], event["spent"]["rollouts"]
                self._usd, self._notional = event["spent"]["usd"], " notional" * event["notional"]
                self._console.print(_plan(event))
                if self._live:
                    self._live.start()
            case "notice":
                self._console.print(event["text"])
            case "rollout":
                self._rollouts += 1
                self._phase = _CHECKS.get(event["purpose"], "searching" if self._archive else self._phase)
            case "call":
                self._usd += event["usd"] or 0.0
            case "candidate":
                self._candidates += 1
            case "archive":
                cells = counted(len(event["elites"]), "cell")
                self._archive = f", best {event['score']:.3f} (search estimate), {cells}"
            case "end" if self._live:
                self._live.stop()
        if not self._live and time.monotonic() - self._printed >= _LINE_EVERY:
            self._printed = time.monotonic()
            self._console.print(self._line())

    def _line(self) -> Text:
        if not hasattr(self, "_started"):  # `Live` asks once while it is being made
            return Text()
        limit = "" if self._limit is None else f"/{self._limit}"
        usd = f", ${self._usd:.4f}{self._notional}" if self._usd else ""
        return Text(
            f"{time.monotonic() - self._started:4.0f} s  {self._phase}: {self._rollouts}{limit} rollouts{usd}, "
            f"{counted(self._candidates, 'candidate')}{self._archive}"
        )


def _plan(event: Event) -> str:
    sizes, rows = event["splits"], event["test_rows"]
    lines = [] if event["exact"] else ["Examples: {train} train, {val} val, {test} test.".format_map(sizes)]
    if event["detectable_gain"]:
        gain = 100 * event["detectable_gain"]
        lines.append(f"The sealed test uses {rows} rows, which can detect a gain of about {gain:.0f} points.")
    elif not event["exact"]:
        lines.append("There is no test set, so every score will be a search estimate.")
    limits = [f"${v:g}" if unit == "usd" else f"{v:g} {unit}" for unit, v in event["budget"].items() if v is not None]
    cost = event["estimated_usd"]
    estimate = "unknown" if cost is None else f"${cost[0]:.2g} to ${cost[1]:.2g}{' (notional)' * event['notional']}"
    if cost and cost[0] == cost[1]:  # the limit on dollars is the only bound
        estimate = "at most " + estimate.partition(" to ")[2]
    lines.append(f"Budget: {', '.join(limits)}. Estimated cost: {estimate}.")
    return "\n".join(lines)
