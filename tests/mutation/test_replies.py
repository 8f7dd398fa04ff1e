import contextlib

import pytest
import toy
from hypothesis import given, settings
from hypothesis import strategies as st

from evoforge.models import Reply, Usage
from evoforge.mutation.patches import UnusableReply
from evoforge.mutation.replies import fenced, read_reply

fuzz = settings(max_examples=400, derandomize=True, deadline=None)


def read(reply, old="Old."):
    return read_reply(reply, {"prompt": old})[0]["prompt"]


def patch(search, replace):
    return f"<<<<<<< SEARCH\n{search}\n=======\n{replace}\n>>>>>>> REPLACE"


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        ("Why.\n```\nNew.\n```\nHope that helps!", "New."),
        ("```markdown\nNew.\n```", "New."),
        ("Why.\r\n```\r\nNew.\r\nMore.\r\n```\r\n", "New.\nMore."),
        ("Use ```New.``` instead", "New."),
        ("```\nNew.```", "New."),
        ("It was:\n```\nOld.\n```\nNow:\n```\nNew.\n```", "New."),
        ("```\nReply so:\n```json\n{}\n```\nOnly that.\n```", "Reply so:\n```json\n{}\n```\nOnly that."),
        ("````\nReply so:\n```\n{}\n```\n````", "Reply so:\n```\n{}\n```"),
        ("Name the folder.", "Name the folder."),
        (patch("Old.", "New."), "New."),
        ("Why.\n```\n" + patch("", "More.") + "\n```", "Old.\nMore."),
    ],
)
def test_reads_the_new_text(reply, text):
    assert read(reply) == text


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "```\n\n```",
        "Why.\n```\nNew but cut o",
        "```\nReply so:\n```json\n{}\n```\nand cut o",
        "```\nOne.\n```\nor\n```\nTwo.\n```",
        "Sure! Here is a better prompt: be nice.",
        "I cannot help with that.",
        patch("Absent.", "New."),
        patch("Old.", "New.")[:-9],
    ],
)
def test_refuses_what_it_cannot_trust(reply):
    with pytest.raises(UnusableReply):
        read(reply)


def test_keeps_line_ends_and_outer_space():
    assert read("```\nA\nB\n```", old="A\r\n") == "A\r\nB\r\n"
    assert read(patch("A\nB", "C"), old="A\r\nB\r\nD") == "C\r\nD"


def test_the_reflector_chooses_among_several_texts():
    texts = {"plan": "P.", "write": "W."}
    assert read_reply("Why.\n**Edit: write**\n```\nNew.\n```", texts) == ({"write": "New."}, "Why.")
    assert read_reply("Edit: plan\n```\nA.\n```\nEdit: write\n```\nB.\n```", texts)[0] == {"plan": "A.", "write": "B."}
    with pytest.raises(UnusableReply):
        read_reply("```\nNew.\n```", texts)


BITS = ["```", "````", "```py", "~~~", "Old.", "word", "", "{x}", "<<<<<<< SEARCH", "=======", ">>>>>>> REPLACE"]


@fuzz
@given(st.lists(st.sampled_from(BITS[:8]), min_size=1).map("\n".join).map(str.strip).filter(bool))
def test_any_properly_fenced_text_comes_back_whole(text):
    assert read(f"Why.\n{fenced(text)}\nDone.") == text


@fuzz
@given(st.lists(st.sampled_from(BITS), max_size=12).map("\n".join))
def test_no_patch_marker_ever_reaches_a_text(reply):
    with contextlib.suppress(UnusableReply):
        text = read(reply)
        assert text.strip() and "SEARCH" not in text and "REPLACE" not in text


@fuzz
@given(st.data())
def test_a_reply_that_is_cut_inside_its_block_is_refused(data):
    reply = data.draw(st.sampled_from(["```\nNew rule.\nMore.\n```", patch("Old.", "New rule.")]))
    with pytest.raises(UnusableReply):
        read(reply[: data.draw(st.integers(len(reply.splitlines()[0]), len(reply) - 1))])


@pytest.mark.parametrize(
    ("reply", "truncated", "reason"),
    [
        ("```\nSort {text} well.\n```", True, "cut off"),
        ("<think>```\nA draft {text}\n```", False, "empty"),
        ("```\nSort it.\n```", False, "placeholder"),
        ("```\nSort {text}\n```", False, "nothing was changed"),
        ("```\nSort {text}" + " very" * 3000 + "\n```", False, "longer than"),
    ],
)
def test_a_bad_reply_never_runs(reply, truncated, reason):
    def reflector(prompt):
        return Reply(reply, Usage(), truncated)

    options = {"search": {"operators": ["reflect"]}, "budget": {"rollouts": 100, "iterations": 2}}
    run = toy.evolve(prompt="Sort {text}", models={"reflect": [reflector]}, **options)
    children = list(run.candidates.values())[1:]
    assert len(children) == 2
    assert all(child.rollouts == 0 and reason in child.reason for child in children)
