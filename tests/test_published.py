"""outputs/published, and the numbers that the manual quotes from it."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import runs
from scipy.stats import pearsonr

import experiments
from experiments.config.compose import Composer
from experiments.config.keys import OPTIMISER, values_with
from experiments.config.schema import Config
from experiments.planning.expand import expand
from experiments.planning.identity import identity_of
from experiments.records.hashing import digest
from simcse_core.data.task_catalog import TEST_TASKS

ROOT = Path(__file__).resolve().parents[1]
PUBLISHED = ROOT / "outputs/published"
README, RECIPE, RESULTS = ROOT / "README.md", ROOT / "docs/recipe.md", ROOT / "docs/results.md"
TINY_DROPOUT, TINY_VIEWS = "dropout-cc91e8b28af1", "views-319c9c41e314"  # the plain names are BERT-base's
STEADY_STS = "sts-a6bace86d681"  # the plain name is untrained BERT-base's
ONE_VIEW = ["Delete one word", "Crop 30%", "Delete 30%"]
BOTH_VIEWS = ["Crop 30%, both views", "Delete 30%, both views"]


@pytest.fixture(scope="module")
def published():
    return experiments.load(PUBLISHED)


@pytest.fixture(scope="module")
def verdicts(published):
    """The committed comparisons, by study and by the manual's name for its setting."""
    found = {}
    for study in published.studies.values():
        record, path = study.record, PUBLISHED / f"reports/{study.file_stem}.claims.csv"
        setting = "Base" if record.scale == "short" else "Tiny"
        if record.recipe in ("fast", "steady"):
            setting += f", {record.recipe}"
        found[record.name, setting] = runs.rows_of(path) if path.exists() else []
    return found


def tables(folder):
    return {path.name: path.read_text() for kind in ("md", "tex", "csv") for path in folder.glob(f"reports/*.{kind}")}


def rows_in(page, first_column):
    """The rows of the page's first table that starts with this column."""
    table = re.search(rf"^\| {first_column} \|.*?(?=\n\n)", page.read_text(), re.MULTILINE | re.DOTALL)[0]
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]


def numbers_in(page, heading):
    """The numbers in the prose of one section, however it is worded."""
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", page.read_text(), re.MULTILINE | re.DOTALL)[1]
    prose = "\n".join(line for line in section.splitlines() if not line.startswith("|"))
    return set(re.findall(r"-?\d+(?:\.\d+)?", prose))


def gap_in(claim):
    """A comparison's difference and its interval, as the manual writes them."""
    return "{difference:+.2f} [{low:+.2f}, {high:+.2f}]".format(**claim)


def study_named(name):
    [study] = [study for study in runs.studies(PUBLISHED) if study["name"] == name]
    return study


def folder_of(cell):
    [path] = PUBLISHED.glob(f"runs/*-{cell['id']}")
    return runs.Folder(path)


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
    overview = (copy / "reports/index.html").read_text()
    assert "5 of 5 hold, 3 not judged" in overview  # "The fixed mask is worst", under recipe=steady


def test_every_stored_config_validates_and_still_hashes_to_its_cells_id():
    contents = ("model", "model.own_head", "augmenter", "method", "data.train", "data.dev", "data.post", "processes")
    for result in runs.results(PUBLISHED):
        fingerprints = {key: value for key, value in result["identity"].items() if key in contents}
        assert digest(identity_of(Config(**result["config"]), fingerprints)) == result["id"]


def test_no_run_is_left_out_of_a_table(published):
    assert set(published.runs["cell"]) == {result["id"] for result in runs.results(PUBLISHED)}


def test_the_record_is_small_and_has_no_weights_or_absolute_paths():
    files = [path for name in ("runs", "studies", "gold") for path in (PUBLISHED / name).rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".jsonl", ".npz"}
    reports = [path for kind in ("png", "md", "tex", "csv") for path in PUBLISHED.rglob(f"*.{kind}")]
    assert sum(path.stat().st_size for path in [*files, *reports]) < 25e6
    assert not [path for path in files if path.suffix == ".json" and re.search(r'["=]/\w', path.read_text())]


def test_the_committed_search_is_the_one_that_was_run(search):
    [study] = expand(Composer(), ["study=recipe", "scale=short"])
    assert {arm.name: arm.overrides for arm in study.arms} == {
        name: arm["overrides"] for name, (arm, _) in search.items()
    }


