"""The tool with which an agent changes its own priority in mid-task."""

from __future__ import annotations

from collections.abc import Callable

from evoforge.genome import Genome
from evoforge.tasks.tools.functions import function_tool
from evoforge.tasks.tools.tool import Tool
from evoforge.tasks.tools.workspace import Workspace


def priority_tool(choose: Callable[[str], Genome]) -> Tool:
    """`choose` gives the elite for a phrase. From the next turn on, its model, prompt, tools and harness are used."""

    def set_priority(workspace: Workspace, priority: str) -> str:
        """Change what matters most for the rest of this task, if it is harder or easier than it seemed.

        Args:
            priority: A short phrase, such as: most accurate, cheapest, fast but precise.
        """
        workspace.genome = choose(priority)
        return f"The priority is now: {priority}."

    return function_tool(set_priority, needs="")
