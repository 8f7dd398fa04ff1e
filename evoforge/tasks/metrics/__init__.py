"""Scoring an output, with feedback for the reflector (see docs/metrics.md)."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from evoforge.errors import UsageError
from evoforge.models import Gateway
from evoforge.tasks.loading import load_function
from evoforge.tasks.metrics.calls import ToolCalls
from evoforge.tasks.metrics.fields import JsonFields
from evoforge.tasks.metrics.function import FunctionMetric
from evoforge.tasks.metrics.judge import Judge
from evoforge.tasks.metrics.protocol import Grade, Metric
from evoforge.tasks.metrics.python import PythonTests
from evoforge.tasks.metrics.text import F1, Contains, Exact, Number, Regex
from evoforge.tasks.sandbox import Sandbox

__all__ = ["METRICS", "Grade", "Judge", "Metric", "make_metric"]

METRICS: dict[str, Metric] = {
    m.name: m for m in (Exact(), Contains(), Regex(), Number(), F1(), JsonFields(), ToolCalls())
}


def make_metric(
    metric: str | Metric | Callable[..., Any],
    timeout: float = 120.0,
    gateway: Gateway | None = None,
    sandbox: Sandbox | None = None,
) -> Metric:
    """A built-in metric by name, or the user's function, which may take `timeout` seconds a call."""
    if isinstance(metric, Metric):
        return metric
    if callable(metric):
        return FunctionMetric(metric, timeout)
    if isinstance(metric, str) and metric.lower() in METRICS:
        return METRICS[metric.lower()]
    if metric == "python":
        return PythonTests(sandbox)
    if metric == "judge":
        if gateway is None:
            raise UsageError("The judge metric needs models. Pass the gateway too.")
        return Judge(gateway)
    if isinstance(metric, str) and ":" in metric:
        return FunctionMetric(load_function(metric), timeout, name=Path(metric).name)
    raise UsageError(
        f"There is no metric {metric!r}. Choose from {', '.join(METRICS)}, python, judge, "
        "or name your own as file.py:function or package.module:function."
    )
