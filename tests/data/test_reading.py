import json
import subprocess
import sys

import pytest

from evoforge.data import DataSettings, as_text, read_examples, sources
from evoforge.data.paths import lasting_path, packaged_path
from evoforge.data.rows import wrap_rows
from evoforge.errors import UsageError

PAIRS = [("Hello, world", "007"), ('a "b"\nc', "1.50"), ("${oc.env:KEY} {x}", "NA"), ("é; ü", "no")]
CSV = 'text,label\n"Hello, world",007\n"a ""b""\nc",1.50\n${oc.env:KEY} {x},NA\né; ü,no\n'
RECORDS = [{"text": text, "label": label} for text, label in PAIRS]


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", prompt="", **settings):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_examples(tmp_path / name, DataSettings(**settings), prompt)

    return read


def pairs(examples):
    return [(example.text, as_text(example.expected)) for example in examples]


FORMS = {
    "clean.csv": CSV,
    "bom and crlf.csv": "\ufeff" + CSV.replace("\n", "\r\n"),
    "empty rows.csv": "\n,\n" + CSV.replace("007\n", "007\n\n , \n") + ",\n",
    "title.csv": "Support export\n\n" + CSV,
    "wide title.csv": "Exported,2024-01-01\n" + CSV,
    "capitals.CSV": CSV.replace("text,label", " TEXT , Label"),
    "joined.csv": CSV.replace("007\n", "007\ntext,label\n"),
    "semicolons.csv": 'sep=;\ntext;label\nHello, world;007\n"a ""b""\nc";1.50\n${oc.env:KEY} {x};NA\n"é; ü";no\n',
    "tabs.tsv": 'text\tlabel\nHello, world\t007\n"a ""b""\nc"\t1.50\n${oc.env:KEY} {x}\tNA\né; ü\tno\n',
    "list.json": json.dumps(RECORDS).replace('"1.50"', "1.50"),
    "wrapped.json": json.dumps({"name": "x", "examples": RECORDS}, indent=2),
    "columns.json": json.dumps({"text": [t for t, _ in PAIRS], "label": [label for _, label in PAIRS]}),
    "lines.jsonl": "\n\n".join(map(json.dumps, RECORDS)).replace('"text"', '"Text"', 1),
    "plain.yaml": "".join(f"- text: {json.dumps(text)}\n  label: {label}\n" for text, label in PAIRS),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_examples(read, name):
    examples = read(FORMS[name], name)
    assert pairs(examples) == PAIRS
    assert [example.id for example in examples] == [example.id for example in read_examples(RECORDS)]


def test_workbook_cells_are_read_as_shown(tmp_path):
    import openpyxl

    book = openpyxl.Workbook()
    book.active.append(["Notes about this file"])
    sheet = book.create_sheet("Tickets")
    for row in [["Export"], [], ["Text", "Label"], *zip([t for t, _ in PAIRS], [7, 1.5, "NA", "no"], strict=True)]:
        sheet.append(row)
    sheet["B4"].number_format, sheet["B5"].number_format = "000", "0.00"
    book.save(tmp_path / "a.xlsx")
    assert pairs(read_examples(tmp_path / "a.xlsx")) == PAIRS

    book.copy_worksheet(sheet)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(UsageError, match=r"data\.sheet"):
        read_examples(tmp_path / "a.xlsx")
    assert pairs(read_examples(tmp_path / "a.xlsx", DataSettings(sheet="tickets"))) == PAIRS


def test_data_frames():
    import pandas as pd

    frame = pd.DataFrame([*RECORDS, {"text": None, "label": None}])
    assert pairs(read_examples(frame)) == PAIRS


def test_dspy_examples_name_their_inputs_and_are_kept_as_the_row():
    import dspy

    given = dspy.Example(claim="c", evidence="e", verdict=True).with_inputs("claim", "evidence")
    [example] = read_examples([given])
    assert (example.inputs, example.expected) == ({"claim": "c", "evidence": "e"}, True)
    assert example.row is given


def chat(*turns):
    return [{"role": role, "content": content} for role, content in turns]


@pytest.mark.parametrize(
    ("record", "text", "expected"),
    [
        ({"input": chat(("system", "Be brief"), ("user", "2+2?")), "ideal": ["4"]}, "2+2?", "4"),
        ({"input": chat(("system", "2+2?")), "ideal": ["4", "four"]}, "2+2?", ["4", "four"]),
        ({"messages": chat(("system", "Be brief"), ("user", "hi"), ("assistant", "yo"))}, "hi", "yo"),
        (
            {"messages": chat(("user", "a"), ("assistant", "b"), ("user", "c"), ("assistant", "d"))},
            "user: a\nassistant: b\nuser: c",
            "d",
        ),
        ({"instruction": "Add", "input": "2 2", "output": "4", "text": "Add 2 2 4"}, "Add\n\n2 2", "4"),
        ({"instruction": "Greet", "input": "", "output": "hi"}, "Greet", "hi"),
        ({"city": "Paris", "lang": "fr", "__expected": "equals: oui", "__metric": "m"}, "city: Paris\nlang: fr", "oui"),
        ({"vars": {"city": "Paris"}, "assert": [{"type": "contains", "value": "France"}]}, "Paris", "France"),
        ({"id": 1, "question": "q", "context": "c", "answer": 3}, "context: c\nquestion: q", 3),
        ({"id": 1, "tweet": "t", "label": {"a": [1]}}, "t", {"a": [1]}),
        ({"text": "t", "output": "old", "expected": "e"}, "t", "e"),
        ({"text": "t", "notes": "n"}, "t", None),
    ],
)
def test_other_tools_conventions(read, record, text, expected):
    [example] = read(json.dumps(record), "data.jsonl")
    assert (example.text, example.expected, example.row) == (text, expected, record)


def test_a_system_message_that_varies_is_input():
    examples = read_examples([{"input": chat(("system", rule), ("user", "q")), "ideal": "a"} for rule in "xy"])
    assert [example.text for example in examples] == ["system: x\nuser: q", "system: y\nuser: q"]


def test_the_prompt_names_inputs_but_never_the_answer(read):
    content = "Tier,Ticket Text,owner,label\ngold,help,ann,x\n"
    [example] = read(content, prompt="{{ tier }} {ticket_text} {label} {other}")
    assert (example.inputs, example.expected) == ({"Tier": "gold", "Ticket Text": "help"}, "x")
    [example] = read("tier,text,label\ngold,help,x\n", prompt="The customer is {tier}.")
    assert example.inputs == {"text": "help", "tier": "gold"}


def test_named_columns_weights_and_groups(read):
    first, second = read("a,b,c,w,g\n1,2,3,0.5,x\n4,5,6,,\n", input=["A", "b"], expected="c", weight="w", group="g")
    assert (first.text, first.expected, first.weight, first.group) == ("a: 1\nb: 2", "3", 0.5, "x")
    assert (second.weight, second.group) == (1, None)


def test_settings_that_messages_name_do_fix_the_file(read):
    assert pairs(read(CSV.encode("cp1252"), encoding="cp1252")) == PAIRS
    assert pairs(read("text:label\na:b\n", separator=":")) == [("a", "b")]
    assert pairs(read("text,label\na,\nb,y\n", blanks="skip")) == [("b", "y")]
    assert pairs(read("text,label\na,\nb,y\n", blanks="keep")) == [("a", ""), ("b", "y")]


def test_long_cells_bare_quotes_and_labels_that_look_like_headers(read):
    assert len(read(f"text,label\n{'a' * 200_000},x\n")[0].text) == 200_000
    assert pairs(read('text\tlabel\n"Hi" he said\tx\n')) == [('"Hi" he said', "x")]
    assert pairs(read("tweet,label\nquestion,answer\nb,c\n")) == [("question", "answer"), ("b", "c")]


@pytest.mark.parametrize(
    ("content", "name", "settings", "message"),
    [
        ("text,label\na,x\nb, c,y\nd,z\n", "a.csv", {}, "line 3 has 3 cells, but the header has 2"),
        ("text,label\na,x\nb\n", "a.csv", {}, "line 3 has 1 cell"),
        ('text,label\n"a,x\nb,y\n', "a.csv", {}, "line 2: a quoted cell"),
        ("text,label\na,\n", "a.csv", {}, "line 2 has nothing under 'label'.*data.blanks"),
        ("text,Text\na,b\n", "a.csv", {}, "2 columns named 'text'"),
        ("hello,x\nbye,y\n", "a.csv", {}, "unclear which column.*data.input"),
        ("text,question,label\na,b,c\n", "a.csv", {}, "could each be the input"),
        ("text,label,category\na,b,c\n", "a.csv", {}, "data.expected"),
        (CSV, "a.csv", {"input": "txet"}, "no column 'txet'.*'text'"),
        (CSV, "a.csv", {"input": "label", "expected": "label"}, "show the model its answer"),
        ("text,label,w\na,b,-1\n", "a.csv", {"weight": "w"}, "line 2: the weight"),
        (CSV.encode("cp1252"), "a.csv", {}, "line 6.*data.encoding"),
        ("text,label\n", "a.csv", {}, "no examples"),
        ("", "a.json", {}, "no examples"),
        ('{"text": "a"}\n{"text": }\n', "a.jsonl", {}, "line 2, column 10"),
        ("[1, 2]", "a.json", {}, "record 1"),
        ("- text: a: b\n", "a.yaml", {}, "line 1"),
        ("junk", "a.xlsx", {}, "not a readable workbook"),
        ("junk", "a.parquet", {}, "Save it as CSV"),
    ],
)
def test_refusals_name_the_place_and_the_fix(read, content, name, settings, message):
    with pytest.raises(UsageError, match=message):
        read(content, name, **settings)


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_BYTES"])
def test_size_limits(read, monkeypatch, limit):
    monkeypatch.setattr(sources, limit, 3)
    with pytest.raises(UsageError, match="Give a sample"):
        read(CSV)


def test_import_is_light():
    code = "import sys, evoforge.data; print({'numpy', 'pandas', 'yaml', 'openpyxl'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_packaged_file_keeps_a_name_that_holds_on_any_machine(tmp_path):
    name = "pkg://quickstart/messages.csv"
    assert lasting_path(packaged_path(name)) == name
    assert read_examples(name) == read_examples(packaged_path(name))
    assert lasting_path(tmp_path / "own.csv") == str(tmp_path / "own.csv")


def test_a_table_whose_to_dict_gives_columns_is_wrapped_by_row():
    class HubDataset(list):
        def to_dict(self, batch_size=None):
            return {name: [record[name] for record in self] for name in self[0]}

    assert [example.row for example in wrap_rows(HubDataset(RECORDS))] == RECORDS
