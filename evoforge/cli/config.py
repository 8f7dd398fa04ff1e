"""The keys of `evoforge run`, and how they become the arguments of `evolve`."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from omegaconf import DictConfig, OmegaConf

from evoforge import datasets
from evoforge.api.answering import JudgeSettings
from evoforge.api.settings import DaskSettings
from evoforge.data import DataSettings
from evoforge.data.paths import PACKAGED, packaged_path
from evoforge.data.settings import SOURCES
from evoforge.data.values import listed
from evoforge.errors import UsageError
from evoforge.models import Limits, ModelSettings
from evoforge.models.settings import ROLES
from evoforge.search.settings import ArchiveSettings, SearchSettings
from evoforge.tasks.agent import AgentSettings
from evoforge.tasks.sandbox import Sandbox

NO_PROMPT = "Give the answer to the input, and nothing else."
DEFAULT_METRIC = "exact"


@dataclass
class _Models(ModelSettings):
    """A role that is not set is None here, which is not the same as an empty list."""

    task: Any = None
    reflect: Any = None
    holdout: Any = None


@dataclass
class _Dataset:
    """The arguments of `datasets.load`."""

    name: str | None = None
    subset: str | None = None
    folder: str | None = None


@dataclass
class SharedConfig:
    """The keys of every command that starts a search."""

    models: _Models = field(default_factory=_Models)
    budget: Limits = field(default_factory=Limits)
    search: SearchSettings = field(default_factory=SearchSettings)
    archive: ArchiveSettings = field(default_factory=ArchiveSettings)
    concurrency: int | None = None
    seed: int = 0
    out: str | None = None
    resume: str = "never"


@dataclass
class RunConfig(SharedConfig):
    """The keys of `run`. `prompt`, `tools` and `response_format` name files: text never passes through Hydra."""

    data: DataSettings = field(default_factory=DataSettings)
    dataset: _Dataset = field(default_factory=_Dataset)
    prompt: str | None = None
    metric: str | None = None
    evaluator: str | None = None
    response_format: str | None = None
    harness: dict[str, Any] = field(default_factory=dict)
    tools: Any = None
    agent: AgentSettings = field(default_factory=AgentSettings)
    sandbox: dict[str, Any] = field(default_factory=lambda: asdict(Sandbox(readable=[])))
    judge: JudgeSettings = field(default_factory=JudgeSettings)
    timeout: float = 300.0
    executor: str = "local"
    dask: DaskSettings = field(default_factory=DaskSettings)


def evolve_arguments(config: DictConfig) -> dict[str, Any]:
    """What is missing comes from the quickstart only as long as the user has chosen no data or model of their own."""
    arguments = _plain(config)
    dataset, models = arguments.pop("dataset"), arguments["models"]
    if dataset["name"] is None and any(dataset.values()):
        raise UsageError("The dataset.* settings act only on a public set. Name one, as in task=snips.")
    if not names_examples(config):
        _fill_from_quickstart(arguments)
    if not models["task"] and not arguments["evaluator"]:
        raise UsageError(
            "No model is set to run the examples on. Add 'models.task=[openai/gpt-4o-mini]' (any LiteLLM name), "
            "or models=smollm2 for the embedded ones."
        )
    if models["reflect"] is None:
        models["reflect"] = listed(models["task"])[:1]
    if dataset["name"] is not None:
        _fill_from_dataset(arguments, dataset)
    arguments["data"] |= {side: packaged_path(str(path)) for side in SOURCES if (path := arguments["data"][side])}
    arguments["metric"] = arguments["metric"] or DEFAULT_METRIC
    if arguments["prompt"]:
        arguments["prompt"] = packaged_path(arguments["prompt"])
    else:
        arguments["prompt"] = None if _is_agent(arguments) else NO_PROMPT
    return arguments | {"response_format": read_response_format(arguments["response_format"])}


def names_examples(config: DictConfig) -> bool:
    return any(name is not None for name in (config.data.path, config.data.train, config.dataset.name))


def read_response_format(path: str | None) -> Any:
    try:
        return json.loads(packaged_path(path).read_text(encoding="utf-8-sig")) if path else None
    except ValueError as error:
        raise UsageError(f"response_format must name a JSON file, and {path} is not one: {error}") from None


def _is_agent(arguments: dict[str, Any]) -> bool:
    return arguments["tools"] is not None or arguments["metric"] == "tool_call"


def _fill_from_quickstart(arguments: dict[str, Any]) -> None:
    if _is_agent(arguments):
        raise UsageError("An agent needs examples of its own. Set data.path.")
    quickstart, models = _packaged_config("task/quickstart"), arguments["models"]
    arguments["data"]["path"] = quickstart["data"]["path"]
    arguments["prompt"] = arguments["prompt"] or quickstart["prompt"]
    if models["task"] is None:
        embedded = _packaged_config("models/smollm2")
        models |= {role: embedded[role] for role in ROLES if models[role] is None}
        if all(limit is None for limit in arguments["budget"].values()):
            arguments["budget"] = _packaged_config("budget/quick")


def _fill_from_dataset(arguments: dict[str, Any], dataset: dict[str, Any]) -> None:
    """The set becomes files like any user's, so the run knows nothing of it."""
    if own := [side for side in SOURCES if arguments["data"][side] is not None]:
        raise UsageError(
            f"data.{own[0]} and the public set {dataset['name']} both give the examples. "
            f"Leave out data.{own[0]}, or the task= or dataset.name= that names the set."
        )
    saved = datasets.load(**dataset).save()
    arguments["data"] |= saved.pop("data")
    if arguments["evaluator"]:  # which has its own tools and its own way to score
        saved = {"prompt": saved["prompt"]}
    arguments |= {name: value for name, value in saved.items() if arguments[name] is None}


def _packaged_config(name: str) -> dict[str, Any]:
    return _plain(OmegaConf.load(packaged_path(f"{PACKAGED}{name}.yaml")))


def _plain(config: Any) -> dict[str, Any]:
    plain: dict[str, Any] = OmegaConf.to_container(config, resolve=True)  # type: ignore[assignment]
    return plain
