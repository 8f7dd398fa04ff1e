"""Demo changes: how many train examples are shown, and how they are chosen."""

from __future__ import annotations

from collections import Counter

from evoforge.mutation.protocol import Brief, Operator, Proposal, Scope

_POOL = 200  # train examples looked at when drawing new demos


class ChangeDemos(Operator):
    """Moves to another count or way of selecting, or swaps fixed demos for examples that the parent failed."""

    name = "demos"
    promise = 4.0

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self._answers = {example.id: str(example.expected) for example in scope.train}
        self._tried = Counter[str]()

    async def mutate(self, brief: Brief) -> Proposal:
        harness, genes, rng = brief.parent.harness, self.scope.genes, brief.rng
        # The way of selecting matters more than the count, so each way gets its turn before any is repeated.
        ways = list(genes.get("demo_selection", [harness.demo_selection]))
        way = min(ways, key=lambda way: (self._tried[way] + (way != "nearest") / 2) if self._tried[way] < 1 else 1)
        if self._tried[way]:
            way = harness.demo_selection if harness.demo_count and rng.random() < 0.7 else rng.choice(ways)
        self._tried[way] += 1
        counts = [count for count in genes.get("demo_count", [harness.demo_count]) if count] or [0]
        if way != "fixed" and way == harness.demo_selection:
            counts = [count for count in counts if count != harness.demo_count] or counts
        usual = harness.demo_count if way == harness.demo_selection and harness.demo_count else 6
        count = rng.choices(counts, [min(count / usual, usual / max(count, 1)) ** 3 + 1e-9 for count in counts])[0]
        if way == "fixed":
            return Proposal(brief.parent.with_demos(self._draw(brief, count)), f"Show {count} fixed demos.")
        child = brief.parent.with_genes(demo_selection=way, demo_count=count)
        return Proposal(child, f"Retrieve the {count} {way} demos for each input.")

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
