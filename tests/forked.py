"""Running the command line in a process that can be killed, without paying for its imports each time."""

import json
import multiprocessing
import os
import sys
import tempfile
import time

from evoforge.cli.main import main
from evoforge.journal import FILE_NAME
from evoforge.models.catalogue import load_litellm


class Forked:
    """`evoforge WORDS` in a copy of this process. `prepare` is called in the copy first."""

    def __init__(self, *words, prepare=lambda: None):
        load_litellm()
        import evoforge.cli.running  # noqa: F401

        self._output = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self._process = multiprocessing.get_context("fork").Process(target=self._main, args=(words, prepare))
        self._process.start()

    def _main(self, words, prepare):
        sys.stdout = sys.stderr = self._output
        prepare()
        sys.exit(main([str(word) for word in words]))

    def until(self, condition):
        """Wait for the condition. False if the process ends first."""
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            if not self._process.is_alive():
                return False
            time.sleep(0.001)
        return True

    def stop(self, signal):
        os.kill(self._process.pid, signal)
        return self.wait()

    def wait(self):
        """Its exit status, and all that it printed."""
        self._process.join(120)
        self._process.kill()
        with self._output as output:
            output.seek(0)
            return self._process.exitcode, output.read()


def recorded(folder):
    """The journal's whole lines, as bytes."""
    path = folder / FILE_NAME
    data = path.read_bytes() if path.exists() else b""
    return data[: data.rfind(b"\n") + 1]


def paid_twice(folder):
    """How many rollouts repeat an earlier one."""
    events = map(json.loads, recorded(folder).splitlines())
    jobs = [(event["genome"], event["example"]) for event in events if event["event"] == "rollout"]
    return len(jobs) - len(set(jobs))
