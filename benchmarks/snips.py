"""SNIPS intents, given to `evoforge run` as a user's CSV, on SmolLM2-360M.

    python benchmarks/snips.py --data FOLDER [KEY=VALUE ...]

FOLDER holds the 2017 SNIPS benchmark's train_INTENT_full.json files (CC0; Coucke et al. 2018, arXiv:1805.10190).
"""

from __future__ import annotations

import argparse
import csv
import json
import tempfile
from pathlib import Path

from evoforge.cli.main import main as evoforge


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("overrides", nargs="*")
    args = parser.parse_args()
    rows = []
    for path in sorted(args.data.glob("train_*_full.json")):
        # One file holds encoded surrogates, as published.
        for intent, utterances in json.loads(path.read_text(encoding="utf-8", errors="ignore")).items():
            rows += [("".join(span["text"] for span in said["data"]).strip(), intent) for said in utterances]
    with tempfile.TemporaryDirectory() as scratch:
        data, prompt = Path(scratch, "snips.csv"), Path(scratch, "prompt.md")
        with data.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("text", "label"), *rows])
        intents = ", ".join(dict.fromkeys(intent for _, intent in rows))
        prompt.write_text(f"Classify the request as one of: {intents}. Answer with the label only.")
        job = [f"data.path={data}", f"prompt={prompt}", "models=smollm2", "models.holdout=[]", "budget.rollouts=1000"]
        return evoforge(["run", *job, *args.overrides])


if __name__ == "__main__":
    raise SystemExit(main())
