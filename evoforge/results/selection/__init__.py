"""Choosing an elite by a phrase: the phrase becomes a `Priority`, and the priority a `Choice`."""

from evoforge.results.selection.choice import Choice, choose
from evoforge.results.selection.phrases import NotUnderstood, read_phrase, understand
from evoforge.results.selection.priority import Limit, Priority

__all__ = ["Choice", "Limit", "NotUnderstood", "Priority", "choose", "read_phrase", "understand"]
