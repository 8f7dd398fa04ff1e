"""`repair`: search for a patch in sandboxed copies of a project, and queue it for review."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from evoforge.api.blocking import run_blocking
from evoforge.api.job import Job
from evoforge.api.proposing import Outcome, Proposer
from evoforge.api.repair_report import diagnosis, findings
from evoforge.api.repair_settings import SANDBOX, RepairSettings
from evoforge.api.settings import Settings, read_group
from evoforge.errors import BudgetExhausted, UsageError
from evoforge.genome import digest
from evoforge.models import Budget, Gateway, Limits
from evoforge.mutation import Operator, Scope
from evoforge.mutation.patching import Patch
from evoforge.mutation.rules import FixByRule
from evoforge.results import Run
from evoforge.review import Change
from evoforge.review.branches import Repository
from evoforge.review.folder import Place, content_id
from evoforge.review.memory import recall, remember
from evoforge.tasks.repair.bench import Bench
from evoforge.tasks.repair.failures import Diagnoser, FailingTests
from evoforge.tasks.repair.goal import Goal, Standing
from evoforge.tasks.repair.project import Project, is_source, scratch_folder
from evoforge.tasks.repair.requirement import Meet, read_requirements
from evoforge.tasks.repair.task import SPLITS, RepairTask, Rules
from evoforge.tasks.repair.upkeep import upkeep_goals
from evoforge.tasks.sandbox import Sandbox

_ITERATIONS, _ITERATIONS_A_GOAL = 20, 6  # in all where no limit is given; and for each of several goals
_SUCCESSES = ("accepted", "untested")
_LONGEST_STORY = 1000


async def arepair(
    path: str | os.PathLike[str], *, sandbox: Any = None, review: Any = None, root: Place = ".", **options: Any
) -> list[Outcome]:
    """Fix the project's failing tests or, if there are none, work through its goals: an outcome for each.

    No file is changed: an outcome holds a review item.

    Args:
        sandbox: A `Sandbox`, or a dict of its settings. `review` is the same for `ReviewSettings`.
        root: The working folder, which holds `.evoforge/`.
        **options: Those of `RepairSettings`, and `models`, `budget`, `seed` and the rest of `Settings`.
    """
    own = RepairSettings(**{key.name: options.pop(key.name) for key in fields(RepairSettings) if key.name in options})
    settings, folder = _checked(read_group(Settings, options)), Path(path).expanduser().resolve()
    if not folder.is_dir():
        raise UsageError(f"{path} is not a folder. Give the project's folder, and narrow it with allow= or tests=.")
    requirements = read_requirements(own.requirement) if own.requirement else []
    repository = Repository(folder) if own.branch else None
    runner, runner_files = own.runner(folder)
    box = sandbox if isinstance(sandbox, Sandbox) else read_group(Sandbox, SANDBOX | dict(sandbox or {}), "sandbox.")
    proposer = Proposer("repair", settings, review, root, several=bool(own.goals or requirements))
    if not own.dry_run:
        proposer.check_room()
    with scratch_folder() as scratch:
        project = Project(folder, scratch, own.allow)
        project.freeze(runner_files)
        bench = Bench(project, runner, box, {name: str(value) for name, value in own.env.items()})
        if settings.verbose:
            print("Running the untouched tests in the sandbox.", file=sys.stderr)
        baseline = await bench.baseline(own.baseline_runs, own.withhold)
        if not project.sources and not requirements:
            raise UsageError(f"No file of {folder} may be edited. Check allow=; tests and configuration are frozen.")
        rules = Rules(bench, baseline, Diagnoser(project), own.max_lines, own.penalty)
        tests = FailingTests(rules.diagnoser, baseline, own.tests)
        goals = [*(Meet(each, bench) for each in requirements), *upkeep_goals(own.goals, project.sources)]
        repairer = _Repairer(rules, own, proposer, repository)
        if tests.targets and goals:
            return [await repairer.pursue(tests, notes=["The other goals wait until the tests pass."])]
        return await repairer.work_through(goals) if goals else [await repairer.pursue(tests)]


def repair(path: str | os.PathLike[str], **options: Any) -> list[Outcome]:
    """`arepair` for ordinary code, in a notebook too."""
    return run_blocking(lambda _: arepair(path, **options))


class _Repairer:
    """Each goal is one run of the search, from the untouched project."""

    def __init__(self, rules: Rules, own: RepairSettings, proposer: Proposer, repository: Repository | None) -> None:
        self._rules, self._own, self._proposer, self._repository = rules, own, proposer, repository
        self._project, self._store = rules.bench.project, proposer.reviews.store

    async def work_through(self, goals: Sequence[Goal]) -> list[Outcome]:
        """A file with a pending change gets no second one, because approving either would void the other."""
        outcomes: list[Outcome] = []
        reviews, waiting, stopped = self._proposer.reviews, 0, ""
        for goal in goals:
            taken = {swap.path for item in reviews.waiting() for swap in item.files}
            if stopped or taken.intersection(self._store.name(self._project.root / file) for file in goal.files):
                waiting += 1
                continue
            try:
                outcomes.append(await self.pursue(goal, _ITERATIONS_A_GOAL if len(goals) > 1 else None))
            except BudgetExhausted as error:
                waiting, stopped = waiting + 1, str(error)
            if outcomes and outcomes[-1].verdict == "skipped_no_llm":
                stopped = "They need a model."
            stopped = stopped or ("" if self._own.dry_run else self._proposer.no_room())
        if not waiting:
            return outcomes
        note = f"Goals left for another time: {waiting}. {stopped or 'Their files have a change that awaits review.'}"
        if not outcomes:
            raise UsageError(f"{note} See `evoforge review list`.")
        return [*outcomes[:-1], replace(outcomes[-1], notes=[*outcomes[-1].notes, note])]

    async def pursue(self, goal: Goal, iterations: int | None = None, notes: Sequence[str] = ()) -> Outcome:
        rules, project = self._rules, self._project
        texts = {name: project.sources.get(name, "") for name in goal.files}
        start = await goal.measure(texts, rules.baseline.results, None)
        lines, details = diagnosis(rules, goal, start)
        if self._own.dry_run:
            return Outcome(None, "\n".join(lines), details, notes=notes)
        run, task = await self._search(goal, start, iterations)
        more_lines, more_details = findings(run, task)
        outcome = Outcome(run.verdict, "\n".join([*lines, *more_lines]), details | more_details, run, notes=notes)
        if run.best is None or run.best is run.seed:
            return outcome
        winner = task.attempts[run.best.id]
        edited = project.edited(winner.genome.texts)
        changes = [Change(project.root / name, project.original(name), content) for name, content in edited.items()]
        outcome = self._proposer.offer(outcome, changes, goal.title, winner.score)
        if self._repository is None or outcome.review is None or outcome.verdict not in _SUCCESSES:
            return outcome
        branch = f"evoforge/{outcome.review.id}"
        try:
            self._repository.commit(branch, changes, f"{goal.title}\n\nVerdict: {run.verdict}; {winner.summary}.\n")
        except UsageError as error:
            return replace(outcome, notes=[*outcome.notes, f"No branch was made, because {error}."])
        return replace(outcome, branch=branch)

    async def _search(self, goal: Goal, start: Standing, iterations: int | None) -> tuple[Run, RepairTask]:
        rules, project, settings = self._rules, self._project, self._proposer.settings
        frozen = {name: content_id(project.original(name) or b"") for name in project.frozen if is_source(name)}
        situation = digest([project.sources, frozen, goal.title, [(p.cause, p.tests) for p in start.problems]])
        made: list[RepairTask] = []

        def make_task(gateway: Gateway, _: Budget) -> RepairTask:
            made.append(RepairTask(rules, goal, start, gateway, recall(self._store, situation)))
            return made[0]

        def keys(tests: Sequence[str]) -> list[str]:
            return [digest([self._store.name(project.root), id]) for id in tests]

        # No score is known to be perfect, since mending an import can bring new tests to light. The operators stop.
        search = replace(settings.search, operators=[], novelty=False, perfect_score=1e9 if start.problems else 0)
        operators = [*settings.operators, *_operators(made, self._own.candidates)]
        job = Job(make_task, SPLITS, {"repair": self._store.name(project.root), "goal": goal.title}, 1)
        settings = replace(settings, search=search, budget=Limits(iterations=iterations), operators=operators)
        run = None
        try:
            run = await self._proposer.run(job, settings, keys(rules.baseline.visible), keys(rules.baseline.withheld))
        finally:
            for task in made:
                remember(self._store, situation, _failed(task, run))
        return run, made[0]


def _operators(made: Sequence[RepairTask], candidates: int) -> list[Callable[[Scope], Operator]]:
    """Mechanical fixes come first, then heuristic ones, and only then the model."""
    chain: list[FixByRule] = []

    def by_rule(kind: str) -> FixByRule:
        chain.append(FixByRule(made[0], kind, chain[-1] if chain else None))
        return chain[-1]

    return [
        lambda _: by_rule("mechanical"),
        lambda _: by_rule("heuristic"),
        lambda scope: Patch(scope, made[0], chain[-1], candidates),
    ]


def _failed(task: RepairTask, run: Run | None) -> dict[str, str]:
    """What became of each patch that failed. A crash is left out, because a busy machine may be to blame."""
    endings = {
        id: attempt.summary
        for id, attempt in task.attempts.items()
        if attempt.lines and not attempt.crashed and (attempt.broken or attempt.standing.gain <= 0)
        if not task.is_a_step(id)
    }
    if run and run.best and task.withheld_broken:
        endings[run.best.id] = "breaks a test that is not shown here"
    return {id: f"{task.diff(task.attempts[id].genome)[:_LONGEST_STORY]}It {ending}." for id, ending in endings.items()}


def _checked(settings: Settings) -> Settings:
    if settings.resume != "never":
        raise UsageError("repair does not resume. Run it again: it remembers the patches that failed.")
    models = settings.models
    models.task, models.reflect, models.holdout = [], models.reflect or models.task, []
    if settings.budget == Limits():
        settings.budget.iterations = _ITERATIONS
    return settings