def test_fast_is_the_best_trial(search):
    best = max((folder.result() for _, folder in search.values()), key=lambda result: result["best"]["dev"])
    fast = Composer().compose(["scale=short", "recipe=fast"]).config
    assert values_with(OPTIMISER, fast) == values_with(OPTIMISER, Config(**best["config"]))


def test_the_manuals_table_of_trials_is_the_runs(search):
    for row, (arm, folder) in zip(rows_in(RECIPE, "Trial"), search.values(), strict=True):
        assert row.pop("Trial") == arm["label"]
        assert row == {step: curve(folder).get(step, "") for step in row}


def mean_of_last_quarter(folder):
    scores = {row["step"]: row["dev"] for row in folder.history() if "dev" in row}
    return np.mean([score for step, score in scores.items() if step >= 0.75 * max(scores)])


def test_the_manuals_steady_trials_are_the_runs_and_none_is_left_out():
    [planned], arms = expand(Composer(), ["study=steady_search", "scale=short"]), study_named("steady_search")["arms"]
    assert [arm.overrides for arm in planned.arms] == [arm["overrides"] for arm in arms]
    for row, arm in zip(rows_in(RECIPE, "Learning rate"), arms, strict=True):
        folder = folder_of(arm["cells"][0])
        assert row.pop("Learning rate") == arm["label"]
        assert row.pop("Last quarter") == f"{mean_of_last_quarter(folder):.1f}"
        assert row == {step: curve(folder).get(step, "") for step in row}


def test_steady_is_the_trial_that_ends_best():
    trials = [folder_of(arm["cells"][0]) for arm in study_named("steady_search")["arms"]]
    best = Config(**max(trials, key=mean_of_last_quarter).result()["config"])
    steady = Composer().compose(["scale=short", "recipe=steady"]).config
    assert steady.train.replace(decay_steps=steady.train.max_steps) == best.train


def fresh_seeds_of_steady(published):
    """A row for each run at p = 0.1."""
    with_test_sets = published[STEADY_STS].runs.query("arm == 'unsup_bert'")
    return pd.concat([published["steady_check"].runs, with_test_sets])


def test_what_the_manual_says_of_steadys_six_seeds(published):
    six = fresh_seeds_of_steady(published).set_index("seed")
    assert list(six.index) == [4, 5, 6, 7, 8, 9]
    for page in (README, RECIPE):
        assert f"{six['dev'].mean():.1f} ± {six['dev'].std():.1f}" in page.read_text()
    [over_whitening] = published[STEADY_STS].claims.query("lower == 'BERT-whitening'").to_dict("records")
    assert gap_in(over_whitening) in RESULTS.read_text()
    assert f"{six['avg'].mean():.1f} ± {six['avg'].std():.1f}" in RECIPE.read_text()
    assert f"{six['avg'].mean():.1f}" in numbers_in(RESULTS, "What we found")
    assert list((six["dev"] - six["last"]).round()) == [0, 0, 0, 0, 0, 5]
    assert 9.5 < six["last"].max() - six["last"].min() < 10


def test_the_manuals_check_of_steady_is_the_runs(published):
    cells = fresh_seeds_of_steady(published).rename(columns={"cell": "id"}).to_dict("records")
    *rows, means = rows_in(RECIPE, "Fresh seed")
    for row, cell in zip(rows, cells, strict=True):
        assert row | {"0": "31.7"} == {"Fresh seed": str(cell["seed"])} | curve(folder_of(cell))
    curves = [[row["dev"] for row in folder_of(cell).history() if "dev" in row][1:] for cell in cells]
    assert list(means.values())[1:] == [f"{at.mean():.1f} ± {at.std(ddof=1):.1f}" for at in np.array(curves).T]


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


