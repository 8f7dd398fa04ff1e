"""The published files of the public sets: downloaded once or read from the user's folder, and checked either way."""

from __future__ import annotations

import hashlib
import os
import tempfile
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from platformdirs import user_cache_path

from evoforge.errors import UsageError

_TIMEOUT = 60.0
_RETRY = "Try again, or set dataset.folder to a folder that holds the published files."


@dataclass(frozen=True)
class Originals:
    """With a `folder`, a file is read from FOLDER/SOURCE/NAME or FOLDER/NAME, and nothing is downloaded."""

    folder: Path | None = None

    def read(self, source: str, name: str) -> bytes:
        place, sha256 = _pinned()[source]["files"][name]
        address = _pinned()[source]["address"] + place
        folder = self.folder or cache_folder() / "originals"
        path = folder / name if (folder / name).is_file() else folder / source / name
        if path.is_file() and _sha256(content := path.read_bytes()) == sha256:
            return content
        if self.folder:
            fault = f"{path} differs from the published file" if path.is_file() else f"There is no file {path}"
            raise UsageError(f"{fault}. Save {address} there, or leave out dataset.folder to have it downloaded.")
        if _sha256(content := _download(address)) != sha256:
            raise UsageError(f"What came from {address} is not the published file, whose SHA-256 is {sha256}. {_RETRY}")
        write_whole(path, content)
        return content


@cache
def _pinned() -> dict[str, Any]:
    return dict(yaml.safe_load((files("evoforge.datasets") / "originals.yaml").read_text()))


def cache_folder() -> Path:
    return user_cache_path("evoforge")


def write_whole(path: Path, content: bytes) -> None:
    """All at once, since the jobs of a sweep may write and read the same file together."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(content)
    os.replace(file.name, path)


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _download(address: str) -> bytes:
    import httpx

    try:
        return httpx.get(address, timeout=_TIMEOUT, follow_redirects=True).raise_for_status().content
    except httpx.HTTPError as error:
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise UsageError(f"{address} could not be downloaded: {cause}. {_RETRY}") from None
