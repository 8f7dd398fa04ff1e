"""Time the commands that read a run, on a large simulated one.

    python benchmarks/results_speed.py [FOLDER] [--candidates 2000] [--rollouts 100000]

The journal is written directly, with the events and fields of a real one, so its scores mean nothing.
Each time is the best of three, in a new process, and is also given as a multiple of `python -c "import numpy"`.
"""

import argparse
import math
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from evoforge.genome import Genome, Harness, digest
from evoforge.journal import FORMAT, Journal

OPERATORS = ["reflect", "rephrase", "add_examples", "restructure", "simplify", "demos", "harness", "crossover", "prune"]
STAGES = {"guard": 5, "novelty": 10, "smoke": 25, "trials": 10, "race": 50}
LABELS = ["billing", "shipping", "returns", "login"]
START = {"cost": 2e-5, "latency": 0.3, "tokens": 150.0}
MODELS = {"task": ["openai/simulated"], "reflect": [], "holdout": [], "api_base": "http://127.0.0.1:9/v1", "price": 0}
EDGES = {axis: [value * 2 ** (step - 2.5) for step in range(9)] for axis, value in START.items()}


class Simulation:
    """A search in which each child is a random step from an elite."""

    def __init__(self, journal, seed):
        self.write, self.rng = journal.write, random.Random(seed)
        self.cells, self.rollouts, self.edits = {}, 0, []

    def begin(self, seed):
        genome = Genome({"prompt": "Classify the message."}, harness=Harness(MODELS["task"][0]))
        task = {"kind": "prompt", "inputs": ["text"], "metric": {"name": "exact"}, "form": "label", "labels": LABELS}
        config = {"models": MODELS, "seed": seed, "search": {"perfect_score": 1.0}, "budget": {}}
        self.write("run", format=FORMAT, task={**task, "response_format": None}, seed=genome.to_json(), config=config)
        for row in range(1000):
            inputs, label = {"text": f"Message {row} is about {LABELS[row % 4]}."}, LABELS[row % 4]
            self.write("example", id=str(row), split="train", inputs=inputs, expected=label, weight=1, group=None)
        self.write("grid", edges=EDGES)
        self.seed = {"genome": genome, "score": 0.4, "edits": [], **START}
        self.candidate(self.seed, "seed", [])
        self.run(genome, 0.4, 30)
        self.place(self.seed, 30)

    def breed(self, number, rollouts):
        rng, elites = self.rng, list(self.cells.values())
        parent, operator = max(rng.choices(elites, k=2), key=lambda e: e["score"]), rng.choice(OPERATORS)
        line, edit = f"Rule {number}: you MUST weigh the words of the message with care.", digest(number)
        head, *rules = parent["genome"].texts["prompt"].split("\n")
        genome = parent["genome"].with_texts({"prompt": "\n".join([head, *rules[-20:], line])})
        growth = rng.gauss(0.1, 0.4)
        child = {axis: parent[axis] * math.exp(growth + rng.gauss(0, 0.3)) for axis in START}
        score = parent["score"] + (0.95 - parent["score"]) * rng.gauss(growth / 4, 0.08)
        child |= {"genome": genome, "score": score, "edits": [*parent["edits"][-20:], edit]}
        parents = [parent, rng.choice(elites)] if operator == "crossover" else [parent]
        self.candidate(child, operator, list(dict.fromkeys(p["genome"].id for p in parents)))
        [stage] = rng.choices(list(STAGES), list(STAGES.values()))
        self.write("stage", id=genome.id, stage=stage, reason="it was simulated")
        self.write("edit", id=edit, candidate=genome.id, target="prompt", removed=[], added=[line], after=[])
        self.edits.append(edit)
        self.run(genome, score, rollouts)
        won = stage == "race" and self.place(child, rollouts)
        for kind, arm in (("operator", operator), ("reflector", rng.choice(["small", "large"]))):
            self.write("bandit", kind=kind, arm=arm, progress=won * rng.random() / 10, spend=rollouts)

    def end(self):
        best = max(self.cells.values(), key=lambda elite: elite["score"])
        winner, seed, gain = best["genome"].id, self.seed["genome"].id, best["score"] - 0.4
        for edit in self.edits:
            self.write("worth", edit=edit, **interval(self.rng.gauss(0, 0.02), 0.03))
        self.write("stage", id=winner, stage="final", reason="it was a finalist")
        for model, moved in (("openai/other", gain / 2), ("openai/third", -0.04)):
            scores = {"seed_score": 0.5, "score": 0.5 + moved, "gain": interval(moved, 0.1)}
            self.write("transfer", id=winner, model=model, rows=40, **scores, model_specific=moved < 0)
        self.write("winner", winner=winner, challenger=None, stopped="the budget is spent")
        test = {seed: interval(0.4, 0.05), winner: interval(best["score"] - 0.02, 0.05)}
        self.write("verdict", verdict="accepted", test_rows=300, test=test, gain=interval(gain - 0.02, 0.06))
        self.write("end", state="finished", reason="", spent=self.spent())

    def candidate(self, child, operator, parents):
        origin = {"operator": operator, "parents": parents, "reflector": None, "reasoning": "", "edits": child["edits"]}
        self.write("candidate", id=child["genome"].id, genome=child["genome"].to_json(), **origin)

    def run(self, genome, score, rollouts):
        usage = {"input_tokens": 147, "output_tokens": 3, "usd": 2e-5, "seconds": 0.3}
        for row in range(rollouts):
            self.rollouts += 1
            right = self.rng.random() < score
            self.write("start", rollouts=1)
            self.write("reserve", call=self.rollouts, tokens=200, usd=3e-5)
            self.write("call", call=self.rollouts, model=genome.harness.model, purpose="task", **usage)
            self.write(
                "rollout",
                genome=genome.id,
                example=str(row % 1000),
                split="train",
                purpose="race",
                model=genome.harness.model,
                score=float(right),
                output=LABELS[(row + (not right)) % 4],
                feedback="" if right else f"The right answer is {LABELS[row % 4]}.",
                cause="" if right else "wrong label",
                **usage,
            )

    def place(self, child, rollouts):
        cell = tuple(sum(child[axis] >= edge for edge in edges[1:-1]) for axis, edges in EDGES.items())
        id, measured = child["genome"].id, {name: child[name] for name in ("score", *START)}
        length = len(child["genome"].texts["prompt"])
        self.write("estimate", id=id, error=0.04, rollouts=rollouts, cell=cell, length=length, **measured)
        if won := cell not in self.cells or child["score"] > self.cells[cell]["score"]:
            self.cells[cell] = child
            self.write("stage", id=id, stage="archive", reason="it won its cell")
        elites = sorted(self.cells.values(), key=lambda elite: -elite["score"])
        ids, scores = [e["genome"].id for e in elites], [e["score"] for e in elites]
        self.write(
            "archive", elites=ids, score=scores[0], coverage=len(ids) / 512, qd_score=sum(scores), spent=self.spent()
        )
        return won

    def spent(self):
        count = self.rollouts
        return {"rollouts": count, "tokens": 150 * count, "usd": 2e-5 * count, "seconds": 0.02 * count}