def test_the_recipes_limits_quote_the_runs():
    folders = [folder_of(cell) for cell in study_named("recipe_check")["arms"][0]["cells"]]
    late = [[row for row in folder.history() if "dev" in row and row["step"] >= 50] for folder in folders]
    dev, alignment = (np.array([[row[key] for row in rows] for rows in late]) for key in ("dev", "alignment"))
    swings, r = abs(np.diff(dev)), pearsonr(dev.ravel(), alignment.ravel()).statistic
    fp32, bf16 = (
        {cell["seed"]: curve(folder_of(cell)) for cell in study_named(name)["arms"][0]["cells"]}
        for name in ("recipe_check", "key_arms")
    )
    assert all(abs(float(fp32[s][step]) - float(bf16[s][step])) < 1 for s in (1, 2) for step in ("25", "50"))
    measured = {
        f"{swings.mean():.0f}",
        f"{swings.max():.0f}",
        str(dev.size),
        f"{r:.2f}",
        bf16[2]["100"],
        fp32[2]["100"],
    }
    assert measured <= numbers_in(RECIPE, "Limits")
    assert {f"{score:.1f}" for score in dev.max(1)} <= numbers_in(RECIPE, "The fast recipe")


def reported_arms(study):
    return {row["Arm"]: row for row in rows_in(PUBLISHED / f"reports/{study}.md", "Arm")}


@pytest.mark.parametrize(
    ("column", "arms_by_study"),
    [
        ("Ours, steady", {"dropout": ["p = 0.1", "p = 0", "Fixed 0.1"], "augmentation": ONE_VIEW, "views": BOTH_VIEWS}),
        ("Ours, fast", {"key_arms": ["p = 0.1 (SimCSE)", "p = 0", "Fixed 0.1", "Delete one word", "Crop 30%"]}),
    ],
)
def test_the_readmes_table_is_the_reports(column, arms_by_study):
    reported = [reported_arms(study)[arm] for study, arms in arms_by_study.items() for arm in arms]
    ours = [row for row in rows_in(README, "Training") if row[column] != "not run"]
    assert {(row["Training"].removesuffix(" (SimCSE)"), row[column], row["Paper"]) for row in ours} == {
        (row["Arm"].removesuffix(" (SimCSE)"), row["STS-B dev"], row["Paper"]) for row in reported
    }
    assert all(row["Seeds"] == "3" and row["Untrained"] in README.read_text() for row in reported)


def test_the_readmes_rows_are_the_key_arms_in_their_order():
    arms = [*reported_arms("key_arms"), "Delete 30%", *BOTH_VIEWS]
    assert [row["Training"] for row in rows_in(README, "Training")] == arms


def test_the_manuals_table_of_steady_gaps_is_the_runs(published):
    claims = published["dropout"].claims.query("size != ''").drop_duplicates(["higher", "lower"]).to_dict("records")
    on_dev = {f"{claim['higher']} above {claim['lower']}": claim for claim in claims}
    rows = rows_in(RESULTS, "Comparison")
    assert {row["Comparison"] for row in rows} == set(on_dev)
    for comparison, *cells in (row.values() for row in rows):
        claim = on_dev[comparison]
        gap = "{difference:+.1f} [{low:+.1f}, {high:+.1f}]".format(**claim)
        assert cells == [gap, claim["verdict"], f"{claim['paper difference']:+.1f}", claim["size"]]


def test_the_manual_says_what_would_settle_the_best_rate(published):
    study = published["dropout"]
    [claim] = study.claims.query("higher == 'p = 0.1' and lower == 'p = 0.2'").to_dict("records")
    assert claim["remark"] == "about 64 seeds would settle it"
    dev = study.runs.pivot(index="seed", columns="arm", values="dev")
    assert list((dev["p0.2"] - dev["p0.1"]).round(1)) == [-0.8, 3.9, 0.1]
    assert {"64", "3.9"} <= numbers_in(RESULTS, "Dropout on BERT-base")


def test_which_rates_score_best_at_the_last_step(published):
    best_steps = published["dropout"].runs.groupby("arm")["step"].agg(list)
    assert best_steps["p0.05"] == [200, 200, 200]
    assert best_steps["p0.5"] == [200, 200, 100]


def test_the_higher_rates_end_near_their_best(published):
    higher_rates = published["dropout"].runs.query("arm in ['p0.2', 'p0.5']")
    assert (higher_rates["dev"] - higher_rates["last"]).max() < 0.3


def test_the_manual_says_how_often_each_arms_gradient_is_below_the_clip(published):
    history = published["dropout"].history.dropna(subset="grad_norm")
    below = (history["grad_norm"] < 1e-4).groupby(history["arm"]).mean()
    assert below["p0.1"] == below["p0.2"] == below["p0.5"] == 0
    assert published["views"].history["grad_norm"].min() >= 1e-4
    assert published["augmentation"].history["grad_norm"].min() >= 1e-4
    quoted = numbers_in(RECIPE, "Comparing arms with it")
    assert {f"{100 * below[arm]:.0f}" for arm in ("p0", "p0.05", "fixed")} <= quoted


