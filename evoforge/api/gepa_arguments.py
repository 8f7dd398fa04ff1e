"""What the arguments of `gepa.optimize` and `dspy.GEPA` mean here."""

from __future__ import annotations

import sys
import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from evoforge.api.settings import Settings
from evoforge.data import Splits
from evoforge.data.rows import wrap_rows
from evoforge.errors import UsageError
from evoforge.models import ModelSpec, Price, Reply, Request, Usage
from evoforge.results import Run
from evoforge.tasks.dspy_prices import Pricing

_FEW_ROWS = 20
_SEARCH = "evoforge chooses parents, evidence, texts and rollouts in its own way"
_RECORD = "a run is recorded in its journal: set run_dir or log_dir, and read the result's `run`"
_NO_EFFECT = {
    **dict.fromkeys(
        [
            *("candidate_selection_strategy", "frontier_type", "component_selector", "batch_sampler"),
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
    "add_format_failure_as_feedback": "a reply that cannot be parsed is always shown to the reflector",
    "warn_on_score_mismatch": "only the program's score is read",
    "code_proposer": "instructions and demos evolve, and code does not",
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
    skip_perfect_score: bool = True
    max_reflection_cost: float | None = None
    reflection_lm_kwargs: Mapping[str, Any] | None = None

    def apply(self, settings: Settings, max_metric_calls: int | None, task_lm: Any, reflection_lm: Any) -> None:
        if max_metric_calls is not None:
            settings.budget = replace(settings.budget, rollouts=max_metric_calls)
        if self.max_reflection_cost is not None:
            settings.budget = replace(settings.budget, usd=self.max_reflection_cost)
        if self.perfect_score is not None:
            settings.search.perfect_score = self.perfect_score
        elif not self.skip_perfect_score:
            settings.search.perfect_score = sys.float_info.max
        if task_lm is not None:
            settings.models.task = [task_lm]
        if reflection_lm is not None:
            given = reflection_lm if isinstance(reflection_lm, list) else [reflection_lm]
            settings.models.reflect = [self._reflector(lm, pricing(settings)) for lm in given]

    def _reflector(self, lm: Any, prices: Pricing) -> Any:
        """GEPA's and DSPy's LM objects say what they spend, each in its own way."""
        if isinstance(lm, str) and self.reflection_lm_kwargs:
            params = {key: value for key, value in self.reflection_lm_kwargs.items() if key != "num_retries"}
            address = params.pop("api_base", params.pop("base_url", None))
            return ModelSpec(lm, api_base=address, timeout=params.pop("timeout", None), params=params)
        if isinstance(lm, getattr(sys.modules.get("dspy"), "BaseLM", ())):
            from evoforge.api.dspy_reflection import dspy_reflector

            return dspy_reflector(lm, prices.of(lm))
        if isinstance(lm, getattr(sys.modules.get("gepa.lm"), "LM", ())):
            return _gepa_reflector(lm, prices.of(lm))
        return lm


def _gepa_reflector(lm: Any, price: Price | None) -> ModelSpec:
    """It keeps only running totals, so it is called once at a time."""

    def reflect(request: Request) -> Reply:
        read, written = lm.total_tokens_in, lm.total_tokens_out
        text = lm([dict(message) for message in request.messages])
        read, written = lm.total_tokens_in - read, lm.total_tokens_out - written
        return Reply(text or "", Usage(read, written, None) if read else Usage(None, None, None))

    return ModelSpec(f"gepa/{lm.model}", price=price, concurrency=1, function=reflect, reports_usage=True)


def pricing(settings: Settings) -> Pricing:
    declared = settings.models.price
    return Pricing(None if declared is None else Price.parse(declared, "models.price"), settings.budget.usd is not None)


def gepa_splits(trainset: Any, valset: Any, testset: Any) -> Splits:
    """A reflector soon sees every row of a small trainset, and then none counts. So it is val too, as in GEPA."""
    seen = Counter[str]()
    train, val, test = (wrap_rows(() if rows is None else rows, seen) for rows in (trainset, valset, testset))
    if not train:
        raise UsageError("trainset is empty. Give at least a few examples.")
    if not val and len(train) < _FEW_ROWS:
        val = wrap_rows([example.row for example in train], seen)
    return Splits(train, val, test)


def warn_of_default_cap(run: Run, settings: Settings) -> None:
    """GEPA has no dollar limit, so its users must hear of it when ours, and not theirs, ends a run."""
    cap, rollouts = (run.last("plan") or {})["budget"]["usd"], settings.budget.rollouts
    spent_all = (run.last("winner") or {}).get("stopped") == "the budget is spent"
    if cap and settings.budget.usd is None and rollouts and spent_all and (run.spent["usd"] or 0) > cap / 3:
        made = run.spent["rollouts"] or 0
        if made < 0.8 * rollouts:
            advice = "Pass budget={'usd': ...} to spend more."
            warnings.warn(f"The default limit of ${cap:g} ended the run after {made} rollouts. {advice}", stacklevel=3)


def read_gepa_arguments(options: Mapping[str, Any]) -> tuple[GepaArguments, dict[str, Any]]:
    """GEPA's arguments, and the options that are not GEPA's. One that has no meaning here is reported."""
    for name, value in options.items():
        if name in _REFUSED and value is not None:
            raise UsageError(f"GEPA's {name} has no meaning in evoforge. {_REFUSED[name]}")
        if name in _NO_EFFECT and value is not None and (value is not False or name == "use_merge"):
            warnings.warn(
                f"GEPA's {name} has no meaning in evoforge, and is ignored: {_NO_EFFECT[name]}.", stacklevel=3
            )
    kept = {name: value for name, value in options.items() if name in GepaArguments.__dataclass_fields__}
    return GepaArguments(**kept), {k: v for k, v in options.items() if k not in kept | _NO_EFFECT | _REFUSED}
