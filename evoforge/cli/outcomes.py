"""What `improve`, `watch` and `repair` share: their arguments from a config, and printing an outcome."""

from __future__ import annotations

import re
from argparse import Namespace
from dataclasses import dataclass, field
from typing import Any

from omegaconf import OmegaConf

from evoforge.api.proposing import Outcome
from evoforge.cli.compose import compose
from evoforge.cli.config import SharedConfig
from evoforge.cli.reviewing import review_json
from evoforge.data.values import listed
from evoforge.review import ReviewSettings


@dataclass
class ProposingConfig(SharedConfig):
    """The keys of every command that ends with a review item."""

    review: ReviewSettings = field(default_factory=ReviewSettings)


def options(args: Namespace, schema: type[ProposingConfig]) -> dict[str, Any]:
    overrides = list(map(_spelt, args.overrides))
    config: Any = OmegaConf.to_container(compose(overrides, args.config_dir, schema=schema), resolve=True)
    models = config["models"]
    if models["reflect"] is None:
        models["reflect"] = listed(models["task"])[:1]
    return dict(config)


def outcome_json(outcome: Outcome) -> dict[str, Any]:
    run, review = outcome.run, outcome.review
    return {
        **(run.status() | {"out": str(run.folder)} if run else {}),
        **outcome.details,
        "verdict": outcome.verdict,
        "review": review and review_json(review),
        "branch": outcome.branch,
        "notes": outcome.notes,
    }


def outcome_text(outcome: Outcome) -> str:
    lines, review = [outcome.report, *outcome.notes], outcome.review
    if outcome.run:
        spent = outcome.run.spent
        usd = f", ${spent['usd']:.4f}" if spent["usd"] else ""
        lines.append(f"The run ({spent['rollouts']} rollouts{usd}) is in {outcome.run.folder}")
    if outcome.branch:
        lines.append(f"Committed to the branch {outcome.branch}.")
    if outcome.verdict is None:
        lines.append("This was a dry run: no model was called, and nothing was written.")
    elif review is None:
        lines.append("No file was changed, and there is nothing to review.")
    elif review.applied:
        lines.append(f"Approved automatically, and applied. Undo it with: evoforge rollback {review.id}")
    else:
        lines.append(f"No file was changed. Review {review.id} is {review.state}: evoforge review show {review.id}")
    return "\n".join(lines)


def _spelt(override: str) -> str:
    """Spare the user Hydra's quotes around the braces and `=` of a command, and its `+` for a variable's name."""
    key, _, value = override.partition("=")
    if key in ("agent", "command", "pytest") and re.search("[{=]", value) and not re.match(r"['\"]|\[.*['\"]", value):
        is_list = value.startswith("[")
        words = value[1:-1].split(",") if is_list else [value]
        quoted = ",".join("'{}'".format(word.strip().replace("'", "\\'")) for word in words)
        return f"{key}=[{quoted}]" if is_list else f"{key}={quoted}"
    return f"++{override}" if key.startswith("env.") else override
