"""When to evolve the reflection prompt, and from which record."""

from __future__ import annotations

from evoforge.errors import BudgetExhausted, CallFailed, ContextOverflow, ModelUnavailable
from evoforge.mutation import Scope
from evoforge.mutation.guidance import evolve_guidance
from evoforge.mutation.reflect import Reflect
from evoforge.search.breeding import Breeder
from evoforge.search.state import State

_FIRST = 16  # reflected edits before the first rewrite; each later one waits for twice as many
_SHOWN = 6


class Meta:
    """Adds reflection operators with evolved guidance. The bandit decides whether they beat the built-in one."""

    def __init__(self, state: State, scope: Scope, breeder: Breeder) -> None:
        self._state, self._scope, self._breeder = state, scope, breeder
        built_in = breeder.operators.get("reflect")
        self._enabled = state.settings.meta and built_in is not None and built_in.needs_model
        self._due = _FIRST

    def adopt(self, guidance: str) -> None:
        operator = Reflect(self._scope, guidance)
        if self._enabled and operator.name not in self._breeder.operators:
            self._breeder.operators[operator.name] = operator
            self._state.journal.write("guidance", arm=operator.name, text=guidance)

    async def step(self) -> None:
        """Write new guidance, if enough edits have been judged since the last."""
        state, breeder = self._state, self._breeder
        if not self._enabled or not breeder.reflectors or len(state.population.ideas) < self._due:
            return
        authors = {name: op for name, op in breeder.operators.items() if isinstance(op, Reflect)}
        effects, leader = state.estimates.effects, state.archive.leader
        ideas = {id: idea for id, idea in state.population.ideas.items() if idea.arms and idea.arms[0] in authors}
        ranked = sorted(ideas, key=lambda id: -effects.get(id, 0.0))
        paid = [id for id in ranked[:_SHOWN] if id in leader.edits]
        wasted = [id for id in ranked[-_SHOWN:] if id not in leader.edits]
        if len(paid) < 2 or len(wasted) < 2:
            return
        self._due = 2 * len(state.population.ideas)
        author, reflector = ideas[paid[0]].arms
        try:
            guidance = await evolve_guidance(
                self._scope.gateway,
                reflector if reflector in breeder.reflectors else breeder.reflectors[0],
                authors[author].guidance,
                [ideas[id].edit for id in paid],
                [ideas[id].edit for id in wasted],
                state.rng.getrandbits(31),
            )
        except (BudgetExhausted, CallFailed, ContextOverflow, ModelUnavailable):
            return  # the next reflection meets the same trouble, and deals with it
        if guidance is not None:
            self.adopt(guidance)
