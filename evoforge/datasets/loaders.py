"""One function for each public set, from its published files to rows. docs/data.md credits the sets' makers."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Collection, Iterable
from typing import Any

from evoforge.datasets.dataset import Dataset
from evoforge.datasets.originals import Originals
from evoforge.errors import UsageError

_SNIPS = {
    "AddToPlaylist": "Add music to a playlist.",
    "BookRestaurant": "Book a table at a restaurant.",
    "GetWeather": "Get the weather forecast.",
    "PlayMusic": "Play music.",
    "RateBook": "Give a book a rating.",
    "SearchCreativeWork": "Find a creative work, such as a book, show, game or song.",
    "SearchScreeningEvent": "Find when and where a film is showing.",
}
_BANKING10 = (
    "balance_not_updated_after_bank_transfer",
    "card_arrival",
    "card_payment_wrong_exchange_rate",
    "direct_debit_payment_not_recognised",
    "fiat_currency_support",
    "getting_spare_card",
    "order_physical_card",
    "transaction_charged_twice",
    "verify_my_identity",
    "wrong_amount_of_cash_received",
)
_BBH = {
    "boolean_expressions": "Evaluate the expression. Answer with True or False only.",
    "object_counting": "Count what is asked for. Answer with the number in digits only.",
    "sports_understanding": "Say whether the sentence about sport is plausible. Answer with yes or no only.",
}

Labelled = Iterable[tuple[str, str]]


def snips(originals: Originals) -> Dataset:
    calls = snips_tools(originals)
    train, test = ([(row["input"], row["expected"]["name"]) for row in rows] for rows in (calls.train, calls.test))
    return _intents(train, test)


def snips_tools(originals: Originals) -> Dataset:
    """An intent is a tool, and its slots are the arguments."""

    def rows(intent: str, name: str) -> Iterable[dict[str, Any]]:
        text = originals.read("snips", name).decode(errors="ignore")  # one file holds encoded surrogates
        for spans in (utterance["data"] for utterance in json.loads(text)[intent]):
            slots = {span["entity"]: span["text"].strip() for span in spans if "entity" in span}
            said = "".join(span["text"] for span in spans).strip()
            yield {"input": said, "expected": {"name": intent, "arguments": slots}}

    train, tools = [], []
    for intent, description in _SNIPS.items():
        train += (own := list(rows(intent, f"train_{intent}_full.json")))
        slots = sorted({slot for row in own for slot in row["expected"]["arguments"]})
        parameters = {"type": "object", "properties": {slot: {"type": "string"} for slot in slots}}
        tools.append({"name": intent, "description": description, "parameters": parameters})
    test = [row for intent in _SNIPS for row in rows(intent, f"validate_{intent}.json")]
    prompt = "Call the one tool that serves the request. Copy each argument from the request, and leave out the others."
    return Dataset(prompt, train, test, tools, metric="tool_call")


def banking77(originals: Originals, only: Collection[str] | None = None) -> Dataset:
    def rows(name: str) -> Labelled:
        table = csv.DictReader(io.StringIO(originals.read("banking77", name).decode()))
        return ((row["text"].strip(), row["category"]) for row in table)

    return _intents(rows("train.csv"), rows("test.csv"), only)


def banking10(originals: Originals) -> Dataset:
    return banking77(originals, _BANKING10)


def clinc150(originals: Originals, subset: str | None = None) -> Dataset:
    """All 150 intents, or the 15 of one domain. Out-of-scope requests are left out."""
    sides, domains = (json.loads(originals.read("clinc150", name)) for name in ("data_full.json", "domains.json"))
    return _intents(sides["train"] + sides["val"], sides["test"], subset and domains[_one_of(domains, subset)])


def gsm8k(originals: Originals) -> Dataset:
    """The expected answer is the worked solution, which demos show. Only its final number is scored."""

    def rows(name: str) -> Iterable[dict[str, str]]:
        for row in _lines(originals.read("gsm8k", name)):
            solution = re.sub("<<.*?>>", "", row["answer"])  # notes for a calculator, which a model would imitate
            yield {"input": row["question"], "expected": solution.replace("####", "Answer:")}

    prompt = "Solve the problem. End your reply with the final number."
    return Dataset(prompt, list(rows("train.jsonl")), list(rows("test.jsonl")), metric="number")


def bbh(originals: Originals, subset: str | None = None) -> Dataset:
    subset = _one_of(_BBH, subset)
    examples = json.loads(originals.read("bbh", f"{subset}.json"))["examples"]
    return Dataset(_BBH[subset], [{"input": row["input"], "expected": row["target"]} for row in examples])


def bfcl(originals: Originals) -> Dataset:
    """The `multiple` category: each question comes with its own few tools, of which one is right."""
    questions, answers = (
        _lines(originals.read("bfcl", f"{kind}BFCL_v4_multiple.json")) for kind in ("", "possible_answer_")
    )
    truth = {row["id"]: row["ground_truth"] for row in answers}
    rows = [{"input": row["question"][0], "tools": row["function"], "expected": truth[row["id"]]} for row in questions]
    prompt = "Call the tool that answers the question, with the arguments that the question gives."
    return Dataset(prompt, rows, metric="tool_call")


def _intents(train: Labelled, test: Labelled, only: Collection[str] | None = None) -> Dataset:
    def rows(side: Labelled) -> list[dict[str, str]]:
        return [{"input": text, "expected": label} for text, label in side if not only or label in only]

    kept = rows(train)
    labels = ", ".join(sorted({row["expected"] for row in kept}))
    return Dataset(f"Classify the request as one of: {labels}. Answer with the label only.", kept, rows(test))


def _lines(content: bytes) -> list[Any]:
    return list(map(json.loads, content.splitlines()))


def _one_of(names: Collection[str], subset: str | None) -> str:
    if subset not in names:
        raise UsageError(f"dataset.subset must be one of {', '.join(names)}{f', not {subset!r}' if subset else ''}.")
    return str(subset)
