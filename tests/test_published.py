"""outputs/published, and what the manual quotes from it."""

import csv
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import runs
from scipy.stats import pearsonr

from experiments.compose import OPTIMISER, Composer
from experiments.plan import expand
from experiments.report.claims import judge
from experiments.report.view import View, views
from experiments.store import Store
from simcse_core.data.tasks import TEST_TASKS

ROOT = Path(__file__).resolve().parents[1]
PUBLISHED = ROOT / "outputs/published"
README, RECIPE, RESULTS = ROOT / "README.md", ROOT / "docs/recipe.md", ROOT / "docs/results.md"


def tables(folder):
    return {path.name: path.read_text() for kind in ("md", "tex", "csv") for path in folder.glob(f"reports/*.{kind}")}


def optimiser(train):
    return {key: train[key] for key in OPTIMISER}


def rows_in(page, first_column):
    """The rows of the page's first table that starts with this column."""
    table = re.search(rf"^\| {first_column} \|.*?(?=\n\n)", page.read_text(), re.MULTILINE | re.DOTALL)[0]
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]


def prose(page):
    return " ".join(page.read_text().split())


def study_named(name, scale=None):
    [study] = [study for study in runs.studies(PUBLISHED) if study["name"] == name and scale in (None, study["scale"])]
    return study


def folder_of(cell):
    return Store(PUBLISHED).folder(cell["id"], "")


def curve(folder):
    return {str(row["step"]): f"{row['dev']:.1f}" for row in folder.history() if "dev" in row}


@pytest.fixture(scope="module")
def search():
    """Each trial's arm and run folder, by name."""
    return {arm["name"]: (arm, folder_of(arm["cells"][0])) for arm in study_named("recipe")["arms"]}


def test_the_tables_are_regenerated_exactly(simcse, no_images):
    copy = Path(shutil.copytree(PUBLISHED, "outputs/published", ignore=shutil.ignore_patterns("reports")))
    simcse("report", copy)
    assert tables(copy) == tables(PUBLISHED) != {}


def test_no_run_is_left_out_of_a_table():
    shown = {cell["id"] for study in runs.studies(PUBLISHED) for arm in study["arms"] for cell in arm["cells"]}
    assert shown == {result["id"] for result in runs.results(PUBLISHED)}


def test_the_record_is_small_and_has_no_weights_or_absolute_paths():
    files = [path for name in ("runs", "studies", "gold") for path in (PUBLISHED / name).rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".jsonl", ".npz"}
    assert sum(path.stat().st_size for path in [*files, *PUBLISHED.rglob("*.png")]) < 15e6
    assert not [path for path in files if path.suffix == ".json" and re.search(r'["=]/\w', path.read_text())]


def test_the_committed_search_is_the_one_that_was_run(search):
    [study] = expand(Composer(), ["study=recipe", "scale=short"])
    assert {arm.name: arm.overrides for arm in study.arms} == {
        name: arm["overrides"] for name, (arm, _) in search.items()
    }


def test_fast_is_the_best_trial(search):
    best = max((folder.result() for _, folder in search.values()), key=lambda result: result["best"]["dev"])
    fast = Composer().compose(["scale=short", "recipe=fast"]).config.model_dump(mode="json")
    assert optimiser(fast["train"]) == optimiser(best["config"]["train"])


def test_the_manuals_table_of_trials_is_the_runs(search):
    for row, (arm, folder) in zip(rows_in(RECIPE, "Trial"), search.values(), strict=True):
        assert row.pop("Trial") == arm["label"]
        assert row == {step: curve(folder).get(step, "") for step in row}


def test_the_manuals_check_of_the_recipe_is_the_runs():
    cells = study_named("recipe_check")["arms"][0]["cells"]
    for row, cell in zip(rows_in(RECIPE, "Seed"), cells, strict=True):
        assert row | {"0": "31.7"} == {"Seed": str(cell["seed"])} | curve(folder_of(cell))
    *rows, paper = rows_in(RECIPE, "Test sets")
    for row, cell in zip(rows, cells, strict=True):
        scores = [folder_of(cell).result()["scores"][task] for task in TEST_TASKS]
        assert list(row.values())[1:] == [f"{score:.1f}" for score in (*scores, sum(scores) / 7)]
    reported = rows_in(PUBLISHED / "reports/recipe_check.md", "Test sets")[-1]
    assert list(paper.values())[1:] == list(reported.values())[2:]


def test_what_the_manual_says_of_the_recipes_swings_is_in_the_runs():
    folders = [folder_of(cell) for cell in study_named("recipe_check")["arms"][0]["cells"]]
    late = [[row for row in folder.history() if "dev" in row and row["step"] >= 50] for folder in folders]
    dev, alignment = (np.array([[row[key] for row in rows] for rows in late]) for key in ("dev", "alignment"))
    swings, r = abs(np.diff(dev)), pearsonr(dev.ravel(), alignment.ravel()).statistic
    page = prose(RECIPE)
    assert f"by {swings.mean():.0f} points on average between evaluations, and by up to {swings.max():.0f}." in page
    assert f"those {dev.size} evaluations the score follows alignment (Pearson's r = {r:.2f})" in page
    best = " and ".join(f"{score:.1f}" for score in dev.max(1))
    assert best in page and best in README.read_text()


