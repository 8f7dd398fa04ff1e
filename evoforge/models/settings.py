"""Which models a run uses, and how each is reached."""

from __future__ import annotations

import difflib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

from evoforge.data.values import listed
from evoforge.errors import UsageError
from evoforge.models.prices import Price
from evoforge.models.redaction import Redactor

ROLES = ("task", "reflect", "holdout")
LOCAL = "local/"


@dataclass
class ModelSpec:
    """One model.

    Attributes:
        name: A LiteLLM name, `local/<hub name or folder>`, or any label for a `function`.
        api_key_env: The name of the environment variable that holds the key.
        price: Dollars per million tokens, in a form that `Price.parse` reads.
        timeout: The seconds that one attempt may take.
        concurrency: The most calls in flight at once.
        params: Passed to the provider. A sampling setting given here overrides the request's.
        wait: The seconds for which an endpoint that is down, or still loading, is tried before it counts as dead.
        reasoning_tokens: Room for thinking, on top of a request's output limit. None gives it to models that think.
        tool_calls: `native` or `text`: how a hosted model is given tools. None is native where LiteLLM supports it.
        function: A Python callable that stands for the model.
        reports_usage: The function returns a `Reply` with its usage. A `-> Reply` annotation says the same.
    """

    name: str = ""
    api_base: str | None = None
    api_key_env: str | None = None
    price: Any = None
    timeout: float | None = None
    concurrency: int | None = None
    params: dict[str, Any] = field(default_factory=dict, repr=False)
    wait: float = 20.0
    reasoning_tokens: int | None = None
    tool_calls: str | None = None
    function: Any = None
    reports_usage: bool = False

    @property
    def kind(self) -> Literal["callable", "embedded", "hosted"]:
        if self.function is not None:
            return "callable"
        return "embedded" if self.name.startswith(LOCAL) else "hosted"


@dataclass
class ModelSettings:
    """The models of a run. An entry is a name, a mapping of `ModelSpec` fields, a `ModelSpec` or a callable.

    Attributes:
        task: The models that genomes run on. The seed uses the first.
        reflect: The models that write mutations.
        holdout: The models that finalists are checked on.
        api_base: The address of every LiteLLM model that has none of its own.
        price: The price of models that have none of their own (see docs/models.md).
        notional_price_per_billion: For embedded models with no price: the price for each billion parameters.
    """

    task: list[Any] = field(default_factory=list)
    reflect: list[Any] = field(default_factory=list)
    holdout: list[Any] = field(default_factory=list)
    api_base: str | None = None
    price: Any = None
    notional_price_per_billion: Any = 0.02

    def resolve(self) -> tuple[dict[str, list[str]], dict[str, ModelSpec]]:
        """The names in each role, and each name's checked spec. Settings given in one role hold in every role."""
        roles: dict[str, list[str]] = {role: [] for role in ROLES}
        specs: dict[str, ModelSpec] = {}
        for role, names in roles.items():
            for entry in listed(getattr(self, role)):
                spec = _read(entry, f"models.{role}", specs)
                known = specs.setdefault(spec.name, spec)
                if known == ModelSpec(spec.name):
                    specs[spec.name] = spec
                elif spec not in (known, ModelSpec(spec.name)):
                    raise UsageError(
                        f"{spec.name} has two different sets of settings. Give them once, and only the name elsewhere."
                    )
                if spec.name not in names:
                    names.append(spec.name)
        for name, spec in specs.items():
            if spec.kind == "hosted":
                specs[name] = replace(spec, api_base=spec.api_base or self.api_base)
        return roles, specs

    def holds_a_key(self) -> bool:
        """Whether a key has been written into the settings themselves."""
        specs = self.resolve()[1]
        given = [[spec.api_base, spec.params] for spec in specs.values()]
        return bool(redactor_for(specs).json(given) != given)

    def to_json(self) -> dict[str, Any]:
        """The settings without any key. `ModelSettings(**json)` reads them back, callables and keys aside."""
        roles, specs = self.resolve()
        redactor = redactor_for(specs)

        def entry(spec: ModelSpec) -> Any:
            default = vars(ModelSpec())
            given = {key: value for key, value in vars(spec).items() if value != default[key] and key != "name"}
            if spec.price is not None:
                given["price"] = spec.price.to_json()
            safe = redactor.json(given)
            if spec.api_key_env and (spec.api_key_env in os.environ or spec.api_key_env.isupper()):
                safe["api_key_env"] = spec.api_key_env  # anything else may be a key that was given in its place
            return {"name": spec.name, **safe} if safe else spec.name

        return {
            **{role: [entry(specs[name]) for name in names] for role, names in roles.items()},
            "api_base": redactor.json(self.api_base),
            **{
                key: None if getattr(self, key) is None else Price.parse(getattr(self, key), f"models.{key}").to_json()
                for key in ("price", "notional_price_per_billion")
            },
        }


