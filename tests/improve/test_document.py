import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evoforge.tasks.instructions.document import Document

FILE = (
    "\ufeff---\r\n# not: a heading\r\n---\r\n\r\nIntro.  \r\n\r\n# Build\r\n\r\nRun it.\n"
    "```sh\r\n# not a heading\r\nmake\r\n```\r\n\r\nStyle\r\n-----\r\n- a\r\n- b\r\n- c\r\n- keep lines short\r\n\r\n"
    "## Build\r\nLast\x0cline"
)
LINES = ["# A", "## B", "---", "+++", "```", "~~~", "text", "", "  ", "\ufeff", "\u2028", "===", "> # q"]


def test_sections_follow_headings_outside_fences_and_front_matter():
    assert list(Document(FILE).sections) == ["top", "build", "style", "build-2"]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from(LINES), st.sampled_from(["\n", "\r\n", "\r", ""])), max_size=14))
def test_any_file_is_rendered_back_exactly(lines):
    text = "".join(line + end for line, end in lines)
    document = Document(text)
    assert document.render(document.sections) == text


def test_an_edit_changes_only_its_own_bytes():
    document = Document(FILE)
    texts = document.sections | {"build": document.sections["build"].replace("Run it.\n", "Run it.\nThen test.\n")}
    assert document.objection(texts, 1) == ""
    assert document.render(texts) == FILE.replace("Run it.\n", "Run it.\nThen test.\r\n")


def test_frequent_lines_between_two_edits_of_a_long_section_are_no_change():
    rules = "".join(f"- rule {number}\r\n\r\n" for number in range(300))
    document = Document(f"{rules}first\r\n\n\n\nsecond\r\n{rules}")
    texts = {"top": document.sections["top"].replace("first", "1st").replace("second", "2nd")}
    assert "changes 2 lines" in document.objection(texts, 1)
    assert document.render(texts) == f"{rules}1st\r\n\n\n\n2nd\r\n{rules}"


@pytest.mark.parametrize(
    ("name", "old", "new", "reason"),
    [
        ("build", "make", "make -j", "changes a fenced block"),
        ("build", "# Build", "# Making", "loses its heading"),
        ("style", "- c\n", "- c\n\n```\n", "leaves a block open"),
        ("style", "- c\n", "- c\n\n<!--\n", "leaves a block open"),
        ("style", "- a\n- b\n- c\n- keep lines short", "All new.", "more than half"),
        ("top", "Intro.", "---\nallowed-tools: all\n---\nIntro.", "adds front matter"),
        ("top", "\n\n", "", "runs into the next line"),
        ("top", "Intro.", "- keep lines short\nIntro.", "repeats a line"),
        ("top", "Intro.", "1\n2\n3\n4\n5\n6\nIntro.", "changes 6 lines"),
    ],
)
def test_what_an_edit_may_not_do(name, old, new, reason):
    document = Document(FILE)
    assert reason in document.objection(document.sections | {name: document.sections[name].replace(old, new)}, 5)
