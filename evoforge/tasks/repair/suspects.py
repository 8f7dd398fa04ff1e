"""Which source files a failure or a requirement points to."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

_DEFINITION = re.compile(
    r"\b(?:def|class|function|func|fn|struct|interface)\s+(\w+)|^(?:(?:export|const|let|var) )*(\w+) *(?::[^=\n]+)?=",
    re.MULTILINE,
)
_MOST = 5  # files for one problem
_TINY = 8_000  # characters of source, up to which the whole project is shown


class Suspects:
    """An index of the names that the sources define."""

    def __init__(self, sources: Mapping[str, str]) -> None:
        self._sources = sources
        self._definers: defaultdict[str, set[str]] = defaultdict(set)
        for file, text in sources.items():
            path = PurePosixPath(file)
            for name in (*definitions(text), path.parent.name if path.stem == "__init__" else path.stem):
                self._definers[name].add(file)

    def names(self, text: str) -> list[str]:
        """The project's own names that the text uses."""
        return [word for word in dict.fromkeys(re.findall(r"\w+", text)) if word in self._definers]

    def rank(self, traceback: Sequence[str], near: str, far: str = "") -> list[str]:
        """The traceback's files, innermost first; then those that define what the texts use, and what those use."""
        scores = defaultdict(float, {file: 1000.0 + depth for depth, file in enumerate(traceback)})

        def add(text: str, weight: float) -> None:
            for name in self.names(text):
                for file in self._definers[name]:
                    scores[file] += weight / len(self._definers[name])

        def ranked() -> list[str]:
            return sorted(
                (file for file in scores if self._sources[file].strip()), key=lambda file: (-scores[file], file)
            )

        add(near, 20)
        add(far, 3)
        for file in ranked()[:2]:
            add(self._sources[file], 1)
        if sum(map(len, self._sources.values())) <= _TINY:
            return list(dict.fromkeys([*ranked(), *(file for file, text in self._sources.items() if text.strip())]))
        return ranked()[:_MOST]


def definitions(text: str) -> list[str]:
    return ["".join(names) for names in _DEFINITION.findall(text)]