@pytest.mark.parametrize(
    ("study", "column", "arms"),
    [
        ("trajectory", "last", ["Delete one word", "SimCSE"]),
        ("dropout", "dev", ["p = 0", "p = 0.05", "p = 0.1", "p = 0.2", "p = 0.5", "Fixed 0.1"]),
        ("augmentation", "dev", [*ONE_VIEW, "Synonym"]),
        ("views", "dev", BOTH_VIEWS),
        ("hard_negatives", "dev", ["None", "Contradiction, alpha 1"]),
        ("key_arms", "dev", ["p = 0.1 (SimCSE)", "p = 0", "Fixed 0.1", "Delete one word", "Crop 30%"]),
        ("more_arms", "dev", ["Synonym", "p = 0.1 (SimCSE)"]),
        ("transfer", "transfer_avg", ["BERT mean", "BERT [CLS]"]),
        ("sts", "avg", ["BERT-flow", "BERT-whitening"]),
    ],
)
def test_the_findings_quote_the_runs(published, study, column, arms):
    means = published[study].runs.groupby("label")[column].mean()
    assert {f"{means[arm]:.1f}" for arm in arms} <= numbers_in(RESULTS, "What we found")


def test_what_the_findings_say_of_the_other_rates_is_in_the_runs(published):
    ranked = published["more_arms"].ranked()
    assert {run.arm for run in ranked[:3]} == {"p0.1", "p0.15", "p0.2"} and ranked[0].dev - ranked[2].dev < 1
    assert {run.arm for run in ranked if run["step"] == 100} == {"p0.3", "p0.5"}


def test_untrained_bert_matches_the_papers_table_5(published):
    run = published["sts"].best("arm=bert_first_last")
    table_5 = [39.70, 59.38, 49.67, 66.03, 66.19, 53.87, 62.06]
    assert [run[task] for task in TEST_TASKS] == pytest.approx(table_5, abs=0.02)


def test_the_manual_links_every_report():
    linked = re.findall(r"published/reports/([\w-]+\.md)", RESULTS.read_text())
    assert set(linked) == {path.name for path in PUBLISHED.glob("reports/*.md")}


def test_the_manual_gives_every_published_verdict_and_no_other(verdicts):
    with_own_tables = ("successors", "views")
    listed = {key: rows for key, rows in verdicts.items() if key[0] not in with_own_tables}
    judged = {(row["claim"], setting, row["claim verdict"]) for (_, setting), rows in listed.items() for row in rows}
    stated = {(row["Claim"], key, row[key]) for row in rows_in(RESULTS, "Claim") for key in list(row)[2:]}
    assert {entry for entry in stated if entry[2] != "-"} == judged


def test_the_manuals_table_of_successors_is_the_runs(published):
    study = published["successors"]
    claims = {claim["higher"]: claim for claim in study.claims.to_dict("records")}
    for row, (label, own) in zip(rows_in(RESULTS, "Method"), study.runs.groupby("label", sort=False), strict=True):
        assert label.startswith(row["Method"]) and set(own["train.lr"]) == {float(row["Rate"])}
        assert row["Mean of the 7 sets"] == f"{own['avg'].mean():.1f} ± {own['avg'].std():.1f}"
        if claim := claims.pop(label, None):
            assert row["Against SimCSE [95%]"] == gap_in(claim)
            assert row["Beats SimCSE"] == claim["verdict"]
    assert not claims


def test_the_manuals_table_of_views_is_the_runs(published):
    study = published[TINY_VIEWS]
    scores = {label: f"{dev.mean():.1f} ± {dev.std():.1f}" for label, dev in study.runs.groupby("label")["dev"]}
    claims = {claim["higher"]: claim for claim in study.claims.to_dict("records")}
    assert scores["None (SimCSE)"] in RESULTS.read_text()
    for row in rows_in(RESULTS, "Augmentation"):
        name, *cells = row.values()
        claim = claims[f"{name}, one view"]
        assert cells == [scores[f"{name}, one view"], scores[f"{name}, both views"], gap_in(claim), claim["verdict"]]


