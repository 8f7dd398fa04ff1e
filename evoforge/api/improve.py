"""`improve`: evolve an instructions file, and queue the result for review."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evoforge.api.before_after import before_and_after
from evoforge.api.blocking import run_blocking
from evoforge.api.job import Job
from evoforge.api.launch import DEFAULT_ROLLOUTS, DEFAULT_USD
from evoforge.api.proposing import Outcome, Proposer
from evoforge.api.settings import Settings, read_group
from evoforge.data import DataSettings, Example, Splits
from evoforge.data.splits import kin_keys
from evoforge.errors import UsageError
from evoforge.genome import digest
from evoforge.models import Budget, Gateway, Limits
from evoforge.mutation import OPERATORS
from evoforge.mutation.section import EditSection
from evoforge.review import Change, recurring_failures
from evoforge.review.folder import Place
from evoforge.tasks.instructions.agent import AgentCommand
from evoforge.tasks.instructions.document import Document
from evoforge.tasks.instructions.evals import FEWEST_TO_SPLIT, load_evals
from evoforge.tasks.instructions.task import InstructionsTask
from evoforge.tasks.protocol import Task

_LARGEST_FILE = 200_000  # bytes
_ROLLOUTS_AN_EVAL = 25  # where no limit is given
_ITERATIONS = 30  # likewise; a few evals are soon all fixed, and each further proposal is paid for
_GOOD_ENOUGH = 0.999
_AGENTS_AT_ONCE = 2


@dataclass
class ImproveSettings:
    """What `improve` takes beside the shared settings.

    Attributes:
        agent: An argument list that answers the evals in place of `models.task`, or the preset `claude`.
        max_lines: The most lines that may change.
        max_tokens: The limit on each answer of a model.
        timeout: The seconds that one run of the agent may take.
    """

    agent: Any = None
    max_lines: int = 30
    max_tokens: int = 2048
    timeout: float = 300.0

    def __post_init__(self) -> None:
        for name in ("max_lines", "timeout"):
            if not getattr(self, name) > 0:
                raise UsageError(f"{name} must be above 0, not {getattr(self, name)}.")


class Improver:
    """Improves one file, as often as it is asked to within one budget. It takes the arguments of `aimprove`."""

    def __init__(
        self, file: Place, data: Any, *, review: Any = None, root: Place = ".", several: bool = False, **options: Any
    ) -> None:
        self.path = Path(file).expanduser().absolute()
        self._own = ImproveSettings(**{key: options.pop(key) for key in vars(ImproveSettings()) if key in options})
        is_group = isinstance(data, DataSettings | Mapping)
        self._data = read_group(DataSettings, data, "data.") if is_group else DataSettings(data)
        self._agent_is_paid = False
        settings = self._with_models(read_group(Settings, options))
        self._sized_by_evals = settings.budget.rollouts is None and settings.budget.iterations is None
        if several and self._sized_by_evals:
            settings.budget.rollouts = DEFAULT_ROLLOUTS
        self.proposer = Proposer("improve", settings, review, root, several=several)
        self.read()
        load_evals(self._data)

    def read(self) -> bytes:
        if not self.path.is_file():
            raise UsageError(f"There is no file {self.path}. Give the instructions file to improve, such as AGENTS.md.")
        if self.path.stat().st_size > _LARGEST_FILE:
            raise UsageError(f"{self.path} is over {_LARGEST_FILE // 1000} kB. Split it, and improve one part.")
        return self.path.read_bytes()

    async def improve(self, content: bytes) -> Outcome:
        """One run, from this content of the file."""
        try:
            document = Document(content.decode())
        except UnicodeDecodeError:
            raise UsageError(f"{self.path} is not UTF-8. Save it as UTF-8.") from None
        splits, own, store = load_evals(self._data), self._own, self.proposer.reviews.store
        seen_in_use = recurring_failures(self.path, store.root)

        def make_task(gateway: Gateway, budget: Budget) -> Task:
            if self._agent_is_paid and budget.limits.usd is None:
                budget.limits.usd = DEFAULT_USD
            task = InstructionsTask(document, gateway, seen_in_use, own.max_lines, own.max_tokens)
            task.exact = not splits.val and len(splits.train) < FEWEST_TO_SPLIT  # so few are the goal, not a sample
            for example in (*splits.train, *splits.val, *splits.test):
                task.metric.check(example)
            return task

        name = store.name(self.path)
        job = Job(make_task, splits, {"improve": name, "max_lines": own.max_lines})
        job = replace(job, concurrency=_AGENTS_AT_ONCE) if own.agent else job
        run = await self.proposer.run(job, self._settings(splits), _keys(splits.train, splits.val), _keys(splits.test))
        table = before_and_after(run, splits)
        outcome = Outcome(run.verdict, table.report, table.details, run)
        if table.offered is None or table.offered.genome is None:
            return outcome
        texts = table.offered.genome.texts
        edited = ", ".join(section for section, text in document.sections.items() if texts[section] != text)
        change = Change(self.path, content, document.render(texts).encode(errors="replace"))
        title = f"Improve {name}: {edited}{' (unproven)' * (table.offered is not run.best)}"
        return self.proposer.offer(outcome, [change], title, table.gain)

    def _with_models(self, settings: Settings) -> Settings:
        models, budget, own = settings.models, settings.budget, self._own
        if bool(models.task) == bool(own.agent):
            raise UsageError(
                "Say what answers the evals: either a model ('models.task=[openai/gpt-4o-mini]'), "
                "or your agent's command (agent=claude) with models.reflect and no models.task."
            )
        if not own.agent:
            return settings
        agent = AgentCommand(own.agent, self.path.name, own.timeout)
        models.task = [agent.spec]
        self._agent_is_paid = agent.reports_usage
        if not agent.reports_usage and (budget.usd, budget.tokens) != (None, None):
            raise UsageError("This agent does not say what it spends, so limit budget.rollouts, not dollars or tokens.")
        return settings

    def _settings(self, splits: Splits) -> Settings:
        """Evals cover little of such a file, so by default no operator drops or rewords lines without a failure.

        Children are judged whole, and an edit may be tried again on another parent. Testing edits together would
        keep any line that does no harm, and a person has to read this file.
        """
        settings = self.proposer.settings
        search = replace(settings.search, target=settings.search.target or _GOOD_ENOUGH, together=False, novelty=False)
        if search.operators == list(OPERATORS):
            search = replace(search, operators=["reflect", "crossover"])
        evals = len(_keys(splits.train, splits.val, splits.test))
        rollouts = min(DEFAULT_ROLLOUTS, max(100, _ROLLOUTS_AN_EVAL * evals))
        share = Limits(rollouts, iterations=_ITERATIONS) if self._sized_by_evals else Limits()
        operators = [*settings.operators, *[EditSection] * bool(search.reflection and settings.models.reflect)]
        return replace(settings, search=search, budget=share, operators=operators)


async def aimprove(file: str | os.PathLike[str], data: Any, **options: Any) -> Outcome:
    """Evolve an instructions file on its evals. The file is not changed: the outcome holds a review item.

    Args:
        data: A file of evals, a list of dicts, or a dict of `data.*` settings.
        **options: Those of `ImproveSettings`; `review`, a dict of `ReviewSettings`; `root`, the working folder;
            and `models`, `budget`, `search` and the rest of `Settings`.
    """
    improver = Improver(file, data, **options)
    return await improver.improve(improver.read())


def improve(file: str | os.PathLike[str], data: Any, **options: Any) -> Outcome:
    """`aimprove` for ordinary code, in a notebook too."""
    return run_blocking(lambda _: aimprove(file, data, **options))


def _keys(*sides: Sequence[Example]) -> list[str]:
    """An eval is known by its prompt, so that a new id or weight does not make it fresh."""
    return sorted({digest(kin_keys(example)[-1]) for side in sides for example in side})
