"""`run` and `resume`."""

from __future__ import annotations

import functools
import re
import sys
from argparse import ArgumentParser, Namespace
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf

from evoforge.api.evolve import evolve
from evoforge.api.resume import resume as resume_run
from evoforge.cli.common import add_overrides, emit
from evoforge.cli.compose import compose, launch_sweep
from evoforge.cli.config import evolve_arguments
from evoforge.errors import EvoforgeError, UsageError
from evoforge.results import Run
from evoforge.results.summary import summary


def run_arguments(parser: ArgumentParser) -> None:
    add_overrides(parser)
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep over comma-separated values")


def run(args: Namespace) -> None:
    config = compose(args.overrides, args.config_dir, sweep=args.multirun)
    if config.resume == "auto" and config.out is None:
        raise UsageError("resume=auto needs out=, so that the run can be found again.")
    out = Path(config.out).expanduser() if config.out else _new_folder()
    if not args.multirun:
        _show(args, evolve(**evolve_arguments(config) | {"out": out}))
        return
    parsed = OverridesParser.create().parse_overrides([o for o in args.overrides if "," in o or "(" in o])
    swept = [override.key_or_group for override in parsed if override.is_sweep_override()]
    results: list[Any] = launch_sweep(
        args.overrides, args.config_dir, out, functools.partial(_job, out.resolve(), swept)
    )
    lines = [f"{job['out']}: {job.get('error') or job['verdict']}" for job in results]
    emit(args, results, "\n".join(lines))
    if failed := sum("error" in job for job in results):
        raise EvoforgeError(f"{failed} of {len(results)} runs failed. Repeat the sweep with out={out} resume=auto.")


def resume_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="such as budget.rollouts=5000")


def resume(args: Namespace) -> None:
    changes = OmegaConf.create()
    for override in OverridesParser.create().parse_overrides(args.overrides):
        OmegaConf.update(changes, override.key_or_group, override.value())
    _show(args, resume_run(args.run, **OmegaConf.to_container(changes)))  # type: ignore[arg-type]


def _job(sweep: Path, swept: list[str], config: DictConfig) -> dict[str, Any]:
    """One run of a sweep, in a folder named by its number and its swept values. Its failure stops no other."""
    hydra = HydraConfig.get()
    given = dict(override.lstrip("+").partition("=")[::2] for override in hydra.overrides.task)
    values = [f"{key}={given[key]}" for key in swept if re.fullmatch(r"[\w.+-]{1,40}", given.get(key, ""))]
    out = sweep / "-".join([f"{hydra.job.num:03}", *values])
    print(f"Run {out.name}", file=sys.stderr)
    try:
        return {"out": str(out), **evolve(**evolve_arguments(config) | {"out": out}).status()}
    except EvoforgeError as error:
        return {"out": str(out), "error": str(error)}


def _show(args: Namespace, finished: Run) -> None:
    emit(
        args,
        {**finished.status(), "out": str(finished.folder)},
        f"{summary(finished)}\nThe run is in {finished.folder}",
    )


def _new_folder() -> Path:
    stem = f"archives/{datetime.now():%Y-%m-%d-%H%M%S}"
    return next(path for n in count(1) if not (path := Path(stem if n == 1 else f"{stem}-{n}")).exists())
