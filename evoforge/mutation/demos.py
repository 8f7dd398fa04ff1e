"""Demo changes: how many train examples are shown, and how they are chosen."""

from __future__ import annotations

from collections import Counter

from evoforge.genome import Genome
from evoforge.mutation.protocol import Brief, Operator, Proposal, Scope

_POOL = 200  # train examples looked at when drawing new demos
_FIRST_COUNT = 5  # the first counts tried are near this
_WAYS = ("likely", "nearest", "fixed", "diverse")  # in the order in which they are first tried


class ChangeDemos(Operator):
    """Moves to another count or way of selecting, or swaps fixed demos for examples that the parent failed."""

    name = "demos"
    promise = 3.0

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self._answers = {example.id: str(example.expected) for example in scope.train}
        self._untried = [way for way in _WAYS if way in scope.genes.get("demo_selection", ())]
        self._made: set[str] = set()

    async def mutate(self, brief: Brief) -> Proposal:
        harness, genes, rng = brief.parent.harness, self.scope.genes, brief.rng
        # The way of selecting matters more than the count, so each way gets its turn before any is repeated.
        ways = [self._untried.pop(0)] if self._untried else genes.get("demo_selection", [harness.demo_selection])
        counts = [count for count in genes.get("demo_count", [harness.demo_count]) if count]
        self._made.add(brief.parent.id)
        usual = harness.demo_count or _FIRST_COUNT
        # Near counts come first, and fewer before more, since demos are most of what a rollout costs.
        weights = {
            (way, count): min((count / usual) ** 2, (usual / count) ** 4) * (8 if way == harness.demo_selection else 1)
            for way in ways
            for count in counts
            if way == "fixed" or self._retrieving(brief, way, count).id not in self._made
        }
        if not weights:
            return Proposal(None, problem="every way of retrieving demos has been tried")
        [(way, count)] = rng.choices(list(weights), list(weights.values()))
        if way == "fixed":
            return Proposal(brief.parent.with_demos(self._draw(brief, count)), f"Show {count} fixed demos.")
        child = self._retrieving(brief, way, count)
        self._made.add(child.id)
        return Proposal(child, f"Retrieve the {count} {way} demos for each input.")

    @staticmethod
    def _retrieving(brief: Brief, way: str, count: int) -> Genome:
        return brief.parent.with_genes(demo_selection=way, demo_count=count)

    def _draw(self, brief: Brief, count: int) -> tuple[str, ...]:
        """Keep most of the parent's demos, and fill up with its failures and then with the answers shown least."""
        rng, train = brief.rng, self.scope.train
        demos = list(brief.parent.demos)
        keep = count if count != len(demos) else count - max(1, count // 4)
        while len(demos) > max(keep, 0):
            demos.pop(rng.randrange(len(demos)))
        others = rng.sample(range(len(train)), min(len(train), _POOL))
        offered = dict.fromkeys([*(r.example.id for r in brief.failures), *(train[i].id for i in others)])
        pool = [id for id in offered if id not in brief.parent.demos]
        while pool and len(demos) < count:
            shown = Counter(self._answers[id] for id in demos)
            demos.append(min(pool, key=lambda id: shown[self._answers[id]]))
            pool.remove(demos[-1])
        return tuple(demos)
