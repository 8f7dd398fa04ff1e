"""What each mechanism is worth in the simulated worlds, from one Hydra sweep over the `search` group.

python ablation.py ['seed=range(16)'] [more Hydra overrides]
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf
from other_worlds import OTHER
from worlds import PUBLIC

import evoforge
from evoforge.cli.compose import launch_sweep

WORLDS = {name: rules for name, rules in PUBLIC.items() if rules.gain} | {"full-rewrite": OTHER["full-rewrite"]}
MECHANISMS = ("archive", "staging", "together", "bandit", "novelty", "crossover", "meta")


def job(config: DictConfig) -> tuple[str, list[list[float]]]:
    """The true gain and the spend in each world, for one setting and one seed."""
    found = []
    for rules in WORLDS.values():
        world = rules.world(config.seed)
        options: dict[str, Any] = {"seed": config.seed, "search": OmegaConf.to_container(config.search)}
        sets = (world.seed_candidate, world.trainset, world.valset)
        best = evoforge.optimize(*sets, adapter=world, max_metric_calls=1000, **options).best_candidate
        found.append([world.true_score(best) - world.true_score(world.seed_candidate), world.spend])
    return HydraConfig.get().runtime.choices["search"], found


def main() -> None:
    settings = ["default", *(f"no_{name}" for name in MECHANISMS)]
    overrides = [f"search={','.join(settings)}", *(sys.argv[1:] or ["seed=range(16)"])]
    with tempfile.TemporaryDirectory() as scratch:
        jobs = launch_sweep(overrides, None, Path(scratch), job)
    results = {setting: np.array([found for name, found in jobs if name == setting]) for setting in settings}
    print("| search= | true gain, points | against the default | spend | runs that differ |\n" + "| --- " * 5 + "|")
    for setting, found in results.items():
        gains = 100 * found[..., 0]
        change = gains - 100 * results["default"][..., 0]
        mean, shift = (f"{x.mean():.1f} ± {x.mean(1).std(ddof=1) / len(x) ** 0.5:.1f}" for x in (gains, change))
        print(
            f"| {setting} | {mean} | {shift} | {found[..., 1].mean():.0f} | {np.count_nonzero(change)}/{change.size} |"
        )


if __name__ == "__main__":
    main()
