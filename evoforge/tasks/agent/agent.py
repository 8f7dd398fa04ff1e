"""Answering one input with tools. Nothing here scores, or reads the input's expected answer."""

from __future__ import annotations

import contextlib
import json
import shutil
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evoforge.data import Example, as_text
from evoforge.errors import UsageError
from evoforge.genome import Genome, digest
from evoforge.models import Gateway, Message, Request, ToolCall
from evoforge.models.text_tools import CALL_MADE
from evoforge.models.threads import in_thread
from evoforge.tasks.agent.episode import Episode
from evoforge.tasks.agent.toolbox import Toolbox
from evoforge.tasks.answer_form import AnswerForm
from evoforge.tasks.answerer import Answer, Answerer
from evoforge.tasks.sandbox import Sandbox
from evoforge.tasks.tools.tool import safe_name
from evoforge.tasks.tools.workspace import Confirm, Workspace, ask_at_terminal


@dataclass
class AgentSettings:
    """The `agent.*` keys.

    Attributes:
        run_tools: Whether calls are really made. None makes them unless the metric is `tool_call` or no tool can run.
        workspace: A folder that is copied to be each rollout's workspace.
        tool_seconds: How long one call of a tool may take.
    """

    run_tools: bool | None = None
    workspace: str | None = None
    tool_seconds: float = 120.0

    def __post_init__(self) -> None:
        if not self.tool_seconds > 0:
            raise UsageError(f"agent.tool_seconds must be above 0, not {self.tool_seconds}.")


class Agent(Answerer):
    """Runs a genome with its tools, in the search and after it. `demos` carry their calls, as JSON, in `expected`."""

    def __init__(
        self,
        toolbox: Toolbox,
        demos: Sequence[Example],
        form: AnswerForm,
        settings: AgentSettings,
        sandbox: Sandbox,
        confirm: Confirm | None = None,
    ) -> None:
        super().__init__(demos, form)
        self.toolbox, self.settings, self.sandbox = toolbox, settings, sandbox
        self.runs_tools = bool(settings.run_tools)
        self._confirm = confirm or ask_at_terminal
        if not self.runs_tools:
            self.reason = "First say briefly which tool fits and why. Then make the call."

    def request(self, genome: Genome, example: Example) -> Request:
        tools = [tool.for_openai() for tool in self.toolbox.offered(genome, example).values()]
        return replace(super().request(genome, example), tools=tools, tool_choice=genome.harness.tool_choice)

    def demo_reply(self, demo: Example) -> list[Message]:
        calls = [
            ToolCall(f"{digest(demo.id)[:6]}{number:03}", safe_name(call["name"]), as_text(call["arguments"]))
            for number, call in enumerate(json.loads(demo.expected))
        ]
        if not calls:
            return [{"role": "assistant", "content": "No tool fits this request."}]
        results = [{"role": "tool", "tool_call_id": call.id, "content": CALL_MADE} for call in calls]
        return [{"role": "assistant", "content": None, "tool_calls": [call.to_json() for call in calls]}, *results]

    def after_reasoning(self, reply: str) -> str:
        return super().after_reasoning(reply) if self.runs_tools else reply

    async def answer(self, genome: Genome, example: Example, gateway: Gateway, purpose: str = "task") -> Answer:
        async with self.episode(genome, example, gateway, purpose) as episode:
            return await self.settle(genome, example, gateway, purpose, episode.respond)

    @contextlib.asynccontextmanager
    async def episode(self, genome: Genome, example: Example, gateway: Gateway, purpose: str) -> AsyncIterator[Episode]:
        """An episode in a new workspace, which lasts as long as the block."""
        workspace = Workspace(genome, None, self.sandbox, self._confirm)
        with contextlib.ExitStack() as stack:
            if self.runs_tools and any(tool.needs for tool in self.toolbox.shared.values()):
                made = stack.enter_context(tempfile.TemporaryDirectory(prefix="workspace-", ignore_cleanup_errors=True))
                workspace.folder = Path(made).resolve()
                await in_thread(lambda: self._furnish(workspace.root, example))
            yield Episode(self, example, workspace, gateway, purpose)

    def _furnish(self, folder: Path, example: Example) -> None:
        if self.settings.workspace:
            keys = shutil.ignore_patterns(".env", ".env.*")
            shutil.copytree(self.settings.workspace, folder, symlinks=True, ignore=keys, dirs_exist_ok=True)
        for name, content in example_files(example).items():
            if not (place := (folder / name).resolve()).is_relative_to(folder):
                raise UsageError(f"An example's file {name} leads out of the workspace. Give it another path.")
            place.parent.mkdir(parents=True, exist_ok=True)
            place.write_bytes(as_text(content).encode())


def example_files(example: Example) -> Mapping[str, object]:
    """The row's `files`: each file's content by its path. A table holds them as JSON."""
    files = example.row.get("files") if isinstance(example.row, Mapping) and "files" not in example.inputs else None
    with contextlib.suppress(ValueError):
        files = json.loads(files) if isinstance(files, str) else files
    if files and not isinstance(files, Mapping):
        raise UsageError(f"An example's `files` must map each path to its content, unlike {files!r:.60}.")
    return files or {}
