"""DSPy's MIPROv2 and KNNFewShot. Their requests are plain chat turns, as evoforge's are.

DSPy's own formats wrap each field in tags, which costs tokens, and which a small model often fails to write.
"""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any

import dspy
import numpy as np
from bench import CONCURRENCY, VAL, Bench, Found, Option
from dspy import lm15
from dspy.adapters.base import Prompt

from evoforge.data import Example
from evoforge.models import Message
from evoforge.tasks.protocol import Rollout

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"  # the one in KNNFewShot's documentation
NEIGHBOURS = (8, 3, 1)  # it does not search, so the first is its answer, and the others make up its front
DEMOS = 16  # the most that MIPROv2 may show, as in BootstrapFewShot. Its default of 4 cannot cover the labels
CANDIDATES = 6  # as with auto="light"
_BOOTSTRAPPING = 100  # rollouts that are left for MIPROv2 to find demos with


class PlainChat(dspy.Adapter):
    """For signatures with one output: the reply is that output."""

    def format(self, signature: Any, demos: list[Any], inputs: dict[str, Any]) -> Prompt:
        def question(values: Any) -> lm15.Message:
            names = [name for name in signature.input_fields if name in values]
            lines = [f"{name}: {values[name]}" if len(names) > 1 else str(values[name]) for name in names]
            return lm15.Message.user("\n\n".join(lines))

        [output] = signature.output_fields
        shown = [turn for demo in demos for turn in (question(demo), lm15.Message.assistant(demo[output]))]
        return Prompt((*shown, question(inputs)), signature.instructions)

    def parse(self, signature: Any, completion: str) -> dict[str, str]:
        return dict.fromkeys(signature.output_fields, completion.strip())


class Engine:
    """DSPy's way in to the bench's model. `last.reply` is the calling thread's latest."""

    def __init__(self, bench: Bench, *, writes: bool) -> None:
        self._complete = (lambda messages: bench.write(messages, 1.0)) if writes else bench.answer
        self.last = threading.local()

    def complete(self, request: Any) -> lm15.Response:
        messages: list[Message] = [{"role": "system", "content": request.system}]
        messages += [{"role": m.role, "content": "".join(part.text for part in m.parts)} for m in request.messages]
        self.last.reply = reply = self._complete(messages)
        message = lm15.Message.assistant(reply.text or " ")
        return lm15.Response(id=None, model=request.model, message=message, finish_reason="stop", usage=lm15.Usage())


class Classifier:
    """The student, and what turns a compiled program into an option."""

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self.student = dspy.Predict(dspy.Signature("request -> label", bench.prompt))
        self.lm, self.writer = (
            dspy.LM("embedded", engine=Engine(bench, writes=writes), cache=False, num_retries=0)
            for writes in (False, True)
        )

    def context(self) -> Any:
        return dspy.context(lm=self.lm, adapter=PlainChat())

    def option(self, about: str, program: Any, score: float, size: float) -> Option:
        def agent(example: Example) -> Rollout:
            with self.context():
                label = program(request=example.text).label
            return Rollout(example, self._bench.grade(label, example), usage=self.lm.engine.last.reply.usage)

        return Option(about, agent, score, size)


def mipro(bench: Bench) -> Found:
    classifier = Classifier(bench)

    def metric(gold: Any, prediction: Any, trace: Any = None) -> float:
        return bench.grade(prediction.label, Example("", {}, gold.label))

    optimizer = dspy.MIPROv2(
        metric,
        prompt_model=classifier.writer,
        task_model=classifier.lm,
        max_labeled_demos=DEMOS,
        auto=None,
        num_candidates=CANDIDATES,
        num_threads=CONCURRENCY,
        seed=bench.seed,
    )
    with classifier.context():
        best = optimizer.compile(
            classifier.student,
            trainset=_examples(bench.splits.train),
            valset=_examples(bench.splits.val[:VAL]),
            num_trials=max(1, (bench.rollouts - _BOOTSTRAPPING) // VAL - 1),
            minibatch=False,
            program_aware_proposer=False,  # there is no program to describe but one call
            data_aware_proposer=False,  # a dozen slow summaries, which a model this small cannot write
        )

    def option(program: Any, score: float) -> Option:
        text = program.signature.instructions
        size = len(text) + sum(len(demo["request"] + demo["label"]) + 40 for demo in program.demos)
        about = f"{len(program.demos)} fixed demos{'' if text == bench.prompt else ', a new prompt'}"
        return classifier.option(about, program, score, size / 4)

    return Found(option(best, best.score), [option(c["program"], c["score"]) for c in best.candidate_programs])


def knn(bench: Bench) -> Found:
    classifier, embed = Classifier(bench), _Embedder()
    rows = _examples([*bench.splits.train, *bench.splits.val])

    def option(k: int) -> Option:
        optimizer = dspy.KNNFewShot(k, rows, embed, max_bootstrapped_demos=0)  # the rows have labels already
        return classifier.option(f"{k} nearest demos", optimizer.compile(classifier.student), k, k)

    options = list(map(option, NEIGHBOURS))
    return Found(options[0], options)


class _Embedder:
    """Unit vectors of mean-pooled tokens, which is what the model's own pipeline gives."""

    def __init__(self) -> None:
        from transformers import AutoModel, AutoTokenizer

        self._tokenizer, self._network = AutoTokenizer.from_pretrained(EMBEDDER), AutoModel.from_pretrained(EMBEDDER)
        self._network.requires_grad_(False)
        self._known: dict[str, np.ndarray] = {}
        self._lock = threading.Lock()

    def __call__(self, texts: list[str]) -> np.ndarray:
        with self._lock:
            new = sorted(set(texts) - self._known.keys(), key=len)
            for start in range(0, len(new), 64):
                batch = self._tokenizer(new[start : start + 64], padding=True, truncation=True, return_tensors="pt")
                summed = (self._network(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(1)
                self._known.update(zip(new[start:], (summed / summed.norm(dim=1, keepdim=True)).numpy(), strict=False))
        return np.array([self._known[text] for text in texts])


def _examples(rows: Sequence[Example]) -> list[Any]:
    return [dspy.Example(request=row.text, label=row.expected).with_inputs("request") for row in rows]
