"""Wall time against GEPA with its parallel proposals, at the same concurrency. Simulated, over HTTP on 127.0.0.1.

    python wall_time.py [--concurrency N] [--seeds N]

Every rollout and every proposal is a request to a server that holds the world, and answers after a log-normal delay.
Each optimiser's runs go side by side, each with its own slots, since they spend nearly all their time
waiting. Imports are left out of the times.
"""

from __future__ import annotations

import argparse
import http.client
import json
import random
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import fmean, stdev
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

import gepa
from gepa.proposer.reflective_mutation.reflection_lm import ReflectionProposal
from gepa.strategies.proposal_sampling import PxNSampling
from worlds import PUBLIC, Candidate, World

from evoforge import optimize
from evoforge.search.archive import import_grid

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
from openai_server import OpenAIServer

ROLLOUT, PROPOSAL = (1.0, 0.8), (10.0, 0.4)  # the median seconds, and sigma. One rollout in 100 takes over 6 s
GEPA_BUDGET = 4000
GEPA_SETTINGS = [(3, 50, 2), (8, 100, 2), (3, 50, 4), (8, 100, 4)]  # minibatch, valset size, width
OUR_BUDGETS = [500, 1000]
WORLDS = [rules for rules in PUBLIC.values() if rules.gain]


def served(worlds: dict[int, World]) -> OpenAIServer:
    lock, delays = threading.Lock(), random.Random(0)

    def answer(body: dict[str, Any]) -> str:
        world = worlds[body["world"]]
        with lock:
            if "example" in body:
                batch = world.evaluate([body["example"]], body["candidate"])
                reply, (median, sigma) = [*batch.outputs, *batch.scores], ROLLOUT
            else:
                reply, (median, sigma) = world.propose_new_texts(*body["job"]), PROPOSAL
        time.sleep(median * delays.lognormvariate(0, sigma))
        return json.dumps(reply)

    return OpenAIServer(answer)


class Client:
    """The adapter that both optimisers get. All that it is asked for at once is sent at once, as slots allow."""

    def __init__(self, world: World, seed: int, url: str, slots: ThreadPoolExecutor) -> None:
        self.make_reflective_dataset = world.make_reflective_dataset
        self._seed = seed
        self._url, self._slots, self._local = urlsplit(url), slots, threading.local()

    def evaluate(self, batch: list[Any], candidate: Candidate, capture_traces: bool = False) -> Any:
        return self.batch_evaluate([(candidate, batch)])[0]

    def batch_evaluate(self, items: list[tuple[Candidate, list[Any]]]) -> list[Any]:
        sent = [[self._slots.submit(self._ask, candidate=c, example=row) for row in rows] for c, rows in items]
        batches = []
        for (_, rows), replies in zip(items, sent, strict=True):
            outputs, scores = map(list, zip(*(reply.result() for reply in replies), strict=True))
            batches.append(gepa.EvaluationBatch(outputs, scores, list(zip(rows, outputs, strict=True))))
        return batches

    def propose(self, *job: Any) -> Candidate:
        return self.reflect(*job)[0].new_texts

    def reflect(self, *job: Any) -> tuple[ReflectionProposal, Client]:
        return self.reflect_many([job])[0]

    def reflect_many(self, jobs: list[Any]) -> list[tuple[ReflectionProposal, Client]]:
        sent = [self._slots.submit(self._ask, job=job) for job in jobs]
        return [(ReflectionProposal(reply.result()), self) for reply in sent]

    def adapter(self, propose: Any) -> Any:
        methods = {name: getattr(self, name) for name in ("evaluate", "batch_evaluate", "make_reflective_dataset")}
        return SimpleNamespace(**methods, propose_new_texts=propose)

    def _ask(self, **content: Any) -> Any:
        line = vars(self._local).setdefault("line", http.client.HTTPConnection(self._url.netloc))
        body = {"model": "", "messages": [], "world": self._seed, "max_tokens": 10**6, **content}
        line.request("POST", f"{self._url.path}/chat/completions", json.dumps(body).encode())
        return json.loads(json.load(line.getresponse())["choices"][0]["message"]["content"])


def with_gepa(minibatch: int, valset: int, width: int, world: World, client: Client, seed: int, _: int) -> Any:
    return gepa.optimize(
        world.seed_candidate,
        world.trainset,
        world.valset[:valset],
        client.adapter(None),
        reflection_strategy=client,
        reflection_minibatch_size=minibatch,
        sampling_strategy=PxNSampling(width, width),
        use_merge=world.rules.components > 1,
        max_metric_calls=GEPA_BUDGET,
        track_best_outputs=False,
        logger=SimpleNamespace(log=lambda _: None),
        seed=seed,
    )


def with_evoforge(budget: int, world: World, client: Client, seed: int, concurrency: int) -> Any:
    given = (world.seed_candidate, world.trainset, world.valset, client.adapter(client.propose))
    return optimize(*given, max_metric_calls=budget, seed=seed, concurrency=concurrency)


def measure(optimise: Any, seeds: int, concurrency: int) -> list[tuple[float, float, int]]:
    """The true gain, the seconds and the rollouts of each seed's run. The seeds take the worlds in turn."""

    def one(seed: int) -> tuple[float, float, int]:
        world = worlds[seed]
        with ThreadPoolExecutor(concurrency) as slots:
            started = time.monotonic()
            best = optimise(world, Client(world, seed, server.url, slots), seed, concurrency).best_candidate
            took = time.monotonic() - started
        return world.true_score(best) - world.true_score(world.seed_candidate), took, world.rollouts

    worlds = {seed: WORLDS[seed % len(WORLDS)].world(seed) for seed in range(90_000, 90_000 + seeds)}
    with served(worlds) as server, ThreadPoolExecutor(seeds) as runs:
        return list(runs.map(one, worlds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--concurrency", type=int, default=32)
    parser.add_argument("--seeds", type=int, default=18)
    args = parser.parse_args()
    import_grid()
    ours = {f"evoforge, budget {budget:,}": partial(with_evoforge, budget) for budget in OUR_BUDGETS}
    theirs = {
        f"GEPA, {width}x{width} proposals, minibatch {size}, val {valset}": partial(with_gepa, size, valset, width)
        for size, valset, width in GEPA_SETTINGS
    }
    print("| Optimiser | Rollouts | True gain | Wall time |\n" + "| --- " * 4 + "|")
    for optimisers in (ours, theirs):
        with ProcessPoolExecutor(len(optimisers)) as pool:
            results = pool.map(partial(measure, seeds=args.seeds, concurrency=args.concurrency), optimisers.values())
            for name, runs in zip(optimisers, results, strict=True):
                gains, seconds, rollouts = zip(*runs, strict=True)
                gain = f"{fmean(gains):.3f} ± {stdev(gains) / len(gains) ** 0.5:.3f}"
                print(f"| {name} | {fmean(rollouts):,.0f} | {gain} | {fmean(seconds):.0f} s |", flush=True)


if __name__ == "__main__":
    main()
