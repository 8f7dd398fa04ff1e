"""The commands that choose an elite and put it to use."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evoforge.cli.common import emit
from evoforge.errors import UsageError
from evoforge.results import Candidate, load
from evoforge.results.axes import AXES
from evoforge.results.summary import standing, table

if TYPE_CHECKING:
    from evoforge.results.profile import Record

_PHRASE = "what matters, such as 'cheap but precise' or 'under 300 ms'"


def select_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the run's folder")
    parser.add_argument("phrase", metavar="PHRASE", nargs="+", help=_PHRASE)
    _reader_argument(parser)


def select(args: Namespace) -> None:
    choice = load(args.run).select(" ".join(args.phrase), args.reader)
    emit(args, choice.to_json(), str(choice))


def ask_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the run's folder, or an agent file")
    parser.add_argument(
        "input",
        metavar="INPUT",
        nargs="+",
        help="a text, `-` for standard input, or NAME=TEXT for each of several inputs",
    )
    _choice_arguments(parser)
    parser.add_argument("--api-base", metavar="URL", help="where the model is served now")


def ask(args: Namespace) -> None:
    from evoforge.results import load_agent

    models = {"api_base": args.api_base} if args.api_base else None
    if not Path(args.run).expanduser().is_file():
        candidate = _chosen(args)
        agent = candidate.agent(models)
        print(standing(candidate.run, candidate))
    elif args.priority or args.id:
        raise UsageError("An agent file holds one agent, so there is nothing to choose. Leave out --priority and --id.")
    else:
        agent = load_agent(args.run, models)
    if len(agent.inputs) == 1:
        answer = agent.answer(_text(" ".join(args.input)))
    elif all("=" in word for word in args.input):
        answer = agent.answer({name: _text(text) for name, _, text in (word.partition("=") for word in args.input)})
    else:
        raise UsageError(f"This agent takes several inputs. Give {' '.join(f'{name}=TEXT' for name in agent.inputs)}.")
    if answer.truncated:
        print(f"The reply was cut off at this agent's limit of {agent.genome.harness.max_tokens} tokens.")
    emit(args, {"id": agent.genome.id, "answer": answer.text, "reply": answer.reply, **vars(answer.usage)}, answer.text)


def export_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the run's folder")
    _choice_arguments(parser)
    parser.add_argument(
        "--format",
        choices=("agent", "prompt", "messages"),
        help="a file that holds the whole agent (the default), the plain prompt, or an OpenAI-style request",
    )
    parser.add_argument("-o", "--out", type=Path, metavar="FILE", help="default: standard output")


def export(args: Namespace) -> None:
    exported = _chosen(args).export(args.out, args.format)
    if args.out:
        about = {name: value for name, value in vars(exported).items() if name != "content"}
        emit(args, {**about, "path": str(args.out)}, f"Wrote {args.out}. {exported.note}")
        return
    print(exported.note)
    if args.json or args.stdout.isatty():
        emit(args, exported.content, exported.text)
    else:
        args.stdout.write(exported.text)


def profile_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=("record", "show", "suggest"), nargs="?", default="show")
    parser.add_argument("task", metavar="TYPE", nargs="*", help="a type of task; for suggest, a description will do")
    parser.add_argument("--file", type=Path, default=".evoforge/profile.jsonl", help="default: %(default)s")
    group = parser.add_argument_group("for record")
    group.add_argument("--priority", metavar="PHRASE", default="", help="the phrase that chose the agent")
    outcome = group.add_mutually_exclusive_group()
    outcome.add_argument("--score", type=float, help="how well it did, from 0 to 1")
    outcome.add_argument("--success", dest="score", action="store_const", const=1.0, help="a score of 1")
    outcome.add_argument("--failure", dest="score", action="store_const", const=0.0, help="a score of 0")
    group.add_argument("--description", default="", help="the task in words, so that later ones can be matched to it")
    group.add_argument("--cost", type=float, metavar="USD")
    group.add_argument("--latency", type=float, metavar="SECONDS")


def profile(args: Namespace) -> None:
    from evoforge.results import Profile

    kept, task = Profile(args.file), " ".join(args.task)
    if args.action == "record":
        if args.score is None:
            raise UsageError("Say how it went: --success, --failure or --score.")
        outcome = kept.record(
            task, args.priority, args.score, description=args.description, cost=args.cost, latency=args.latency
        )
        emit(args, outcome, "Recorded for {task_type}: {priority}, score {score:g}.".format(**outcome))
    elif args.action == "suggest":
        best = kept.suggest(task)
        emit(
            args, vars(best), f"For {best.task_type}, use: {best.priority}\n{_records(kept.statistics(best.task_type))}"
        )
    else:
        records = kept.statistics(task or None)
        nothing = "No such outcome is recorded. Add one with `evoforge profile record`."
        emit(args, [vars(record) for record in records], _records(records) if records else nothing)


def _records(records: list[Record]) -> str:
    rows: list[list[Any]] = [["type", "priority", "uses", "score (95%)", "$/1000", "ms"]]
    for r in records:
        score = f"{r.score:.2f} ({r.low:.2f} to {r.high:.2f})"
        rows.append(
            [r.task_type, r.priority, str(r.uses), score, *(AXES[a].number(vars(r)[a]) for a in ("cost", "latency"))]
        )
    return "\n".join(table(rows))


def _reader_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--reader",
        metavar="MODEL",
        help="reads a phrase that the rules cannot (default: the run's hosted reflection model)",
    )


def _choice_arguments(parser: ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--priority", metavar="PHRASE", help=f"{_PHRASE} (default: best)")
    which.add_argument("--id", help="a particular candidate")
    _reader_argument(parser)


def _chosen(args: Namespace) -> Candidate:
    run = load(args.run)
    if args.id:
        return run.candidate(args.id)
    choice = run.select("best" if args.priority is None else args.priority, args.reader)
    print(f"Read as: {choice.priority}. Chose {choice.elite.id}.", *choice.notes)
    return choice.elite


def _text(given: str) -> str:
    return sys.stdin.read().removesuffix("\n") if given == "-" else given
