"""The program that the python metric runs in the sandbox. It gets its job as JSON on standard input."""

import json
import os
import sys
import traceback
from pathlib import Path
from typing import Any


class _Unfinished:
    """A pytest plugin. The exit status alone would pass an answer that skips its tests, or ends the session."""

    def __init__(self) -> None:
        self.tests: set[str] = set()

    def pytest_collection_finish(self, session: Any) -> None:
        self.tests = {item.nodeid for item in session.items if not item.get_closest_marker("xfail")}

    def pytest_runtest_logreport(self, report: Any) -> None:
        if (report.when, report.outcome) in (("call", "passed"), ("setup", "skipped")):
            self.tests.discard(report.nodeid)


def main() -> None:
    job = json.load(sys.stdin)
    if job["pytest"]:
        import pytest
    print(job["token"], "started")
    if job["code"] is not None:
        Path("solution.py").write_text(job["code"], encoding="utf-8", errors="replace")
    names = "from solution import *; " if Path("solution.py").exists() else ""
    tests = Path("test_answer.py")
    tests.write_text(f"{names}\n{job['tests']}\n", encoding="utf-8")
    sys.path.insert(0, os.getcwd())
    if job["pytest"]:
        os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        options = ["-qx", "--tb=short", "--noconftest", "-c", os.devnull, "--rootdir=.", "-p", "no:cacheprovider"]
        unfinished = _Unfinished()
        passed = pytest.main([*options, str(tests)], [unfinished]) == 0 and not unfinished.tests
    else:
        try:
            exec(compile(tests.read_bytes(), tests.name, "exec"), {"__name__": "__main__"})
            passed = True
        except Exception as error:  # noqa: BLE001 - whatever the answer raises is its failure
            traceback.print_exception(type(error), error, error.__traceback__ and error.__traceback__.tb_next)
            passed = False
    print("\n" + job["token"] + " passed" if passed else "")
    os._exit(0)  # without waiting for any thread that the answer left


if __name__ == "__main__":
    main()
