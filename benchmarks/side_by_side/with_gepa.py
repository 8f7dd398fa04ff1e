"""The `gepa` package, with its default settings, a small val set and a cap on its time."""

from __future__ import annotations

import time
from statistics import fmean
from types import SimpleNamespace
from typing import Any

import gepa
from bench import VAL, Bench, Found, Option

SECONDS = 120  # of CPU. A small reflector writes slowly, so GEPA would take hours to use up its rollouts


def search(bench: Bench) -> Found:
    tokens: dict[str, float] = {}

    def evaluate(batch: list[Any], candidate: dict[str, str], capture_traces: bool = False) -> Any:
        rollouts = bench.run(bench.of_prompt(candidate["prompt"]), batch)
        tokens[candidate["prompt"]] = fmean(rollout.usage.tokens or 0 for rollout in rollouts)
        return gepa.EvaluationBatch([r.output for r in rollouts], [r.score for r in rollouts], rollouts)

    def make_reflective_dataset(candidate: dict[str, str], batch: Any, names: list[str]) -> dict[str, Any]:
        shown = batch.trajectories
        return {"prompt": [{"Inputs": r.example.text, "Outputs": r.output, "Feedback": r.feedback} for r in shown]}

    deadline = time.process_time() + SECONDS
    result = gepa.optimize(
        {"prompt": bench.prompt},
        list(bench.splits.train),
        list(bench.splits.val[:VAL]),
        SimpleNamespace(evaluate=evaluate, make_reflective_dataset=make_reflective_dataset, propose_new_texts=None),
        reflection_lm=lambda prompt: bench.write([{"role": "user", "content": prompt}]).text,
        max_metric_calls=bench.rollouts,
        stop_callbacks=[lambda _: time.process_time() > deadline],
        logger=SimpleNamespace(log=lambda _: None),
        seed=bench.seed,
    )
    prompts = [candidate["prompt"] for candidate in result.candidates]
    options = [
        Option("the seed" if prompt == bench.prompt else "a new prompt", bench.of_prompt(prompt), score, tokens[prompt])
        for prompt, score in zip(prompts, result.val_aggregate_scores, strict=True)
    ]
    return Found(options[result.best_idx], options)
