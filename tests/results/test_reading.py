import re
from pathlib import Path

import pytest
import toy
from openai_server import OpenAIServer

import evoforge
from evoforge import UsageError
from evoforge.genome import Genome
from evoforge.results.diff import diff
from evoforge.results.views import VIEWS

DOCS = (Path(__file__).parents[2] / "docs" / "results.md").read_text(encoding="utf-8")


def test_diff_gives_text_genes_and_counts():
    before = Genome({"prompt": "# Task\nAnswer.", "other": "Same."})
    after = before.with_texts({"prompt": "# Task\nAnswer.\nRules:\nYou MUST be brief. NEVER guess."}).with_genes(
        votes=3
    )
    found = diff(before, after)
    assert list(found.texts) == ["prompt"]
    assert [line for line in found.texts["prompt"] if line[0] == "+"] == ["+Rules:", "+You MUST be brief. NEVER guess."]
    assert found.genes == {"votes": (1, 3)}
    assert found.counts == {"lines": (3, 5), "tokens (about)": (6, 16), "sections": (1, 2), "MUST/NEVER rules": (0, 2)}
    assert str(diff(after, after)) == "The genomes are the same."


def test_every_candidate_can_be_shown_and_traced(run, command):
    for id, candidate in run.candidates.items():
        assert candidate.reason in command("show", run.folder, id[:8])
        family = command("lineage", run.folder, id, "--json")
        assert (family[0]["id"], family[-1]["id"]) == (run.seed.id, id)
    assert "0 candidates" in command("show", run.folder, "zzz", fails=True)
    assert command("diff", run.folder, "seed", "best") == f"{run.diff()}\n"


def test_failures_leave_out_the_test_rows(run, command):
    failures = command("show", run.folder, "seed", "--json")["failures"]
    counted = run.sql(f"SELECT split FROM rollouts WHERE genome = '{run.seed.id}' AND score < 1")["split"]
    assert "test" in set(counted)
    assert len(failures) == (counted != "test").sum() > 0


def test_a_run_can_be_read_at_any_moment(run, tmp_path, command):
    firsts = {re.match(r'\{"event":"(\w+)', line)[1]: n for n, line in reversed(list(enumerate(run.lines)))}
    for count in [firsts[kind] + 1 for kind in ("run", "candidate", "grid", "archive", "winner", "verdict")]:
        (tmp_path / "journal.jsonl").write_text("".join(run.lines[:count]) + run.lines[count][:20])
        measured = count > firsts["archive"]
        assert command("status", tmp_path, "--json")["state"] == "interrupted"
        assert command("sql", tmp_path, "FROM runs", "--json")[0]["verdict"] is None
        for words in (["show"], ["lineage"], ["diff"], ["select", "best"]):
            command(words[0], tmp_path, *words[1:], fails=not measured)
        assert "has no verdict" in Path(command("report", tmp_path, "--json")["report"]).read_text()


def test_views_agree_with_the_run(run):
    assert list(run.frame("elites")["id"]) == [elite.id for elite in run.elites]
    assert len(run.frame()) == len(run.candidates)
    spent = run.sql("SELECT (SELECT count(*) FROM rollouts) AS n, (SELECT sum(usd) FROM calls) AS usd").iloc[0]
    assert (spent["n"], spent["usd"]) == (run.spent["rollouts"], pytest.approx(run.spent["usd"]))
    tested = run.sql("SELECT genome, avg(score) FROM rollouts WHERE split = 'test' GROUP BY ALL")
    assert dict(tested.values) == pytest.approx({c.id: c.test_score for c in (run.seed, run.best)})


@pytest.mark.parametrize("view", VIEWS)
def test_every_column_is_documented(run, view):
    row = next(line for line in DOCS.splitlines() if line.startswith(f"| `{view}`") or f", `{view}` |" in line)
    assert set(run.frame(view).columns) - {"run"} <= set(re.findall(r"`(\w+)`", row.split("|")[3]))


def test_any_output_survives_sql(altered):
    run = altered(rollout={"output": "half \ud83d, whole \U0001f600, \\ud800 \x00 '\n", "trace": {"steps": [1]}})
    assert run.sql("SELECT DISTINCT output, trace FROM rollouts").values.tolist() == [
        ["half \ufffd, whole \U0001f600, \\ud800 \x00 '\n", '{"steps":[1]}']
    ]


def test_json_output_is_always_json(run, command):
    found = command("sql", run.folder, "SELECT 1.5 AS a, 'nan'::DOUBLE AS a, [1] AS b", "--json")
    assert found == [{"a": 1.5, "a_1": None, "b": [1]}]
    assert "The views are" in command("sql", run.folder, "SELECT * FROM nothing", fails=True)


def test_a_query_reaches_nothing_outside(run, tmp_path):
    (tmp_path / "secret.csv").write_text("a\n1\n")
    with OpenAIServer() as server:
        for query in (
            f"INSTALL httpfs FROM '{server.url}'",
            f"LOAD '{tmp_path}/x.duckdb_extension'",
            f"SELECT * FROM read_csv('{server.url}/x.csv')",
            f"SELECT * FROM '{tmp_path}/secret.csv'",
            f"COPY runs TO '{tmp_path}/out.csv'",
            f"SET enable_external_access = true; SELECT * FROM '{tmp_path}/secret.csv'",
        ):
            with pytest.raises(UsageError, match=r"one SELECT|cannot read files"):
                run.sql(query)
    assert [path.name for path in tmp_path.iterdir()] == ["secret.csv"]


def test_a_run_in_memory_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = toy.evolve(budget={"rollouts": 100})
    assert len(run.frame("rollouts")) == run.spent["rollouts"]
    assert run.plot_front()._repr_png_().startswith(b"\x89PNG")
    assert run.best.id in run._repr_html_()
    with pytest.raises(UsageError, match="Give a path"):
        run.report()
    assert not list(tmp_path.iterdir())


def test_a_sweeps_folder_is_not_taken_for_a_run(run):
    with pytest.raises(UsageError, match="Give one of them"):
        evoforge.load(run.folder.parent)
