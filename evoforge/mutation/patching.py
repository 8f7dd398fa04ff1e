"""Repairing code with a model: a diagnosis, then search-and-replace patches."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Mapping, Sequence

from evoforge.genome import Genome
from evoforge.models import Request
from evoforge.mutation.patches import PATCH_FORM, UnusableReply, has_patches
from evoforge.mutation.protocol import Brief, Operator, Proposal, Scope
from evoforge.mutation.replies import fenced, read_reply
from evoforge.mutation.rules import FixByRule
from evoforge.tasks.repair.goal import Problem
from evoforge.tasks.repair.suspects import definitions
from evoforge.tasks.repair.task import Attempt, RepairTask

# A path on a line of its own, perhaps after `Edit:` or `File:`, with a patch or a fenced block next.
_FILE_LINE = re.compile(
    r"^[#*` \t]*(?:(?:edit|file|path)\W{0,2}:[*` \t]*([^\n`*]+?)[*`: \t]*$"
    r"|([\w./-]+\.\w+)[*`: \t]*$(?=\s*(?:```|<{5})))",
    re.IGNORECASE | re.MULTILINE,
)
_WHOLE_FILE, _AROUND, _MOST_PLACES = 16_000, 40, 5  # characters shown whole; lines shown around each place of interest
_TRIED, _LONGEST_TRIED = 4, 1000
_ROOM, _EMBEDDED_ROOM = 3000, 400  # tokens of reply


class Patch(Operator):
    """Works on one problem at a time, once the rules have nothing left to try.

    When a patch has solved everything, it asks for others from the same starting point, until that problem has had
    `candidates` of them, because a smaller one would rank higher.
    """

    name = "patch"
    needs_model = True

    def __init__(self, scope: Scope, task: RepairTask, rules: FixByRule, candidates: int) -> None:
        self._scope, self._task, self._rules, self._candidates = scope, task, rules, candidates
        self._asked = Counter[tuple[str, str]]()
        self._latest: tuple[Attempt, Problem] | None = None
        self._refused: list[str] = []

    def applies(self, brief: Brief) -> bool:
        if self._task.solved:
            return self._latest is not None and self._asked[_key(*self._latest)] < self._candidates
        return bool(self._scope.gateway.reflect and self._task.goal.files) and not self._rules.has_work(brief)

    async def mutate(self, brief: Brief) -> Proposal:
        assert brief.reflector is not None
        if not self._task.solved or self._latest is None:
            base = self._task.attempts[brief.parent.id]
            self._latest = base, min(base.problems, key=lambda problem: self._asked[_key(base, problem)])
        base, problem = self._latest
        self._asked[_key(base, problem)] += 1
        gateway, texts = self._scope.gateway, base.genome.texts
        shown = [name for name in problem.files if name in texts] or list(texts)[:3]
        small = gateway.is_embedded(brief.reflector)
        request = Request(
            [{"role": "user", "content": self._prompt(base, problem, shown, small)}],
            _EMBEDDED_ROOM if small else _ROOM,
            temperature=0.2 if self._asked[_key(base, problem)] == 1 else 0.8,
            seed=brief.rng.getrandbits(31),
        )
        reply = await gateway.complete(brief.reflector, request, "reflect")
        try:
            if reply.truncated:
                raise UnusableReply("the reply was cut off")
            child, diagnosis = self._read(reply.text.replace("\r\n", "\n"), base.genome, shown)
        except UnusableReply as fault:
            self._refused.append(str(fault))
            return Proposal(None, reply.text, usage=reply.usage, problem=str(fault))
        self._refused += filter(None, [self._task.objection(child)])
        return Proposal(child, diagnosis, divisible=False, usage=reply.usage)

    def _prompt(self, base: Attempt, problem: Problem, shown: Sequence[str], small: bool) -> str:
        task, parts = self._task, ["You are changing a project's source code."]
        for name in shown:
            parts.append(f"File {name}:\n{fenced(_excerpt(name, base.genome.texts[name], problem).rstrip())}")
        parts.append(problem.detail)
        if small and shown[0].endswith(".py"):  # a small embedded model copies a patch's form instead of filling it in
            return "\n\n".join([*parts, f"Write the corrected function of {shown[0]}, in one fenced block."])
        tried = [*task.failed_before.values()] + [
            f"{task.diff(attempt.genome)[:_LONGEST_TRIED]}It {attempt.summary}. "
            + " ".join(f"It gives {error[:200]}." for error in sorted(attempt.errors - base.errors - {""})[:2])
            for attempt in task.attempts.values()
            if attempt is not base and attempt.lines and (task.solved or attempt.score <= base.score)
        ]
        if tried:
            parts.append("These patches were tried already. Write a different one.\n" + "\n\n".join(tried[-_TRIED:]))
        if self._refused:
            parts.append("Earlier replies were refused: " + "; ".join(dict.fromkeys(self._refused[-_TRIED:])) + ".")
        parts.append(
            "Diagnose the cause in a sentence or two. Then make the smallest change that is right for every input, "
            f"not only for these. Tests cannot be edited, and at most {task.max_lines - base.lines} lines may change. "
            f"Give each change in this form, with nothing to search for if it goes at the end:\n"
            f"Edit: {shown[0]}\n{PATCH_FORM}"
        )
        return "\n\n".join(parts)

    def _read(self, reply: str, base: Genome, shown: Sequence[str]) -> tuple[Genome, str]:
        """One path that may not be written refuses the whole reply."""
        reply = re.sub(r"(?m)^```\w*\n(?=\S+\n<{5})", "", reply)  # a fence that opens before the path
        heads = [head for head in _FILE_LINE.finditer(reply) if not _inside_patch(reply[: head.start()])]
        if not heads:
            return _apply_somewhere(reply, base, shown)
        for head, end in zip(heads, [*(head.start() for head in heads[1:]), len(reply)], strict=True):
            path, part = (head[1] or head[2]).strip("'\""), reply[head.end() : end]
            if not _holds_code(part):
                continue
            if refusal := self._task.project.refusal(path):
                raise UnusableReply(refusal)
            if (name := posixpath.normpath(path)) not in self._scope.texts:
                raise UnusableReply(f"{path} is not one of the files that were shown")
            base = base.with_texts(_read_file(part, name, base.texts)[0])
        return base, reply[: heads[0].start()].strip()


def _apply_somewhere(reply: str, base: Genome, shown: Sequence[str]) -> tuple[Genome, str]:
    """A reply that names no file is for the likeliest one that it fits."""
    faults = []
    for name in shown if _holds_code(reply) else ():
        try:
            texts, diagnosis = _read_file(reply, name, base.texts)
        except UnusableReply as fault:
            faults.append(fault)
        else:
            return base.with_texts(texts), diagnosis
    raise faults[0] if faults else UnusableReply("the reply holds no patch")


def _read_file(reply: str, name: str, texts: Mapping[str, str]) -> tuple[dict[str, str], str]:
    """Patches, a whole new file, or the new text of one of its top-level definitions."""
    old = texts[name]
    found, diagnosis = read_reply(reply, {name: old})
    new = found[name]
    if not old.strip():
        new = new.strip("\n") + "\n"
    elif not has_patches(reply) and (opening := re.match(r"\s*((?:async def|def|class) \w+)\b", new)):
        span = re.search(rf"(?m)^{opening[1]}\b.*(?:\n+[ \t)].*)*", old)
        if span and not set(definitions(old.replace(span[0], ""))) & set(definitions(new)):
            new = old[: span.start()] + new.strip() + old[span.end() :]
    return {name: new}, diagnosis


def _holds_code(reply: str) -> bool:
    return has_patches(reply) or reply.count("```") > 1


def _inside_patch(before: str) -> bool:
    return before.rfind("<<<<<") > before.rfind(">>>>>")


def _excerpt(name: str, text: str, problem: Problem) -> str:
    """A long file is cut down to its start, the lines in the traceback, and the definitions that the problem names."""
    if len(text) <= _WHOLE_FILE:
        return text
    lines, words = text.split("\n"), set(re.findall(r"\w+", problem.detail))
    places = [line - 1 for file, line in reversed(problem.places) if file == name]
    places += [i + _AROUND - 3 for i, line in enumerate(lines) if words.intersection(definitions(line))]
    kept = {i for place in [0, *places[:_MOST_PLACES]] for i in range(place - _AROUND, place + _AROUND)}
    return "\n".join(
        line if i in kept else "[lines left out]" for i, line in enumerate(lines) if i in kept or i - 1 in kept
    )


def _key(base: Attempt, problem: Problem) -> tuple[str, str]:
    return base.genome.id, problem.cause
