"""A scripted classification task that rules and demos can solve, for tests that need a whole run."""

import csv
import random
import re

import evoforge
from evoforge.models import Reply, Usage

TOPICS = dict(zip(["invoice", "parcel", "password", "crash", "refund", "quit"], "ABCDEF", strict=True))
PROMPT = "Give the letter for the message."


def rows(count=240, seed=0):
    rng = random.Random(seed)
    topics = rng.choices(list(TOPICS), k=count)
    return [{"text": f"ticket {i} about {topic}", "label": TOPICS[topic]} for i, topic in enumerate(topics)]


def write_files(folder, count=240):
    with (folder / "rows.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, ["text", "label"])
        writer.writeheader()
        writer.writerows(rows(count))
    (folder / "prompt.md").write_text(PROMPT)
    return [f"data.path={folder / 'rows.csv'}", f"prompt={folder / 'prompt.md'}"]


def classify(messages):
    """Follows a rule about the topic, or copies a demo on it, or says A."""
    texts = [message["content"] for message in messages]
    topic = next((topic for text in reversed(texts) for topic in re.findall(r"about (\w+)", text)), "")
    rules = re.findall(rf"For {topic} say (\w)", texts[0])
    demos = [answer for asked, answer in zip(texts[1::2], texts[2::2], strict=False) if topic in asked]
    return (rules or demos or ["A"])[-1]


def improve(prompt):
    """Adds a rule for each failure that it is shown."""
    old = re.search(r"```\n(.*?)\n```", prompt, re.DOTALL)[1]
    rules = [f"For {topic} say {TOPICS[topic]}." for topic in dict.fromkeys(re.findall(r"\d about (\w+)", prompt))]
    return "Rules were missing.\n```\n" + "\n".join([old, *(rule for rule in rules if rule not in old)]) + "\n```"


def over_http(body):
    messages = body["messages"]
    return improve(messages[0]["content"]) if "```" in messages[0]["content"] else classify(messages)


def metered(text, messages):
    read = sum(len(message["content"]) for message in messages) // 4
    return Reply(text, Usage(read, len(text) // 4 + 1, read * 1e-6, 0.01 + read / 1000))


async def model(messages) -> Reply:
    return metered(classify(messages), messages)


async def reflector(messages) -> Reply:
    return metered(improve(messages[0]["content"]), messages)


def evolve(data=None, prompt=PROMPT, **options):
    defaults = {"budget": {"rollouts": 400}, "concurrency": 1, "verbose": False}
    models = {"task": [model], "reflect": [reflector], **options.pop("models", {})}
    return evoforge.evolve(prompt, rows() if data is None else data, models=models, **defaults | options)