@pytest.mark.parametrize(("first_column", "study"), [("BERT-base", "views"), ("Hard negatives", "hard_negatives")])
def test_the_manuals_tables_of_arms_on_bert_base_are_the_reports(first_column, study):
    for row, arm in zip(rows_in(RESULTS, first_column), reported_arms(study).values(), strict=True):
        assert list(row.values()) == [arm[column] for column in ("Arm", "Seeds", "STS-B dev", "Last", "Paper")]


def test_what_the_manual_says_of_hard_negatives_is_in_the_runs(published):
    study = published["hard_negatives"]
    [claim] = study.claims.to_dict("records")
    assert gap_in(claim) in RESULTS.read_text() and claim["size"] == "cannot tell"
    dev = study.runs.pivot(index="seed", columns="arm", values="dev")
    assert (dev["alpha1"] > dev["none"]).all()
    assert f"scores {dev['alpha1'].mean():.1f} in 30 steps" in README.read_text()
    assert study.history.query("step >= 10")["dev"].dropna().between(81.7, 82.5).all()
    assert study.history["grad_norm"].min() > 3
    overlaps = re.findall(r"(\d+) sentences also in", (PUBLISHED / "reports/hard_negatives.md").read_text())
    assert overlaps == ["87", "106"]
    assert {"81.7", "82.5", *overlaps} <= numbers_in(RESULTS, "Hard negatives on BERT-base")


def test_the_manuals_table_of_augmentations_gaps_is_the_runs(published):
    claims = [claim for name in ("augmentation", "views") for claim in published[name].claims.to_dict("records")]
    judged = [claim for claim in claims if claim["verdict"] != "no verdict"]
    for row, claim in zip(rows_in(RESULTS, "Gap on BERT-base"), judged, strict=True):
        comparison, gap, seeds, paper, size = row.values()
        assert (comparison, gap) == (f"{claim['higher']} above {claim['lower']}", gap_in(claim))
        remark = "more seeds would not settle it" if seeds == "-" else f"about {seeds} seeds would settle it"
        assert (claim["verdict"], claim["remark"]) == ("inconclusive", remark)
        if claim["higher"] == "None (SimCSE)":
            assert paper == f"{claim['paper difference']:+.2f}"
            assert size == claim["size"] == ("cannot tell" if claim["lower"] == "Synonym" else "smaller")
        else:  # the paper does not compare one view with both
            assert (paper, size, claim["size"]) == ("-", "-", "")


@pytest.mark.parametrize("augmentation", ["crop", "delete"])
def test_one_augmented_view_is_ahead_of_both_at_every_seed(published, augmentation):
    dev = published["views"].runs.pivot(index="seed", columns="arm", values="dev")
    assert (dev[f"{augmentation}_second"] > dev[f"{augmentation}_both"]).all()


def test_a_synonym_is_the_worst_augmentation_and_below_dropout_alone_at_every_seed(published):
    dev = published["augmentation"].runs.pivot(index="seed", columns="arm", values="dev")
    assert (dev["synonym"] < dev["none"]).all()
    assert dev.mean().idxmin() == "synonym"
    assert len(published["augmentation"].runs.query("arm == 'synonym' and last < dev")) == 3


def test_the_manual_counts_the_runs_that_end_below_their_best(published):
    every_run = published["views"].runs
    below = (every_run["last"] < every_run["dev"]).groupby(every_run["arm"]).sum()
    assert below.to_dict() == {"none": 0, "crop_second": 3, "crop_both": 3, "delete_second": 3, "delete_both": 2}
    augmented = every_run.query("arm != 'none'")
    assert f"Of the {len(augmented)} runs that crop or delete 30%, {below.sum()} end" in RESULTS.read_text()


def test_each_successor_has_the_rate_that_won_its_search_and_fresh_seeds(published):
    search, table = published["successors-tuning"].runs, published["successors"].runs
    won = search.loc[search.groupby("method.name")["dev"].idxmax()]
    assert set(zip(won["method.name"], won["train.lr"], strict=True)) == set(
        zip(table["method.name"], table["train.lr"], strict=True)
    )
    assert (len(search), len(table)) == (27, 45) and not set(search["seed"]) & set(table["seed"])
    assert "avg" not in search


