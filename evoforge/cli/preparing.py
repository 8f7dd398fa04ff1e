"""`init` and `data`: getting ready for a run, without spending anything."""

from __future__ import annotations

import re
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf

from evoforge.api.answering import Answering
from evoforge.api.inputs import read_prompt
from evoforge.api.settings import Settings
from evoforge.cli.common import add_overrides, emit
from evoforge.cli.compose import compose
from evoforge.cli.config import DEFAULT_METRIC, NO_PROMPT, evolve_arguments, names_examples
from evoforge.data import DataSettings, Example, Splits, as_text, load_splits, read_examples, split
from evoforge.data.paths import packaged_path
from evoforge.errors import UsageError
from evoforge.journal import Journal
from evoforge.models import Budget, Gateway, Limits, ModelSettings

_SHOWN = 5
_QUESTIONS = {
    "data.path": "The file of examples",
    "prompt": "The file with your prompt (empty for none)",
    "models.task": "The model to run it on, such as openai/gpt-4o-mini",
}


def init_arguments(parser: ArgumentParser) -> None:
    add_overrides(parser)
    parser.add_argument("--name", default="mine", help="the experiment's name (default: mine)")


def init(args: Namespace) -> None:
    """Write the settings that differ from the defaults as an experiment, once the files are known to be readable."""
    if not re.fullmatch(r"[\w-]+", args.name):
        raise UsageError(f"An experiment's name has only letters, digits, - and _, unlike {args.name!r}.")
    path = (args.config_dir or Path("configs")) / "experiment" / f"{args.name}.yaml"
    if path.exists():
        raise UsageError(f"{path} exists already. Choose another --name.")
    folder = args.config_dir if args.config_dir and args.config_dir.exists() else None
    config = compose(args.overrides, folder)
    for key, question in _QUESTIONS.items():
        if sys.stdin.isatty() and not args.overrides and (answer := input(f"{question}: ").strip()):
            OmegaConf.update(config, key, [answer] if key == "models.task" else answer)
    if not config.models.task and config.evaluator is None:
        config.models.task = ["openai/gpt-4o-mini"]
    if names_examples(config):
        splits = load_splits(DataSettings(**evolve_arguments(config)["data"]), _prompt(config.prompt))
        found = f"for {len(splits.train)} train, {len(splits.val)} val and {len(splits.test)} test examples"
    else:
        config.data.path, config.prompt, found = "examples.csv", config.prompt or "prompt.md", "to fill in"
    if config.dataset.name is None:  # written even if it is the default, since it is the first thing to change
        config.metric = config.metric or DEFAULT_METRIC
    given: Any = OmegaConf.to_container(config)
    if ModelSettings(**given["models"]).holds_a_key():
        raise UsageError("A key does not belong in a config. Name its environment variable with api_key_env instead.")
    changed = _changed(given, OmegaConf.to_container(compose([], folder)))
    command = f"evoforge run experiment={args.name}" + (f" --config-dir {args.config_dir}" if args.config_dir else "")
    path.parent.mkdir(parents=True, exist_ok=True)
    body = yaml.safe_dump(changed, sort_keys=False, allow_unicode=True)
    path.write_text(f"# @package _global_\n# {command}\n{body}", encoding="utf-8")
    emit(args, {"path": str(path), "command": command}, f"Wrote {path}, {found}:\n\n{body}\nRun it with: {command}")


def data_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE")
    add_overrides(parser)
    parser.add_argument("--preview", action="store_true", help="show one rendered request")


def data(args: Namespace) -> None:
    config: Any = OmegaConf.to_container(compose(args.overrides, args.config_dir), resolve=True)
    if config["dataset"]["name"]:
        raise UsageError("`evoforge data` reads only FILE. Leave out the task= or dataset.name= that names a set.")
    settings, prompt = DataSettings(**config["data"]), _prompt(config["prompt"])
    examples = read_examples(args.file, settings, prompt)
    if args.preview:
        messages = _preview(examples, prompt, config)
        emit(args, messages, "\n\n".join(f"[{message['role']}]\n{message['content']}" for message in messages))
    elif args.json:
        emit(args, [{"input": example.text, "expected": example.expected} for example in examples], "")
    else:
        emit(args, None, _overview(examples, settings))


def _overview(examples: list[Example], settings: DataSettings) -> str:
    lines = [f"{len(examples)} examples. Input: {', '.join(examples[0].inputs)}."]
    try:
        sides = vars(split(examples, settings))
        lines.append("Split: " + ", ".join(f"{len(rows)} {side}" for side, rows in sides.items()))
    except UsageError as error:
        lines.append(str(error))
    answers = Counter(as_text(example.expected) for example in examples).most_common()
    if len(answers) <= min(20, len(examples) / 2):
        lines.append("Answers: " + ", ".join(f"{answer or 'none'} ({times})" for answer, times in answers))
    lines += ["", *(f"{example.text[:200]!r} -> {example.expected!r:.200}" for example in examples[:_SHOWN])]
    return "\n".join(lines)


def _preview(examples: list[Example], prompt: str, config: dict[str, Any]) -> list[Any]:
    """The seed's request for the first example. No model is called, so any function will do as one."""
    budget = Budget(Limits(), Journal())
    gateway = Gateway(ModelSettings(task=[str], reflect=[str]), budget)
    options = {name: config[name] for name in ("tools", "agent", "sandbox", "judge")}
    answering = Answering(config["metric"] or DEFAULT_METRIC, {**config["harness"], "model": None}, **options)
    with ExitStack() as servers:
        task: Any = answering.job(prompt, Splits(examples), Settings(), servers).make_task(gateway, budget)
        return list(gateway.as_sent(gateway.task[0], task.answerer.request(task.seed, examples[0])).messages)


def _prompt(path: str | None) -> str:
    return read_prompt(packaged_path(path)) if path else NO_PROMPT


def _changed(given: dict[str, Any], default: Any) -> dict[str, Any]:
    return {
        key: _changed(value, default[key]) if isinstance(default.get(key), dict) else value
        for key, value in given.items()
        if value != default.get(key)
    }
