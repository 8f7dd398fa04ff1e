"""`repair`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import asdict, dataclass, field
from typing import Any

from evoforge.api.repair import repair as repair_project
from evoforge.api.repair_settings import SANDBOX, RepairSettings
from evoforge.cli.common import add_overrides, emit
from evoforge.cli.outcomes import ProposingConfig, options, outcome_json, outcome_text
from evoforge.tasks.sandbox import Sandbox


@dataclass
class RepairConfig(RepairSettings, ProposingConfig):
    """The keys of `repair`."""

    sandbox: dict[str, Any] = field(default_factory=lambda: asdict(Sandbox(readable=[])) | SANDBOX)


def repair_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="the project's folder (see docs/repair.md)")
    add_overrides(parser)
    parser.add_argument("--dry-run", action="store_true", help="stop after the diagnosis")


def repair(args: Namespace) -> None:
    """The JSON is that of the first outcome, with every outcome under `outcomes`."""
    outcomes = repair_project(args.path, **options(args, RepairConfig) | ({"dry_run": True} if args.dry_run else {}))
    found = list(map(outcome_json, outcomes))
    emit(args, {**found[0], "outcomes": found}, "\n\n".join(map(outcome_text, outcomes)))
