from hypothesis import given, settings
from hypothesis import strategies as st

from evoforge.genome import Genome, Harness, apply_edits, edits_between
from evoforge.genome.pieces import join_pieces, split_text

quick = settings(max_examples=200, derandomize=True, deadline=None)


def genome(text):
    return Genome({"prompt": text})


def edits(old, new):
    return [str(edit) for edit in edits_between(genome(old), genome(new))]


@quick
@given(st.text(alphabet="aB. \n\r\t`~:#-1!", max_size=60))
def test_pieces_join_back_to_the_same_text(text):
    assert join_pieces(split_text(text)) == text


LINES = st.lists(st.sampled_from([f"Rule {word} holds for {word}s." for word in "abcdefgh"]), min_size=1, unique=True)


@quick
@given(LINES, LINES)
def test_edits_lead_to_the_child_and_their_inverses_back(old, new):
    common = [line for line in old if line in new]
    new = [common.pop(0) if line in old else line for line in new]  # lines come and go, and none moves
    parent, child = genome("\n".join(old)), genome("\n".join(new))
    found = edits_between(parent, child)
    assert apply_edits(parent, found) == (child, found)
    back, _ = apply_edits(child, [edit.inverse for edit in reversed(found)])
    assert sorted(back.texts["prompt"].splitlines()) == sorted(old)


def test_each_new_line_is_an_edit_that_stands_alone():
    parent, child = genome("Be brief.\n"), genome("Be brief.\n- One. Because.\n- Two.\n")
    first, second = edits_between(parent, child)
    assert apply_edits(parent, [first])[0].texts["prompt"] == "Be brief.\n- One. Because.\n"
    assert apply_edits(parent, [second])[0].texts["prompt"] == "Be brief.\n- Two.\n"


def test_a_paragraph_is_edited_by_sentence():
    assert edits("Be brief.", "Be brief. Use digits. Never guess.") == ["+ Use digits.", "+ Never guess."]


def test_a_fence_and_its_lead_in_stay_together():
    assert edits("Do it.", "Do it.\nLike so:\n```\nA. B.\n\nC\n```") == ["+ Like so:\n```\nA. B.\n\nC\n```"]


def test_a_rewrite_with_nothing_in_common_is_one_edit():
    assert len(edits("Sort mail.\nBe quick.", "You are a clerk.\nName the folder.\nUse one word.")) == 1


def test_ids_follow_behaviour_and_never_change():
    assert genome("x").id == "962b9114bf6e"
    assert Genome({"prompt": "x"}, harness=Harness(demo_selection="nearest")).id == genome("x").id
    rich = Genome({"a": "1", "b": "2"}, ("d",), Harness(votes=2))
    assert Genome.from_json(rich.to_json()) == rich
    assert rich.id != rich.with_demos(("e",)).id
