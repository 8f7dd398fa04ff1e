"""Compare an optimiser with GEPA on the simulated worlds, at equal spend.

    python referee.py                      score evoforge.optimize against the stored GEPA curves
    python referee.py --measure-gepa       measure those curves again (needs only `gepa`)

"Tuned" GEPA is the best of 16 settings at each spend, picked with hindsight, which favours GEPA.
The ratio is what GEPA spends to reach the challenger's true score, over what the challenger spent.
The curves end at 8,000, so a ratio near 7 is a lower bound. The stored curves use 16 seeds, so one
world's ratio is rough: a point of score can be a third of the spend.
"""

from __future__ import annotations

import argparse
import importlib
import itertools
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import gepa
import numpy as np
from gepa.strategies.proposal_sampling import PxNSampling
from worlds import PUBLIC, Rules

Setting = tuple[int, int, int]

SPENDS = [250, 500, 1000, 1500, 2000, 3000, 4000, 6000, 8000]
SETTINGS = list(itertools.product([3, 8], [25, 50, 100, 300], [1, 2]))  # minibatch, valset size, width
DEFAULT = (3, 300, 1)
ADAPTER_METHODS = ("evaluate", "make_reflective_dataset", "propose_new_texts")
CURVES = Path(__file__).with_name("gepa_curves.json")


class _Quiet:
    def log(self, message: str) -> None:
        pass


def gepa_curve(rules: Rules, seed: int, minibatch: int, valset: int, width: int) -> list[float]:
    """True score of the candidate that GEPA would return at each of SPENDS."""
    world = rules.world(seed)
    history = [(0, world.seed_candidate)]

    def record_and_stop(state: Any) -> bool:
        best = int(np.argmax(state.program_full_scores_val_set))
        history.append((world.spend, state.program_candidates[best]))
        return world.spend >= SPENDS[-1]

    gepa.optimize(
        world.seed_candidate,
        world.trainset,
        world.valset[:valset],
        adapter=world,
        reflection_minibatch_size=minibatch,
        sampling_strategy=PxNSampling(width, width) if width > 1 else None,
        use_merge=rules.components > 1,
        stop_callbacks=[record_and_stop],
        track_best_outputs=False,
        logger=_Quiet(),
        seed=seed,
    )
    return [world.true_score([c for spent, c in history if spent <= limit][-1]) for limit in SPENDS]


def measure_gepa(rules: Rules, seeds: int, settings: Sequence[Setting] = SETTINGS) -> dict[str, Any]:
    means = {s: np.mean([gepa_curve(rules, seed, *s) for seed in range(seeds)], axis=0) for s in settings}
    worlds = [rules.world(seed) for seed in range(seeds)]
    return {
        "seeds": seeds,
        "start": round(float(np.mean([w.true_score(w.seed_candidate) for w in worlds])), 4),
        "default": means[DEFAULT].round(4).tolist(),
        "tuned": np.max(list(means.values()), axis=0).round(4).tolist(),
    }


def spend_to_reach(curve: list[float], score: float) -> float:
    """Where the curve first reaches the score; its last spend (a lower bound) if it never does."""
    rising = np.maximum.accumulate(curve) + np.arange(len(curve)) * 1e-9
    return float(np.exp(np.interp(score, rising, np.log(SPENDS))))


def challenge(
    optimize: Callable[..., Any], worlds: Mapping[str, Rules], curves: Path, budget: int, seeds: range
) -> dict[str, float]:
    """Print a row per world and return the summary."""
    stored = json.loads(curves.read_text())
    ratios: dict[str, list[float]] = {"default": [], "tuned": []}
    loss = overshoot = 0.0
    print(f"{'world':18} start  score  s.e.   spend  x default  x tuned")
    for name, rules in worlds.items():
        curve, scores, spends = stored[name], [], []
        for seed in seeds:
            world = rules.world(seed)
            adapter = SimpleNamespace(**{method: getattr(world, method) for method in ADAPTER_METHODS})
            result = optimize(
                world.seed_candidate, world.trainset, world.valset, adapter=adapter, max_metric_calls=budget, seed=seed
            )
            gain = world.true_score(result.best_candidate) - world.true_score(world.seed_candidate)
            scores.append(curve["start"] + gain)
            spends.append(max(world.spend, budget))  # stopping early earns nothing
            overshoot = max(overshoot, world.rollouts - budget)
        score, spend = float(np.mean(scores)), float(np.mean(spends))
        row = f"{name:18} {curve['start']:.3f}  {score:.3f}  {np.std(scores) / len(scores) ** 0.5:.3f}  {spend:5.0f}"
        if rules.gain:
            for kind, found in ratios.items():
                found.append(spend_to_reach(curve[kind], score) / spend)
                row += f"  {found[-1]:8.2f}"
        else:
            loss = max(loss, curve["start"] - score)
        print(row, flush=True)
    summary = {kind: float(np.exp(np.log(found).mean())) for kind, found in ratios.items()}
    summary |= {"worst": min(ratios["tuned"]), "loss_without_headroom": loss, "overshoot": overshoot}
    print(", ".join(f"{key} {value:.3f}" for key, value in summary.items()))
    return summary


def main(worlds: Mapping[str, Rules], curves: Path, settings: Sequence[Setting] = SETTINGS) -> dict[str, float]:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--measure-gepa", action="store_true")
    parser.add_argument("--seeds", type=int, default=48)
    parser.add_argument("--first-seed", type=int, default=0, help="confirm a gain on fresh seeds")
    parser.add_argument("--budget", type=int, default=1000, help="the challenger's max_metric_calls")
    parser.add_argument("--challenger", default="evoforge", help="a module with a gepa-style optimize()")
    args = parser.parse_args()
    if args.measure_gepa:
        measured = {name: measure_gepa(rules, args.seeds, settings) for name, rules in worlds.items()}
        curves.write_text(
            "{\n" + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in measured.items()) + "\n}\n"
        )
        return {}
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    return challenge(importlib.import_module(args.challenger).optimize, worlds, curves, args.budget, seeds)


if __name__ == "__main__":
    main(PUBLIC, CURVES)
