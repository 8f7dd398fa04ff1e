"""Rollouts a second and accuracy of the embedded backend, against plain `generate`, on the quickstart's prompts.

    python benchmarks/embedded_speed.py [--model NAME] [--rows N] [--one-core] [--random-weights]

Both sides get the same requests, greedy decoding, the same number type and one warm-up request. The embedded side
starts each harness with nothing of it cached, and its time includes the gateway, the budget and the journal.
On a machine with other work to do, `--one-core` gives steady figures: one thread, timed by the CPU time it uses.
`--random-weights` needs only the model's configuration and tokenizer. Its replies are noise, and all run to the limit.
"""

import argparse
import asyncio
import csv
import os
import random
import re
import tempfile
import time
from pathlib import Path

from evoforge.journal import Journal
from evoforge.models import Budget, Gateway, Limits, ModelSettings, ModelSpec, Request

QUICKSTART = Path(__file__).parent.parent / "configs" / "quickstart"
MAX_TOKENS = 24


def words(text):
    return set(re.findall(r"\w+", text.lower()))


def nearest(row, pool, count):
    """The rows that share the most words with this one, the nearest last."""
    own = words(row["text"])
    return sorted(pool, key=lambda other: len(own & words(other["text"])) / len(own | words(other["text"])))[-count:]


def conversation(prompt, demos, row):
    messages = [{"role": "system", "content": prompt}]
    for demo in demos:
        messages += [{"role": "user", "content": demo["text"]}, {"role": "assistant", "content": demo["label"]}]
    return [*messages, {"role": "user", "content": row["text"]}]


def embedded(name, dtype, conversations, clock):
    async def run(gateway):
        def ask(messages):
            return gateway.complete(gateway.task[0], Request(messages, MAX_TOKENS), "task")

        await ask([{"role": "user", "content": "Hello"}])
        started = clock()
        replies = await asyncio.gather(*map(ask, conversations))
        return [reply.text for reply in replies], clock() - started

    settings = ModelSettings(task=[ModelSpec(f"local/{name}", params={"dtype": dtype})])
    return asyncio.run(run(Gateway(settings, Budget(Limits(), Journal()))))


def plain(name, dtype, conversations, clock):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    tokenizer = AutoTokenizer.from_pretrained(name)
    network = AutoModelForCausalLM.from_pretrained(name, dtype=dtype).to(device)

    def ask(messages):
        inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt").to(device)
        output = network.generate(**inputs, max_new_tokens=MAX_TOKENS, do_sample=False)
        return tokenizer.decode(output[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)

    ask([{"role": "user", "content": "Hello"}])
    started = clock()
    return [ask(messages) for messages in conversations], clock() - started


def save_with_random_weights(name, folder):
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

    AutoTokenizer.from_pretrained(name).save_pretrained(folder)
    AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(name)).save_pretrained(folder)
    return folder


def accuracy(texts, rows):
    return sum(text.strip(" .\n").lower() == row["label"] for text, row in zip(texts, rows, strict=True)) / len(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--rows", type=int, default=48)
    parser.add_argument("--dtype", default="bfloat16")
    parser.add_argument("--one-core", action="store_true")
    parser.add_argument("--random-weights", action="store_true")
    options = parser.parse_args()
    clock = time.process_time if options.one_core else time.perf_counter
    if options.one_core:
        os.environ["OMP_NUM_THREADS"] = "1"  # read when torch is first imported, below
    scratch = tempfile.TemporaryDirectory()
    model = save_with_random_weights(options.model, scratch.name) if options.random_weights else options.model

    prompt = (QUICKSTART / "prompt.md").read_text(encoding="utf-8").strip()
    with (QUICKSTART / "messages.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    random.Random(0).shuffle(rows)
    rows, pool = rows[: options.rows], rows[options.rows :]
    harnesses = {
        "instruction only": lambda row: [],
        "8 fixed demos": lambda row: pool[:8],
        "4 retrieved demos": lambda row: nearest(row, pool, 4),
    }

    print(f"{options.model}, {options.dtype}, {len(rows)} rows\n")
    print("| Harness | `generate` /s | Embedded /s | Ratio | `generate` accuracy | Embedded accuracy | Same text |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for harness, demos in harnesses.items():
        conversations = [conversation(prompt, demos(row), row) for row in rows]
        ours, our_seconds = embedded(model, options.dtype, conversations, clock)
        theirs, their_seconds = plain(model, options.dtype, conversations, clock)
        same = sum(one == other for one, other in zip(ours, theirs, strict=True))
        print(
            f"| {harness} | {len(rows) / their_seconds:.1f} | {len(rows) / our_seconds:.1f} "
            f"| {their_seconds / our_seconds:.1f}x | {accuracy(theirs, rows):.2f} | {accuracy(ours, rows):.2f} "
            f"| {same} of {len(rows)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
