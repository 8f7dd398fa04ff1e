"""What each of GEPA's further arguments means here."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from evoforge.api.settings import Settings
from evoforge.errors import UsageError
from evoforge.models import ModelSpec

_SEARCH = "evoforge chooses parents, evidence, texts and rollouts in its own way"
_RECORD = "a run is recorded in its journal: set run_dir, and read result.run"
_NO_EFFECT = {
    **dict.fromkeys(
        [
            *("candidate_selection_strategy", "frontier_type", "skip_perfect_score", "batch_sampler"),
            *("reflection_minibatch_size", "module_selector", "val_evaluation_policy", "acceptance_criterion"),
            *("sampling_strategy", "selection_strategy"),
        ],
        _SEARCH,
    ),
    **dict.fromkeys(["use_merge", "max_merge_invocations", "merge_val_overlap_floor"], "edits are always combined"),
    **dict.fromkeys(
        [
            *("logger", "callbacks", "use_wandb", "wandb_api_key", "wandb_init_kwargs", "wandb_attach_existing"),
            *("use_mlflow", "mlflow_tracking_uri", "mlflow_experiment_name", "mlflow_attach_existing"),
            *("tracking_key_prefix", "track_best_outputs", "use_cloudpickle"),
        ],
        _RECORD,
    ),
    "cache_evaluation": "no rollout is ever run twice",
    "raise_on_exception": "an exception in your code stops the run, unless it is evoforge.CallFailed",
    "reflection_prompt_template": "evoforge evolves its own; custom_candidate_proposer replaces it",
}
# Going on without these could spend more than the user meant, or write with another model.
_REFUSED = {
    "stop_callbacks": "Use max_metric_calls, budget={'seconds': ...} or search={'target': ...}.",
    "reflection_strategy": "Use reflection_lm or custom_candidate_proposer.",
}


@dataclass(frozen=True)
class GepaArguments:
    """The arguments that do carry over."""

    custom_candidate_proposer: Any = None
    display_progress_bar: bool = False
    perfect_score: float | None = None
    max_reflection_cost: float | None = None
    reflection_lm_kwargs: Mapping[str, Any] | None = None

    def apply(self, settings: Settings, max_metric_calls: int | None, task_lm: Any, reflection_lm: Any) -> None:
        if max_metric_calls is not None:
            settings.budget = replace(settings.budget, rollouts=max_metric_calls)
        if self.max_reflection_cost is not None:
            settings.budget = replace(settings.budget, usd=self.max_reflection_cost)
        if self.perfect_score is not None:
            settings.search.perfect_score = self.perfect_score
        if task_lm is not None:
            settings.models.task = [task_lm]
        if isinstance(reflection_lm, str) and self.reflection_lm_kwargs:
            params = dict(self.reflection_lm_kwargs)
            reflection_lm = ModelSpec(reflection_lm, api_base=params.pop("api_base", None), params=params)
        if reflection_lm is not None:
            settings.models.reflect = reflection_lm if isinstance(reflection_lm, list) else [reflection_lm]


def read_gepa_arguments(options: Mapping[str, Any]) -> tuple[GepaArguments, dict[str, Any]]:
    """GEPA's arguments, and the options that are not GEPA's. One that has no meaning here is reported."""
    for name, value in options.items():
        if name in _REFUSED and value is not None:
            raise UsageError(f"GEPA's {name} has no meaning in evoforge. {_REFUSED[name]}")
        if name in _NO_EFFECT and value is not None:
            warnings.warn(
                f"GEPA's {name} has no meaning in evoforge, and is ignored: {_NO_EFFECT[name]}.", stacklevel=3
            )
    kept = {name: value for name, value in options.items() if name in GepaArguments.__dataclass_fields__}
    return GepaArguments(**kept), {k: v for k, v in options.items() if k not in kept | _NO_EFFECT | _REFUSED}
