import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evoforge.data import DataSettings, fingerprint, load_splits
from evoforge.errors import UsageError


def rows(start, stop):
    return [{"text": f"message {n}", "label": "ab"[n >= (start + stop) / 2]} for n in range(start, stop)]


def load(**keys):
    return load_splits(DataSettings(**keys))


def sides(splits):
    return {e.text: name for name in ("train", "val", "test") for e in getattr(splits, name)}


def test_shares_and_shuffled_order():
    splits = load(path=rows(0, 4000))
    assert [len(splits.train), len(splits.val), len(splits.test)] == pytest.approx([2000, 1000, 1000], abs=100)
    for side in (splits.train, splits.val, splits.test):
        assert {example.expected for example in side[:20]} == {"a", "b"}
    assert load(path=rows(0, 4000)[::-1]) == splits


def test_a_row_keeps_its_side_as_the_file_grows_and_moves_with_the_seed():
    small = sides(load(path=rows(0, 60)))
    assert set(small.values()) == {"train", "val", "test"}
    assert small.items() <= sides(load(path=rows(0, 500))).items()
    assert small != sides(load(path=rows(0, 60), split_seed=1))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 15), st.sampled_from(["x {}", "X  {} "]), st.none() | st.integers(0, 15))))
def test_kin_never_straddle_and_ids_are_unique(drawn):
    extra = [{"text": form.format(n), "label": "a", "n": n, "user": user} for n, form, user in drawn]
    splits = load(path=[{**row, "user": None} for row in rows(0, 40)] + extra, group="user")
    everything = [splits.train, splits.val, splits.test]
    assert len({example.id for side in everything for example in side}) == 40 + len(extra)
    for column in ("n", "user"):
        values = [{example.row.get(column) for example in side} - {None} for side in everything]
        assert sum(map(len, values)) == len(set().union(*values))


def test_separate_files_lose_their_overlap_from_the_less_sealed_side(caplog):
    splits = load(train=rows(0, 30), val=rows(20, 50), test=rows(40, 60))
    assert [len(splits.train), len(splits.val), len(splits.test)] == [20, 20, 20]
    assert "Left out 10 train" in caplog.text


def test_sides_that_are_not_given_are_carved_from_train():
    assert load(train=rows(0, 100)) == load(path=rows(0, 100))
    splits = load(train=rows(0, 100), val=rows(100, 120))
    assert (len(splits.val), len(splits.train) + len(splits.test)) == (20, 100) and splits.test
    splits = load(train=rows(0, 100), test=rows(100, 120))
    assert (len(splits.test), len(splits.train) + len(splits.val)) == (20, 100) and splits.val
    assert not load(train=rows(0, 100), val=rows(100, 120), test_fraction=0).test


def test_fingerprint_sees_any_column_and_the_seed():
    data = [{**row, "note": "x"} for row in rows(0, 60)]
    original = fingerprint(load(path=data))
    assert fingerprint(load(path=[dict(row) for row in data])) == original
    assert fingerprint(load(path=data, split_seed=1)) != original
    for column in data[0]:
        assert fingerprint(load(path=[{**data[0], column: "changed"}, *data[1:]])) != original


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "data.path"),
        ({"path": "missing.csv"}, "no file"),
        ({"path": rows(0, 2)}, "leave none for"),
        ({"train": rows(0, 60), "val": rows(0, 60)}, "Give the file once"),
        ({"train": rows(0, 60), "val": [{"question": "q", "label": "a"}]}, "data.val has other"),
        ({"path": rows(0, 60), "val_fraction": 0.8}, "less than 1"),
    ],
)
def test_refusals(keys, message):
    with pytest.raises(UsageError, match=message):
        load(**keys)
