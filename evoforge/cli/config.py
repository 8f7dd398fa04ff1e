"""The keys of `evoforge run`, and how they become the arguments of `evolve`."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from evoforge.api.answering import JudgeSettings
from evoforge.api.settings import DaskSettings
from evoforge.data import DataSettings
from evoforge.data.paths import PACKAGED, packaged_path
from evoforge.errors import UsageError
from evoforge.models import Limits, ModelSettings
from evoforge.search.settings import ArchiveSettings, SearchSettings
from evoforge.tasks.agent import AgentSettings
from evoforge.tasks.sandbox import Sandbox

__all__ = ["NO_PROMPT", "RunConfig", "SharedConfig", "evolve_arguments", "packaged_path"]

NO_PROMPT = "Give the answer to the input, and nothing else."


@dataclass
class _Models(ModelSettings):
    """A role that is not set is None here, which is not the same as an empty list."""

    task: Any = None
    reflect: Any = None
    holdout: Any = None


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
    prompt: str | None = None
    metric: str = "exact"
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
    """What is missing comes from the quickstart only as long as the user has brought no data or model of their own."""
    arguments = _plain(config)
    data, models = arguments["data"], arguments["models"]
    is_agent = arguments["tools"] is not None or arguments["metric"] == "tool_call"
    if data["path"] is None and data["train"] is None:
        if is_agent:
            raise UsageError("An agent needs examples of its own. Set data.path.")
        quickstart = _packaged_config("task/quickstart")
        data["path"], arguments["prompt"] = quickstart["data"]["path"], arguments["prompt"] or quickstart["prompt"]
        if models["task"] is None:
            embedded = _packaged_config("models/smollm2")
            models |= {role: embedded[role] for role in ("task", "reflect", "holdout") if models[role] is None}
            if all(limit is None for limit in arguments["budget"].values()):
                arguments["budget"] = _packaged_config("budget/quick")
    if not models["task"] and not arguments["evaluator"]:
        raise UsageError(
            "No model is set to run your data on. Add 'models.task=[openai/gpt-4o-mini]' (any LiteLLM name), "
            "or models=smollm2 for the embedded ones."
        )
    if models["reflect"] is None:
        models["reflect"] = models["task"][:1] if isinstance(models["task"], list) else models["task"]
    for side in ("path", "train", "val", "test"):
        data[side] = data[side] and packaged_path(str(data[side]))
    arguments["prompt"] = packaged_path(arguments["prompt"]) if arguments["prompt"] else None if is_agent else NO_PROMPT
    if arguments["response_format"]:
        arguments["response_format"] = _read_json(Path(arguments["response_format"]))
    return arguments


def _packaged_config(name: str) -> dict[str, Any]:
    return _plain(OmegaConf.load(packaged_path(f"{PACKAGED}{name}.yaml")))


def _plain(config: Any) -> dict[str, Any]:
    plain: dict[str, Any] = OmegaConf.to_container(config, resolve=True)  # type: ignore[assignment]
    return plain


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise UsageError(f"response_format must name a JSON file, and {path} is not one: {error}") from None
