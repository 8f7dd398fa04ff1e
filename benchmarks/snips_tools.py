"""SNIPS as a task with seven tools, on an embedded model: the seed and the winner on the sealed test.

    python benchmarks/snips_tools.py [--data FOLDER] [--only-descriptions] [--rollouts N] [--out RUN]

An intent is a tool, and its slots are the arguments. The data is by Snips (CC0; Coucke et al. 2018, arXiv:1805.10190).
Without --data it is downloaded. Train and val come from its training files, and the test from its validation files.
"""

import argparse
import json
from pathlib import Path
from statistics import fmean

import evoforge


def on_test(run, candidate):
    """The mean score, how often just the right tool was called, and how often the whole call was right."""
    wanted = {event["id"]: event["expected"]["name"] for event in run.events("example")}
    rollouts = [r for r in run.events("rollout") if r["split"] == "test" and r["genome"] == candidate.id]
    named = ([call["name"] for call in json.loads(r["output"])] == [wanted[r["example"]]] for r in rollouts)
    return {
        "rows": len(rollouts),
        "score": round(fmean(r["score"] for r in rollouts), 3),
        "right_tool": round(fmean(named), 3),
        "right_call": round(fmean(r["score"] == 1 for r in rollouts), 3),
        "harness": candidate.genome.harness.to_json(),
        "changed": {name: text for name, text in candidate.genome.texts.items() if text != run.seed.genome.texts[name]},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="a folder with the data set's JSON files")
    parser.add_argument("--model", default="local/HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--reflect", help="the reflection model (default: the same)")
    parser.add_argument("--only-descriptions", action="store_true", help="pin the prompt and the harness")
    parser.add_argument("--rollouts", type=int, default=300)
    parser.add_argument("--test-rows", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path)
    args = parser.parse_args()
    only = {"pin": ["prompt", "harness"], "operators": ["describe"]} if args.only_descriptions else {}
    run = evoforge.evolve(
        **evoforge.datasets.load("snips_tools", folder=args.data).save(),
        harness={"max_tokens": 96},  # room for the longest call, and no more time than that for rambling
        models={"task": [args.model], "reflect": [args.reflect or args.model]},
        budget={"rollouts": args.rollouts},
        search={"test_rows": args.test_rows, **only},
        seed=args.seed,
        out=args.out,
        resume="auto",
    )
    status = run.status()
    figures = {"seed": on_test(run, run.seed), "winner": on_test(run, run.best)}
    print(json.dumps({**figures, **{key: status[key] for key in ("verdict", "gain", "candidates", "spent")}}, indent=2))


if __name__ == "__main__":
    main()