def redactor_for(specs: Mapping[str, ModelSpec]) -> Redactor:
    """A redactor that knows every key that these models use."""
    return Redactor(
        [[spec.api_base, spec.params] for spec in specs.values()],
        [spec.api_key_env for spec in specs.values() if spec.api_key_env],
    )


def _read(entry: Any, setting: str, known: Mapping[str, ModelSpec]) -> ModelSpec:
    if isinstance(entry, ModelSpec):
        spec = replace(entry)
    elif isinstance(entry, str):
        spec = ModelSpec(entry.strip())
    elif isinstance(entry, Mapping):
        _check_keys(entry, setting)
        spec = ModelSpec(**entry)
    elif callable(entry):
        spec = ModelSpec(function=entry)
    else:
        raise UsageError(f"{setting} holds a {type(entry).__name__}. Give a model's name, its settings or a callable.")
    if spec.function is not None:
        if not callable(spec.function):
            raise UsageError(f"`function` in {setting} is not callable. Pass the function itself, from Python.")
        spec.name = spec.name or _function_name(spec.function, known)
    if not isinstance(spec.name, str) or spec.name in ("", LOCAL):
        raise UsageError(f"A model in {setting} has no name. Give one such as openai/gpt-4o-mini or local/<hub name>.")
    if not isinstance(spec.params, Mapping):
        raise UsageError(f"`params` of {spec.name} must be a mapping, such as {{reasoning_effort: low}}.")
    for key, least in (("timeout", 0.001), ("concurrency", 1), ("wait", 0), ("reasoning_tokens", 0)):
        value = getattr(spec, key)
        if value != getattr(ModelSpec, key) and not (isinstance(value, int | float) and value >= least):
            raise UsageError(f"`{key}` of {spec.name} is {value!r}. Give a number of at least {least}.")
    if spec.tool_calls not in (None, "text", "native" if spec.kind == "hosted" else None):
        raise UsageError(
            f"`tool_calls` of {spec.name} is {spec.tool_calls!r}. Give text, or for a hosted model native."
        )
    if spec.price is not None:
        spec.price = Price.parse(spec.price, f"`price` of {spec.name}")
    return spec


def _check_keys(entry: Mapping[str, Any], setting: str) -> None:
    allowed = [item.name for item in fields(ModelSpec)]
    for key in entry:
        if key not in allowed:
            close = difflib.get_close_matches(str(key), allowed, n=1)
            hint = f"Did you mean {close[0]}?" if close else "The provider's own settings go under params."
            raise UsageError(f"{setting} has the unknown setting {key!r}. {hint} Known: {', '.join(allowed)}.")


def _function_name(function: Any, known: Mapping[str, ModelSpec]) -> str:
    """`python/<its name>`, numbered if another function has the same name."""
    stem = "python/" + getattr(function, "__name__", type(function).__name__).strip("<>")
    name, number = stem, 1
    while name in known and known[name].function != function:
        number += 1
        name = f"{stem}-{number}"
    return name
