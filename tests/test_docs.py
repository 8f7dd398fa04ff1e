import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_the_example_of_a_task_and_an_operator_works():
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)), names)
    assert names["run"].best.test_score == 1 and "broken" in names["run"].best.genome.texts["words"]


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


@pytest.mark.parametrize(
    "methods",
    [
        ["evoforge", "random search", "KNNFewShot", "MIPROv2", "GEPA"],
        *([f"{lines} together", f"{lines} raced alone"] for lines in ("examples", "rules")),
    ],
)
def test_the_published_comparison_is_that_of_the_results_file(methods):
    folder = ROOT / "benchmarks/side_by_side"
    tables = runpy.run_path(str(folder / "tables.py"))
    assert (
        tables["render"](tables["read"](folder / "results.jsonl", {}), methods)
        in (ROOT / "docs/benchmarks.md").read_text()
    )
    assert tables["hypervolume"]([(1, 0.2), (4, 0.8), (8, 0.5), (99, 1)], 1, 16) == pytest.approx(0.5)
