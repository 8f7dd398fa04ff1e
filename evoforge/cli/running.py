"""`run` and `resume`."""

from __future__ import annotations

import functools
import re
import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from evoforge.api.evolve import evolve
from evoforge.api.resume import resume as resume_run
from evoforge.cli.common import add_overrides, emit
from evoforge.cli.compose import changes, compose, launch_sweep, swept_keys
from evoforge.cli.config import evolve_arguments, read_response_format
from evoforge.data.paths import packaged_path
from evoforge.errors import EvoforgeError, UsageError
from evoforge.genome import digest
from evoforge.journal import FILE_NAME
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
    if config.resume != "auto" and any(out.glob(f"*/{FILE_NAME}")):
        raise UsageError(f"{out} already holds a sweep. Choose another out=, or go on with it by adding resume=auto.")
    job = functools.partial(_job, out.resolve(), swept_keys(args.overrides))
    results: list[Any] = launch_sweep(args.overrides, args.config_dir, out, job)
    lines = [f"{job['out']}: {job.get('error') or job['verdict']}" for job in results]
    emit(args, results, "\n".join(lines))
    if failed := sum("error" in job for job in results):
        raise EvoforgeError(f"{failed} of {len(results)} runs failed. Repeat the sweep with out={out} resume=auto.")


def resume_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="such as budget.rollouts=5000")


def resume(args: Namespace) -> None:
    given = changes(args.overrides)
    if "dataset" in given:
        raise UsageError("A run that has begun keeps its examples. Leave out dataset.*, or start a new run.")
    if given.get("prompt"):
        given["prompt"] = packaged_path(given["prompt"])
    if "response_format" in given:
        given["response_format"] = read_response_format(given["response_format"])
    _show(args, resume_run(args.run, **given))


def _job(sweep: Path, swept: list[str], config: DictConfig) -> dict[str, Any]:
    """One run of a sweep. Its failure stops no other, and if a cluster requeues it, it goes on where it was."""
    hydra = HydraConfig.get()
    given = dict(override.lstrip("+").partition("=")[::2] for override in hydra.overrides.task)
    out = _job_folder(sweep, hydra.job.num, {key: given[key] for key in swept if key in given})
    print(f"Run {out.name}", file=sys.stderr)
    try:
        arguments: dict[str, Any] = {**evolve_arguments(config), "out": out, "resume": "auto"}
        with redirect_stdout(sys.stderr):  # in a launcher's own process too, what users' code prints is not the result
            return {"out": str(out), **evolve(**arguments).status()}
    except (EvoforgeError, OSError) as error:
        return {"out": str(out), "error": str(error)}


def _job_folder(sweep: Path, number: int, values: dict[str, str]) -> Path:
    """Named by the job's number and its swept values, and found again by the values, since a sweep may grow."""
    plain = re.compile(r"[\w.+-]{1,40}")
    name = "".join(f"-{key}={value if plain.fullmatch(value) else digest(value)[:6]}" for key, value in values.items())
    name = name.replace("/", ".")
    earlier = (path for path in sorted(sweep.glob("[0-9]*")) if name and path.name.lstrip("0123456789") == name)
    return next(earlier, sweep / f"{number:03}{name}")


def _show(args: Namespace, finished: Run) -> None:
    emit(
        args,
        {**finished.status(), "out": str(finished.folder)},
        f"{summary(finished)}\nThe run is in {finished.folder}",
    )


def _new_folder() -> Path:
    stem = f"archives/{datetime.now():%Y-%m-%d-%H%M%S}"
    return next(path for n in count(1) if not (path := Path(stem if n == 1 else f"{stem}-{n}")).exists())
