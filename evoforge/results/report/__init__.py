"""Self-contained HTML pages of a run or a sweep."""

from evoforge.results.report.pages import notebook_view, run_page, sweep_page
from evoforge.results.report.rendering import write

__all__ = ["notebook_view", "run_page", "sweep_page", "write"]
