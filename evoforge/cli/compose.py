"""Composing configs and launching sweeps with Hydra."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any

import yaml

# `hydra.main` owns the whole command line and fails on Python 3.14, so this builds what it would build.
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from evoforge.cli.config import RunConfig, SharedConfig
from evoforge.errors import UsageError

_OPEN_GROUPS = ("harness.", "archive.ranges.", "models.price.")  # their keys are checked where they are read


def compose(
    overrides: Sequence[str], folder: Path | None, *, sweep: bool = False, schema: type[SharedConfig] = RunConfig
) -> DictConfig:
    """The config that the overrides describe. The user's folder of configs comes before the packaged one."""
    with _hydra(folder, schema) as hydra:
        config = hydra.compose_config(
            _primary(hydra, overrides), _spelt(overrides), RunMode.MULTIRUN if sweep else RunMode.RUN
        )
    with open_dict(config):
        del config["hydra"]
    return config


def changes(overrides: Sequence[str]) -> dict[str, Any]:
    """Only the settings that the overrides name, as nested dicts, checked against the keys of `run`."""
    found = OmegaConf.create()
    try:
        for override in OverridesParser.create().parse_overrides(_spelt(overrides)):
            if override.is_sweep_override():
                raise UsageError(f"{override.key_or_group} has several values. Give one, or a list in [brackets].")
            if is_dataclass(getattr(RunConfig(), key := override.key_or_group, None)) and isinstance(
                override.value(), str
            ):
                raise UsageError(f"A run that has begun takes no preset for {key}. Give each key, as {key}.KEY=VALUE.")
            OmegaConf.update(found, override.key_or_group, override.value())
        OmegaConf.merge(OmegaConf.structured(RunConfig), found)
        return OmegaConf.to_container(found, resolve=True)  # type: ignore[return-value]
    except (HydraException, OmegaConfBaseException) as error:
        raise UsageError(_explain(error, RunConfig)) from None


def swept_keys(overrides: Sequence[str]) -> list[str]:
    parsed = OverridesParser.create().parse_overrides(_spelt(overrides))
    return [override.key_or_group for override in parsed if override.is_sweep_override()]


def launch_sweep(
    overrides: Sequence[str], folder: Path | None, out: Path, job: Callable[[DictConfig], Any]
) -> list[Any]:
    """Call the job once for each combination, through the launcher that the config names."""
    scratch = out / ".hydra"
    quoted = str(scratch).replace("\\", "/").replace("'", "\\'")
    try:
        with _hydra(folder, RunConfig) as hydra:
            spelt = [*_spelt(overrides), f"hydra.sweep.dir='{quoted}'"]
            batches = hydra.multirun(_primary(hydra, overrides), job, spelt, with_log_configuration=False)
    finally:
        for path in [scratch / "multirun.yaml", *scratch.glob(".submitit/**/*.pkl")]:
            path.unlink(missing_ok=True)  # these repeat the command line, which may hold a key
    return [result.return_value for batch in batches for result in batch]


@contextmanager
def _hydra(folder: Path | None, schema: type[SharedConfig]) -> Iterator[Hydra]:
    ConfigStore.instance().store("schema", schema)
    path = create_config_search_path("pkg://evoforge.configs")
    if folder is not None and not folder.is_dir():
        raise UsageError(f"There is no config folder {folder}.")
    own = (folder or Path("configs")).resolve()
    if own.is_dir() and (folder is not None or not (own / "config.yaml").exists()):
        path.prepend("user", f"file://{own}")
    GlobalHydra.instance().clear()
    try:
        yield Hydra.create_main_hydra2("evoforge", path)
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        raise UsageError(_explain(error, schema)) from None
    finally:
        GlobalHydra.instance().clear()


def _primary(hydra: Hydra, overrides: Sequence[str]) -> str:
    """The name of the config to start from, in which a group that the command line chooses follows the experiment.

    Later entries win, so `experiment=mine models=smollm2` would otherwise keep the experiment's own models.
    """
    source = next(source for source in hydra.config_loader.get_sources() if source.is_config("config"))
    config: Any = OmegaConf.to_container(source.load_config("config").config)
    chosen = {override.partition("=")[0] for override in overrides} - {"experiment"}
    defaults, last = config.get("defaults", []), {"experiment": None}
    if last in defaults:  # a user's own config.yaml may have no such entry
        for entry in defaults[: defaults.index(last)]:
            if isinstance(entry, dict) and chosen & entry.keys():
                defaults.remove(entry)
                defaults.insert(defaults.index(last) + 1, entry)
    ConfigStore.instance().store("_config_", config)
    return "_config_"


def _spelt(overrides: Sequence[str]) -> list[str]:
    """Spare the user Hydra's `+` for keys that have no default, and its quotes around a plain path or name."""
    spelt = []
    for override in overrides:
        key, _, value = override.partition("=")
        if "=" not in override and not key.startswith("~"):
            raise UsageError(f"{override!r} is not a setting. Write KEY=VALUE, such as data.path={override}.")
        if value and value[0] not in "[{'\"" and not _is_value(value):
            value = QuotedString(value, Quote.single).with_quotes()
        spelt.append(override if key.startswith("~") else f"{'++' * key.startswith(_OPEN_GROUPS)}{key}={value}")
    return spelt


def _is_value(text: str) -> bool:
    try:
        OverridesParser.create().parse_override(f"key={text}")
    except HydraException:
        return False
    return True


def _explain(error: BaseException, schema: type[SharedConfig]) -> str:
    text = str(error).strip()
    if isinstance(error, OverrideParseException):
        return f"{error.override!r} cannot be read as KEY=VALUE. Check its brackets, and quote any odd text in them."
    if isinstance(error, yaml.YAMLError):
        return f"A config is not valid YAML: {' '.join(text.split())}."
    if match := re.search(r"In '((experiment|task)/.*)'.*\sKey '\2' not in", text, re.DOTALL):
        return f"{match[1]}.yaml must begin with the line `# @package _global_`."
    if match := re.search(
        r"Could not find '(.*?)'\s+Available options in '.*?':\s+(.*?)Config search", text, re.DOTALL
    ):
        return f"There is no config {match[1]}. Choose from {', '.join(match[2].split())}."
    if match := re.search(r"(?:Could not override '|(?s:^Key '.* not in .*full_key: ))([\w.]+)", text):
        keys = list(_keys(asdict(schema())))
        close = difflib.get_close_matches(match[1], keys, n=1)
        return f"There is no setting {match[1]}. " + (
            f"Did you mean {close[0]}?" if close else "See docs/configuration.md."
        )
    lines = [*text.split("Config search path")[0].splitlines(), *str(error.__cause__ or "").splitlines()[:1]]
    return " ".join(line.strip() for line in lines if line.strip() and "_type=" not in line and "See http" not in line)


def _keys(config: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in config.items():
        yield from _keys(value, f"{prefix}{key}.") if isinstance(value, dict) and value else [prefix + key]