def test_the_readmes_table_is_the_reports():
    reported = rows_in(PUBLISHED / "reports/dropout.md", "Arm")
    for ours, theirs in zip(rows_in(README, "Arm"), reported, strict=True):
        assert ours.items() <= theirs.items()
        assert f"untrained, it scores {theirs['Untrained']}." in README.read_text()


@pytest.mark.parametrize(
    ("report", "table", "column", "sentence"),
    [
        ("trajectory", "Arm", "Last", "<Delete one word> against <SimCSE>"),
        ("key_arms", "Arm", "STS-B dev", "<p = 0.1 (SimCSE)> at p = 0.1, <p = 0> at p = 0 and <Fixed 0.1> with"),
        ("key_arms", "Arm", "STS-B dev", "a word scores <Delete one word> and cropping 30% <Crop 30%>,"),
        ("more_arms", "Arm", "STS-B dev", "a synonym scores <Synonym> against <p = 0.1 (SimCSE)> without it"),
        ("sts", "Test sets", "Avg", "flow and whitening average <BERT-flow> and <BERT-whitening>,"),
    ],
)
def test_the_readmes_scores_are_the_reports(report, table, column, sentence):
    means = {row[table]: row[column].split(" ±")[0] for row in rows_in(PUBLISHED / f"reports/{report}.md", table)}
    assert re.sub("<(.*?)>", lambda arm: means[arm[1]], sentence) in prose(README)


def test_what_the_readme_says_of_the_other_rates_is_in_the_runs():
    best = {arm["name"]: folder_of(arm["cells"][0]).result()["best"] for arm in study_named("more_arms")["arms"]}
    ranked = sorted(best, key=lambda name: -best[name]["dev"])
    assert set(ranked[:3]) == {"p0.1", "p0.15", "p0.2"}
    assert best[ranked[0]]["dev"] - best[ranked[2]]["dev"] < 1
    assert {name for name in best if best[name]["step"] == 100} == {"p0.3", "p0.5"}


def test_untrained_bert_matches_the_paper_as_the_readme_says():
    [arm] = [arm for arm in study_named("sts", "short")["arms"] if arm["name"] == "bert_first_last"]
    scores = folder_of(arm["cells"][0]).result()["scores"]
    table_5 = [39.70, 59.38, 49.67, 66.03, 66.19, 53.87, 62.06]
    assert [scores[task] for task in TEST_TASKS] == pytest.approx(table_5, abs=0.02)


def test_what_the_manual_says_of_bf16_is_in_the_runs():
    fp32, bf16 = (
        {cell["seed"]: curve(folder_of(cell)) for cell in study_named(name)["arms"][0]["cells"]}
        for name in ("recipe_check", "key_arms")
    )
    assert all(abs(float(fp32[s][step]) - float(bf16[s][step])) < 1 for s in (1, 2) for step in ("25", "50"))
    assert f"At step 100, seed 2 scores {bf16[2]['100']} and not {fp32[2]['100']}." in prose(RECIPE)


def test_the_manual_links_every_report():
    linked = re.findall(r"published/reports/([\w-]+\.md)", RESULTS.read_text())
    assert sorted(linked) == sorted(path.name for path in PUBLISHED.glob("reports/*.md"))


def test_the_readme_gives_every_published_verdict_and_no_other():
    published = set()
    for view in views(Store(PUBLISHED)):
        if view.study["claims"]:
            rows = csv.DictReader((PUBLISHED / f"reports/{view.name}.claims.csv").read_text().splitlines())
            column = view.study["scale"] + " recipe=fast" * (view.study["recipe"] == "fast")
            published |= {(row["claim"], f"`{column}`", row["claim verdict"]) for row in rows}
    rows = rows_in(README, "Claim")
    stated = {(row["Claim"], scale, row[scale]) for row in rows for scale in row if scale.startswith("`")}
    assert {entry for entry in stated if entry[2] != "-"} == published


@pytest.mark.parametrize("name", ["dropout", "augmentation"])
def test_three_seeds_settle_nothing_as_the_readme_says(name):
    study = study_named(name)
    for arm in study["arms"]:
        del arm["cells"][3:]
    assert {claim.verdict for claim in judge(View(Store(PUBLISHED), Path(name), study))} == {"inconclusive"}


@pytest.mark.slow
def test_a_laptop_cell_is_repeated_by_its_recorded_command(simcse, real_data):
    study = study_named("dropout")
    own = ["arms=[p0.1]", "seeds=[0]", f"data.dir={real_data}", "output_dir=again", "report=false", "threads=2"]
    keys = tuple(override.partition("=")[0] + "=" for override in own)
    simcse(*(word for word in shlex.split(study["command"])[1:] if not word.startswith(keys)), *own)
    [again] = runs.results("again")
    published = folder_of(again).result()  # found by the hash of its settings, model and data
    tolerance = float(re.search(r"within \*\*([\d.]+)\*\*", RESULTS.read_text())[1])
    for at in ("start", "best", "last"):
        assert again[at]["dev"] == pytest.approx(published[at]["dev"], abs=tolerance)
