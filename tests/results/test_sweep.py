import csv
import shutil

import pytest
import toy
from scipy import stats

from evoforge.results import Sweep, load_sweep


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    for name, pin in (("=free", []), ("pinned", ["harness"])):
        for seed in range(3):
            toy.evolve(
                seed=seed, search={"pin": pin}, budget={"rollouts": 100 if pin else 200}, out=folder / f"{name}-{seed}"
            )
    for name, kept in (("cut", 300), ("empty", 0)):
        (folder / name).mkdir()
        lines = (folder / "pinned-0" / "journal.jsonl").read_text().splitlines(keepends=True)
        (folder / name / "journal.jsonl").write_text("".join(lines[:kept]))
    return load_sweep(folder)


def test_means_are_t_intervals_over_finished_seeds(sweep):
    assert list(sweep.settings) == ["budget.rollouts=200 search.pin=[]", 'budget.rollouts=100 search.pin=["harness"]']
    assert list(sweep.unfinished) == ["cut", "empty"]
    means = sweep.means().set_index(["setting", "measure"])
    for setting, rows in sweep.per_seed().groupby("setting"):
        expected = stats.ttest_1samp(rows["qd_score"], 0).confidence_interval()
        assert list(means.loc[setting, "qd_score"]) == pytest.approx([3, rows["qd_score"].mean(), *expected])


def test_differences_are_paired_by_seed_at_equal_spend(sweep):
    def at(name, spend):
        return [score for spent, score in sweep.runs[name].curve() if spent <= spend][-1]

    spends = [min(sweep.runs[f"{name}-{seed}"].curve()[-1][0] for name in ("=free", "pinned")) for seed in range(3)]
    paired = [at(f"pinned-{seed}", spend) - at(f"=free-{seed}", spend) for seed, spend in enumerate(spends)]
    shuffled = Sweep({name: sweep.runs[name] for name in ("=free-2", "=free-0", "=free-1", *sweep.runs)})
    [(_, row)] = shuffled.differences().iterrows()  # no test scores, since the budgets differ
    expected = stats.ttest_1samp(paired, 0).confidence_interval()
    assert [row["seeds"], row["low"], row["high"]] == pytest.approx([3, *expected])


def test_a_search_that_stalls_is_not_flattered_by_its_early_end(sweep):
    stalled = toy.evolve(search={"pin": ["harness"]}, models={"reflect": []}, budget={"rollouts": 200})
    pair = Sweep({"free": (free := sweep.runs["=free-0"]), "stalled": stalled})
    expected = [stalled.curve()[-1][1] - free.curve()[-1][1], stalled.best.test_score - free.best.test_score]
    assert list(pair.differences()["mean"]) == pytest.approx(expected) and max(expected) < -0.3
    assert pair.curves().groupby("setting")["rollouts"].max().nunique() == 1


def test_sql_spans_the_sweep(sweep, command):
    rows = command("sql", sweep.folder, "SELECT run, count(*) AS n FROM candidates GROUP BY run", "--json")
    assert {row["run"]: row["n"] for row in rows} == {name: len(run.candidates) for name, run in sweep.runs.items()}


def test_the_report_lists_unfinished_runs_and_writes_a_safe_csv(sweep, command):
    assert "cut (interrupted)" in command("report", sweep.folder)
    assert "cut: interrupted" in (sweep.folder / "report.html").read_text()
    names = [row["run"] for row in csv.DictReader((sweep.folder / "report-per-seed.csv").read_text().splitlines())]
    assert names == ["'=free-0", "'=free-1", "'=free-2", "pinned-0", "pinned-1", "pinned-2"]


@pytest.mark.parametrize("names", [["cut"], ["=free-0", "pinned-1"]])
def test_a_sweep_with_too_little_to_compare_still_reports(sweep, names, tmp_path, command):
    for name in names:
        shutil.copytree(sweep.folder / name, tmp_path / name)
    command("report", tmp_path)
    assert load_sweep(tmp_path).differences().empty
