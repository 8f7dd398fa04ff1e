"""The user's own agent command, as a model: the system message becomes the instructions file."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from evoforge.errors import CallFailed, UsageError
from evoforge.models import ModelSpec, Reply, Request, Usage
from evoforge.tasks.sandbox.process import run_process

# Without `--setting-sources ""`, the user's own instructions and hooks would take part in every answer.
PRESETS = {
    "claude": (
        *("claude", "-p", "--output-format", "json", "--append-system-prompt-file", "{file}"),
        *("--setting-sources", "", "--tools", "", "--strict-mcp-config", "--no-session-persistence"),
    )
}
_LONGEST_OUTPUT = 1_000_000
_KEEP_ERRORS_APART = ("/bin/sh", "-c", 'exec "$@" 2>"$0"')  # the arguments pass through it unexpanded
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class AgentCommand:
    """Runs in a new folder that holds only the file. The answer is its standard output, or the `result` of that.

    In an argument, `{file}` is the file's path and `{prompt}` the prompt, which otherwise goes to standard input.
    """

    def __init__(self, command: str | Sequence[str], file_name: str, seconds: float) -> None:
        words = list(PRESETS.get(command) or shlex.split(command) if isinstance(command, str) else map(str, command))
        program = shutil.which(os.path.expanduser(words[0])) if words else None
        if program is None:
            raise UsageError(
                f"There is no program {''.join(words[:1])!r} to run as the agent. "
                "Install it and put it on your PATH, or give another command, such as 'agent=[python,my_agent.py]'."
            )
        # It runs in another folder, so what it names in this one needs a full path.
        rest = [os.path.abspath(word) if word != file_name and os.path.isfile(word) else word for word in words[1:]]
        self._arguments, self._file_name, self._seconds = [os.path.abspath(program), *rest], file_name, seconds
        self.reports_usage = bool(re.search(r"--output-format[ =]json", " ".join(words)))

    @property
    def spec(self) -> ModelSpec:
        name = f"agent/{Path(self._arguments[0]).name}"
        return ModelSpec(name, function=self, timeout=self._seconds + 10, reports_usage=self.reports_usage)

    async def __call__(self, request: Request) -> Reply | str:
        instructions, prompt = (str(message["content"]) for message in request.messages)
        with tempfile.TemporaryDirectory(prefix="evoforge-", ignore_cleanup_errors=True) as scratch:
            errors, file = Path(scratch, "errors"), Path(scratch, "work", self._file_name)
            file.parent.mkdir()
            file.write_bytes(instructions.encode(errors="replace"))
            filled = {"{file}": str(file), "{prompt}": prompt}
            arguments = [re.sub(r"\{file\}|\{prompt\}", lambda m: filled[m[0]], word) for word in self._arguments]
            finished = await run_process(
                [*_KEEP_ERRORS_APART, str(errors), *arguments],
                file.parent,
                {**os.environ, "PWD": str(file.parent), "EVOFORGE_EVALUATING": "1"},
                "" if any("{prompt}" in word for word in self._arguments) else prompt,
                self._seconds,
                _LONGEST_OUTPUT,
            )
            said = errors.read_text(errors="replace") or finished.output
        result = _result(finished.output)
        if finished.timed_out:
            raise CallFailed(f"it did not end within {self._seconds:g} s. Raise timeout= if it is only slow")
        if finished.code or result.get("is_error"):  # `is_error` can be true where the status and `subtype` say success
            raise CallFailed(f"it failed with status {finished.code}: {str(result.get('result') or said)[-300:]}")
        return Reply(str(result.get("result", "")), _usage(result)) if result else finished.output


def _result(output: str) -> dict[str, Any]:
    """The result in Claude Code's headless JSON, which is one message or a list of them. Empty for any other output."""
    with contextlib.suppress(ValueError):
        found = json.loads(output)
        last = found[-1] if isinstance(found, list) and found else found
        if isinstance(last, dict) and (last.get("type") == "result" or "is_error" in last):
            return last
    return {}


def _usage(result: dict[str, Any]) -> Usage:
    if not isinstance(used := result.get("usage"), dict):
        return Usage(None, None, result.get("total_cost_usd"))
    read = sum(used.get(key) or 0 for key in _INPUT_TOKENS)
    return Usage(read, used.get("output_tokens") or 0, result.get("total_cost_usd"))
