import html
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from results_speed import simulate

import evoforge
from evoforge.results.plots import PLOTS
from evoforge.results.summary import MEANINGS

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)

# A page beside the report, which clicks in it and writes down what it then sees.
VISITOR = """<iframe src="report.html" width="1300" onload="
const page = this.contentDocument, seen = {};
for (const tile of page.querySelectorAll('.tile')) {
  tile.click();
  seen[tile.dataset.show] = [...page.querySelectorAll('#agent h3, #agent pre')].slice(0, 2).map(e => e.textContent);
}
const broken = [...page.images].filter(image => !image.naturalWidth).length;
const facts = {title: page.title, scripts: page.scripts.length, broken};
document.querySelector('p').textContent = JSON.stringify({seen, ...facts});
"></iframe><p></p>"""


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
def test_a_click_on_an_elite_shows_its_prompt_as_text(run, markup, tmp_path):
    run.report(tmp_path)
    (tmp_path / "visitor.html").write_text(VISITOR)
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]
    options = ["--headless", "--no-sandbox", "--allow-file-access-from-files", f"--user-data-dir={tmp_path / 'user'}"]
    words = [CHROMIUM, *offline, *options, "--dump-dom", (tmp_path / "visitor.html").as_uri()]
    page = subprocess.run(words, capture_output=True, text=True, check=True, timeout=120).stdout
    found = json.loads(html.unescape(page.rpartition("<p>")[2].partition("</p>")[0]))
    assert len(run.elites) > 1
    assert found.pop("seen") == {elite.id: [elite.id, elite.genome.texts["prompt"]] for elite in run.elites}
    assert found == {"title": "toy · evoforge", "scripts": 1, "broken": 0}
    assert any(markup in elite.genome.texts["prompt"] for elite in run.elites)


def test_users_and_models_text_is_never_markup(altered, markup, tmp_path):
    run = altered(
        rollout={"output": markup, "feedback": markup, "cause": markup},
        example={"inputs": {"text": markup}},
        candidate={"reasoning": markup, "operator": "$\\frac$ <script>"},
        edit={"added": [markup]},
        bandit={"arm": "$\\frac$"},
    )
    page = run.report(tmp_path / "page.html").read_text()
    assert page.count("<script>") == 1 and "<img src=x" not in page
    assert page.index("Verdict:") < page.index("The map")
    assert "http://" not in page and "https://" not in page


def test_every_verdict_is_explained(altered):
    for verdict, meaning in MEANINGS.items():
        assert meaning in altered(verdict={"verdict": verdict})._repr_html_()
    assert "the key was wrong" in altered(end={"state": "failed", "reason": "the key was wrong"})._repr_html_()


def test_several_texts_on_any_scale_with_nothing_measured_report_off_the_main_thread(tmp_path):
    run = evoforge.evolve(
        {"plan": "Plan.", "act": "Act."},
        [{"n": n} for n in range(60)],
        evaluator=lambda texts, row: (min(0, len("".join(texts.values())) - 500 - row["n"]), "Too short."),
        models={"reflect": [lambda text: f"Edit: act\n```\nWork on it with care.{' Go on.' * (len(text) % 23)}\n```"]},
        search={"perfect_score": 0},
        archive={"axes": ["cost", "tokens"]},
        budget={"rollouts": 150},
        verbose=False,
    )
    with ThreadPoolExecutor(2) as pool:
        pages = [path.read_text() for path in pool.map(run.report, [tmp_path / "a.html", tmp_path / "b.html"])]
    assert all("<h4>plan</h4>" in page and "<h4>act</h4>" in page and "cost unknown" in page for page in pages)
    assert len(run.elites) > 1
    assert run.plot_archive().axes[0].get_xlabel() == "length (characters)"
    assert run.best.export().content == run.best.genome.texts
    with pytest.raises(evoforge.UsageError, match="Your own code"):
        run.best("hello")


def test_plots_show_the_runs_numbers_without_pyplot(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    simulate(tmp_path, candidates=60, rollouts=300)
    run = evoforge.load(tmp_path)
    plots = {name: getattr(run, f"plot_{name}")() for name in PLOTS}
    assert plots["archive"].axes[0].collections[0].get_array().max() == run.best.score
    front = next(line for line in plots["front"].axes[0].lines if line.get_label() == "Pareto front")
    assert list(front.get_ydata()) == sorted(front.get_ydata()) and front.get_ydata()[-1] == run.best.score
    assert plots["funnel"].axes[0].texts[0].get_text().startswith("59")
    assert list(plots["progress"].axes[0].lines[0].get_ydata()) == [score for _, score in run.curve()]
    assert plots["bandits"].axes[0].collections[0].get_array().sum(axis=0).compressed() == pytest.approx(1)
    assert len(plots["transfer"].axes[0].get_yticks()) == 3
    assert run.best.id in plots["lineage"].legends[0].texts[0].get_text()
