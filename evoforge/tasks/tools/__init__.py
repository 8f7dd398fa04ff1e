"""An agent's tools: where they come from, the built-in ones, and the workspace that they act in."""

from evoforge.tasks.tools.priority import priority_tool
from evoforge.tasks.tools.sources import load_tools
from evoforge.tasks.tools.tool import Tool, ToolError
from evoforge.tasks.tools.workspace import Workspace

__all__ = ["Tool", "ToolError", "Workspace", "load_tools", "priority_tool"]