@pytest.mark.slow
def test_a_studys_default_seeds_settle_its_main_claim_at_laptop_scale_if_seeds_can(verdicts):
    for study in runs.studies(PUBLISHED):
        if study["scale"] == "laptop" and study["source"]:
            arm = f"arms=[{study['arms'][0]['name']}]"
            [planned] = expand(Composer(), [f"study={study['name']}", "scale=laptop", arm])
            first = verdicts[study["name"], "Tiny"][0]
            is_settled = first["claim verdict"] not in ("inconclusive", "no verdict")
            assert planned.seeds == study["seeds"]
            assert is_settled or first["remark"] == "more seeds would not settle it"


def test_a_size_is_ours_beside_the_papers(verdicts):
    [crop] = [
        row
        for row in verdicts["augmentation", "Tiny"]
        if (row["higher"], row["lower"]) == ("None (SimCSE)", "Crop 30%")
    ]
    assert (float(crop["paper difference"]), crop["size"]) == (18.9, "smaller")
    assert "BERT-tiny trained for 300 steps, over 5 seeds" in crop["sentence"] and "gap is 18.9" in crop["sentence"]


def test_bold_is_the_best_value_and_those_that_cannot_be_told_from_it(published):
    means = published[TINY_DROPOUT].runs.groupby("arm")["dev"].mean()
    bold = re.findall(r"textbf\{([\d.]+)\}", (PUBLISHED / f"reports/{TINY_DROPOUT}.paper.tex").read_text())
    assert means.idxmax() == "p0.3" and bold == [f"{means[arm]:.1f}" for arm in ("p0.15", "p0.2", "p0.3")]
    said = (PUBLISHED / f"reports/{TINY_DROPOUT}.md").read_text()
    assert "is 0.3, with" in said and "cannot be told from 0.15 and 0.2" in said and "above 0.1 and below 0.5" in said


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_table_fits_an_acl_paper_and_one_column_where_the_papers_does():
    texts = {path.name: path.read_text() for path in PUBLISHED.glob("reports/*.paper.tex")}
    page = r"\documentclass[11pt,twocolumn]{article}\usepackage[a4paper,margin=2.5cm,columnsep=0.6cm]{geometry}"
    start = page + r"\usepackage{booktabs}\begin{document}"
    Path("p.tex").write_text("\n".join([start, *texts.values(), r"\end{document}"]))
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "p.tex"], capture_output=True, check=True)
    assert not re.search(rb"Overfull|too large", done.stdout)
    assert not [name for name, text in texts.items() if "[U+" in text]
    wide = {re.split("[-.]", name)[0] for name, text in texts.items() if "table*" in text}
    assert wide == {"sts", "transfer", "successors", "recipe_check"}


@pytest.mark.slow
def test_the_successors_first_steps_are_repeated(published, real_data):
    """RankCSE is left out, since its teacher's weights are not published."""
    methods = "method=esimcse,consert,mirror,promptbert,mixcse,arccse,gaussian"
    start = ["train.lr=3e-4", "train.max_steps=10", "train.decay_steps=300", "seed=100", "precision=fp32"]
    again = experiments.train("scale=laptop", methods, *start, f"data.dir={real_data}", "report=false")
    for run in again.ranked():
        stored = published["successors-tuning"].best(f"method.name={run['method.name']}", "train.lr=3e-4")
        assert run.steps()[2].loss == pytest.approx(stored.steps()[2].loss, rel=1e-2)


@pytest.mark.slow
def test_a_laptop_cell_is_repeated_by_its_reports_command(simcse, real_data):
    command = (PUBLISHED / f"reports/{TINY_DROPOUT}.md").read_text().splitlines()[-1]
    own = ["arms=[p0.1]", "seeds=[0]", f"data.dir={real_data}", "output_dir=again", "report=false", "threads=2"]
    keys = tuple(override.partition("=")[0] + "=" for override in own)
    simcse(*(word for word in shlex.split(command)[1:] if not word.startswith(keys)), *own)
    [again] = runs.results("again")
    published = folder_of(again).result()  # found by the hash of its settings, model and data
    tolerance = float(re.search(r"within \*\*([\d.]+)\*\*", RESULTS.read_text())[1])
    for at in ("start", "best", "last"):
        assert again[at]["dev"] == pytest.approx(published[at]["dev"], abs=tolerance)
