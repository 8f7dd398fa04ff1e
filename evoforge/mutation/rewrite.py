"""Directed rewrites: change a text in one named way, without looking at failures."""

from __future__ import annotations

from evoforge.mutation.protocol import Brief, Operator, Proposal, Scope
from evoforge.mutation.writing import write

# The request, and whether the lines that it changes can be tested one without another.
DIRECTIONS = {
    "rephrase": ("Say the same thing in clearer and more direct words.", False),
    "add_examples": ("Add one or two short examples, invented by you, that show the wanted answer.", False),
    "remove_redundancy": ("Remove whatever is said twice or adds nothing. Leave the rest word for word.", True),
    "restructure": ("Reorder it so that the task comes first, then the rules, then the form of the answer.", False),
    "add_constraints": ("Add up to three lines, each a firm rule about the answer. Leave the rest as it is.", True),
    "simplify": ("Make it shorter and simpler, and lose nothing that the assistant needs.", False),
}
_NEED_A_LONG_TEXT = ("remove_redundancy", "restructure", "simplify")


class Rewrite(Operator):
    """One of `DIRECTIONS`. Each is a bandit arm of its own."""

    needs_model = True
    promise = 0.3

    def __init__(self, scope: Scope, name: str) -> None:
        self.scope, self.name = scope, name

    def applies(self, brief: Brief) -> bool:
        words = max(len(brief.parent.texts[name].split()) for name in self.scope.texts)
        return words >= 30 or self.name not in _NEED_A_LONG_TEXT

    async def mutate(self, brief: Brief) -> Proposal:
        request, divisible = DIRECTIONS[self.name]
        return await write(self.scope, brief, f"Improve the text. {request}", divisible=divisible)
