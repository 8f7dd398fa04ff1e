"""Keeping keys out of the journal and out of error messages."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

_SECRET_NAME = re.compile(r"key|token(?!s|iz)|secret|auth|passw|credential|cookie|header|signature", re.IGNORECASE)
_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_URL = re.compile(r"(\b[a-z][a-z0-9+]{0,15}://)(?:[^\s/]*@)?([^\s?#'\"]*)(?:[?#][^\s'\"]*)?", re.IGNORECASE)
_KEY_SHAPE = re.compile(r"\bsk-[\w*-]{6,}|(?<=Bearer )[\w.~+/=*-]{8,}")
_SHORTEST_KEY = 6


class Redactor:
    """Knows the keys in some settings and in the environment, and removes them from text and from settings."""

    def __init__(self, settings: Any = None, variables: Iterable[str] = ()) -> None:
        named = {*variables, *filter(_SECRET_VARIABLE.search, os.environ)}
        keys = {*_keys_in(settings, secret=False), *(os.environ.get(variable, "").strip() for variable in named)}
        self._keys = sorted((key for key in keys if len(key) >= _SHORTEST_KEY), key=len, reverse=True)

    def text(self, text: str) -> str:
        """The text without known keys, strings shaped like keys, or the password and query of any URL."""
        text = _URL.sub(r"\1\2", text)
        for key in self._keys:
            text = text.replace(key, "***")
        return _KEY_SHAPE.sub("***", text)

    def json(self, value: Any) -> Any:
        """The value as JSON, with entries that may hold a key left out, and any other object shown as its type."""
        if isinstance(value, Mapping):
            return {
                str(name): self.json(item)
                for name, item in value.items()
                if isinstance(item, int | float) or not _SECRET_NAME.search(str(name))
            }
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, Sequence):
            return [self.json(item) for item in value]
        return value if value is None or isinstance(value, int | float) else f"<{type(value).__name__}>"


def _keys_in(value: Any, secret: bool) -> Iterator[str]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _keys_in(item, secret or bool(_SECRET_NAME.search(str(name))))
    elif isinstance(value, str):
        if secret:
            yield from (value, *value.split()[-1:])
        if _URL.fullmatch(value):
            url = urlsplit(value)
            yield unquote(url.password or url.username or "")
            yield from (item for _, item in parse_qsl(url.query))
    elif isinstance(value, Sequence):
        for item in value:
            yield from _keys_in(item, secret)
