"""Kill runs at random moments, resume each, and check its journal against the server's own count.

    python benchmarks/random_kills.py [--kills 50] [--seed 0]

Each run is `evoforge run resume=auto` against the scripted server of the tests, on 127.0.0.1. It gets SIGKILL after a
time drawn evenly from the length of a whole run, from its start to its report. Processes are forked from this one, so
that the kills land in the run and not in its imports. The limit is on rollouts, tokens or dollars in turn.
"""

import argparse
import json
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import toy
from forked import Forked, paid_twice, recorded
from openai_server import OpenAIServer

import evoforge

LIMITS = [("rollouts", 300), ("tokens", 12_000), ("usd", 0.012)]
PHASES = {"seed": "seed", "final": "final checks", "holdout": "final checks", "test": "final checks"}


def words(files, server, out, unit, limit):
    """With votes and retries pinned, a rollout is one request, so the server can count rollouts."""
    models = ["models.task=[openai/small]", "models.reflect=[openai/big]", "models.holdout=[openai/other]"]
    models += [f"models.api_base={server.url}", "models.price=1"]
    harness = ["harness.max_tokens=16", "search.pin=[votes,retries,strategy,max_tokens]"]
    return ["run", *files, *models, *harness, f"budget.{unit}={limit}", f"out={out}", "resume=auto"]


def phase(journal):
    events = [json.loads(line) for line in journal.splitlines()]
    purposes = [event["purpose"] for event in events if event["event"] == "rollout"]
    if events and events[-1]["event"] == "end":
        return "report"
    if not any(event["event"] == "plan" for event in events):
        return "starting"
    return PHASES.get(purposes[-1] if purposes else "seed", "search")


def one_run(files, out, unit, limit, kill_after):
    """The phase that the kill met, or None if the run ended first; the promises broken; and the verdict."""
    with OpenAIServer(toy.over_http, delay=0.1) as server:
        command, deadline = words(files, server, out, unit, limit), time.monotonic() + kill_after
        process = Forked(*command)
        alive = process.until(lambda: time.monotonic() >= deadline)
        if (process.stop(signal.SIGKILL) if alive else process.wait())[0] != -signal.SIGKILL:
            return None, [], None
        before = recorded(out)
        status, said = Forked(*(["resume", out] if before else command)).wait()
    if status:
        return phase(before), [f"it did not resume: {said}"], None
    run, rollouts = evoforge.load(out), sum(call["model"] != "big" for call in server.served)
    counted = {"rollouts": rollouts, "tokens": server.tokens, "usd": server.usd(1, 1)}
    promises = {
        "it finishes with a report": run.state == "finished" and (out / "report.html").read_text().count("</html>"),
        "nothing recorded is lost": recorded(out).startswith(before),
        "no rollout is paid for twice": not paid_twice(out),
        "the server's count is within the limit": counted[unit] <= limit,
        "the journal's count covers the server's": all(run.spent[u] >= n - 1e-9 for u, n in counted.items()),
    }
    return phase(before), [promise for promise, kept in promises.items() if not kept], run.verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng, phases, verdicts, failures, lengths = random.Random(args.seed), Counter(), Counter(), 0, {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = toy.write_files(folder)
        toy.evolve(out=folder / "warm")  # imports what the search and the report need
        Forked("--help").wait()
        for unit, limit in LIMITS:
            started = time.monotonic()
            one_run(files, folder / unit, unit, limit, 600)
            lengths[unit] = time.monotonic() - started
        while phases.total() < args.kills:
            (unit, limit), out = LIMITS[phases.total() % len(LIMITS)], Path(tempfile.mkdtemp(dir=folder))
            met, broken, verdict = one_run(files, out, unit, limit, after := rng.uniform(0, lengths[unit]))
            if met is not None:
                phases[met] += 1
                verdicts[verdict] += 1
                failures += bool(broken)
                print(f"{phases.total():3} {unit:8} {after:4.1f} s  {met:12} {verdict} {broken or ''}", flush=True)
    print(f"{args.kills - failures} of {args.kills} kept every promise.")
    print(f"Phases: {dict(phases)}\nVerdicts: {dict(verdicts)}")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