def interval(mean, half):
    return {"mean": mean, "low": mean - half, "high": mean + half}


def simulate(folder, candidates, rollouts, seed=0):
    journal = Journal()
    journal.attach(Path(folder))
    simulation = Simulation(journal, seed)
    simulation.begin(seed)
    for number in range(1, candidates):
        simulation.breed(number, -(-(rollouts - simulation.rollouts) // (candidates - number)))
    simulation.end()
    journal.close()


def seconds(*arguments):
    times = []
    for _ in range(3):
        started = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        times.append(time.perf_counter() - started)
    return min(times)


def main(scratch):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", default=scratch, help="a run to time; one is simulated if it is not there")
    parser.add_argument("--candidates", type=int, default=2000)
    parser.add_argument("--rollouts", type=int, default=100_000)
    args = parser.parse_args()
    if not (journal := Path(args.folder) / "journal.jsonl").exists():
        simulate(args.folder, args.candidates, args.rollouts)
    unit = seconds("-c", "import numpy")
    print(f"Journal: {journal.stat().st_size / 1e6:.1f} MB. Importing numpy: {unit:.2f} s.")
    for target, command in [
        (0.5, ["--help"]),
        (0.5, ["status", args.folder]),
        (0.5, ["select", args.folder, "cheap"]),
        (2, ["sql", args.folder, "SELECT genome, avg(score) FROM rollouts GROUP BY genome"]),
        (10, ["report", args.folder, "--out", f"{scratch}/report.html"]),
    ]:
        took = seconds("-m", "evoforge", *command)
        print(f"{command[0]:8}{took:6.2f} s {took / unit:6.1f}x   target {target} s{'  MISSED' * (took > target)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
