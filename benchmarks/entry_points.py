"""The CPU time of each way to start work, on a small input and on a large one. Scripted; models are on 127.0.0.1.

    python benchmarks/entry_points.py [ROWS ...]

Every search has the same budget, so what grows is the work that depends on the input's size. Imports are left out,
and the scripted server's time is counted.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import itertools
import json
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")  # or DSPy fetches its prices

import dspy
import pandas as pd
import scripted

import evoforge
from evoforge.cli.main import main as evoforge_command
from evoforge.dspy import EvoForge

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from openai_server import OpenAIServer

ROLLOUTS, PROMPT = 200, "Answer the question."
TOOL = 'def look_up(topic: int) -> str:\n    """Look a topic up."""\n    return f"class {topic % 20}"\n'
_SERIAL = itertools.count()


def answer(body: dict[str, Any]) -> str:
    first, last = body["messages"][0]["content"], body["messages"][-1]["content"]
    if "test cases" in first:
        return "\n".join(json.dumps({"input": f"Case {next(_SERIAL)}", "expected": "a"}) for _ in range(10))
    if "```" in first:
        return scripted.reflect(first)
    said = scripted.answer([{"content": first}, {"content": "".join(re.findall(r"Case \d+, topic: \d+", last)[:1])}])
    return f"<expected>{said}</expected>" if "<input>" in last else said


def entry_points(size: int, url: str) -> dict[str, Callable[[], Any]]:
    """Writes the input files into the current folder."""
    rows = scripted.rows(size)
    pd.DataFrame(rows).to_csv("rows.csv", index=False)
    evals = (json.dumps({"prompt": row["input"], "expected": {row["expected"]: True}}) for row in rows)
    for name, text in {"evals.jsonl": "\n".join(evals), "AGENTS.md": PROMPT, "tools.py": TOOL}.items():
        Path(name).write_text(text)
    examples = [dspy.Example(**row).with_inputs("input") for row in rows]
    models = {"task": ["openai/scripted"], "api_base": url, "price": 0}
    job = ["models.task=[openai/scripted]", f"models.api_base={url}", "models.price=0", f"budget.rollouts={ROLLOUTS}"]

    def command(*words: str) -> Callable[[], Any]:
        return lambda: evoforge_command(list(words)) and sys.exit(f"evoforge {words[0]} failed")

    def optimize() -> Any:
        return evoforge.optimize(
            {"prompt": PROMPT},
            rows,
            evaluator=lambda texts, example: float(scripted.is_right(texts["prompt"], example["input"])),
            reflection_lm=scripted.reflect,
            max_metric_calls=ROLLOUTS,
        )

    def compile_program() -> Any:
        lm = dspy.LM("openai/scripted", model_type="chat", api_base=url, api_key="none", cache=False)
        optimiser = EvoForge(lambda a, b: a.expected == b.expected, max_metric_calls=ROLLOUTS, reflection_lm=lm)
        with dspy.context(lm=lm):
            return optimiser.compile(dspy.Predict("input -> expected"), trainset=examples)

    return {
        "`data`": command("data", "rows.csv"),
        "`run`": command("run", "data.path=rows.csv", *job),
        "`run tools=`": command("run", "data.path=rows.csv", "tools=tools.py", "out=agent", *job),
        "`tools`": command("tools", "agent"),
        "`improve`": command("improve", "AGENTS.md", "data.path=evals.jsonl", *job),
        "`cases`, one for each 50 rows": command("cases", "AGENTS.md", "--count", str(size // 50), *job[:-1]),
        "`evolve`": lambda: evoforge.evolve(PROMPT, rows, models=models, budget={"rollouts": ROLLOUTS}),
        "`optimize`": optimize,
        "`EvoForge.compile`": compile_program,
    }


def measure(size: int, url: str) -> dict[str, float]:
    seconds = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, start in entry_points(size, url).items():
            with contextlib.redirect_stdout(io.StringIO()):
                started = time.process_time()
                start()
                seconds[name] = time.process_time() - started
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", type=int, default=[500, 50_000])
    sizes = parser.parse_args().rows
    with OpenAIServer(answer) as server:
        _imports, *times = (measure(size, server.url) for size in [100, *sizes])
    print("| Entry point |", *(f"{size:,} rows |" for size in sizes), "Ratio |")
    print("| --- " * (len(sizes) + 2) + "|")
    for name in times[0]:
        print(f"| {name} |", *(f"{each[name]:.2f} s |" for each in times), f"{times[-1][name] / times[0][name]:.0f}x |")


if __name__ == "__main__":
    main()
