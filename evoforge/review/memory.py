"""Patches that failed, remembered for as long as the project that they failed on stays the same."""

from __future__ import annotations

from collections.abc import Mapping

from evoforge.review.folder import StateFolder, append, entries


def recall(state: StateFolder, situation: str) -> dict[str, str]:
    """What became of each failed patch, by genome id. `situation` is a hash of the project and the goal."""
    return {entry["genome"]: entry["story"] for entry in entries(state.path / "patches" / f"{situation}.jsonl")}


def remember(state: StateFolder, situation: str, failed: Mapping[str, str]) -> None:
    for genome, story in failed.items():
        append(state.make("patches") / f"{situation}.jsonl", {"genome": genome, "story": story})
