"""How long `evoforge hook` takes from start to exit, beside an interpreter that does nothing."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS = 40
HOOK = [sys.executable, "-P", "-m", "evoforge", "hook"]
FAILURE = {"hook_event_name": "PostToolUseFailure", "tool_name": "Bash", "tool_input": {"command": "npm test"}}
CASES = {
    "bare interpreter": ([sys.executable, "-c", "pass"], {}),
    "a success": (HOOK, {"hook_event_name": "PostToolUse", "tool_name": "Read", "tool_response": "text"}),
    "a failure": (HOOK, FAILURE | {"error": "sh: jest: not found"}),
    "a failure with 2 MB of output": (HOOK, FAILURE | {"error": "FAIL src/a.test.js: expected 1\n" * 65_000}),
}


def main() -> None:
    times: dict[str, list[float]] = {name: [] for name in CASES}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "CLAUDE.md").write_text("Be brief.\n" * 500)
        for _ in range(RUNS):
            for name, (command, event) in CASES.items():
                given, started = json.dumps(event).encode(), time.perf_counter()
                subprocess.run(command, input=given, cwd=folder, check=True)
                times[name].append(1000 * (time.perf_counter() - started))
    bare = statistics.median(times["bare interpreter"])
    for name, found in times.items():
        median = statistics.median(found)
        print(f"{name:30} median {median:4.0f} ms, slowest {max(found):4.0f} ms, {median / bare:.1f}x")


if __name__ == "__main__":
    main()
