"""outputs/published regenerates exactly, is fit to share, and holds the figures that the manual quotes."""

import re
import shlex
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import runs
import scipy

import experiments
from experiments.analysis.claims import judge_study
from experiments.analysis.comparing import Comparer
from experiments.analysis.prefixes import follows_the_paper, independent_runs
from experiments.analysis.rows import claim_rows
from experiments.config.compose import Composer
from experiments.config.keys import OPTIMISER, values_with
from experiments.identity import identity_of
from experiments.planning.expand import expand
from experiments.records.hashing import digest
from experiments.records.store import Store
from experiments.report.study_files import ONLY_LINKED
from simcse_core.data.task_catalog import TEST_TASKS

ROOT = Path(__file__).resolve().parents[1]
PUBLISHED = ROOT / "outputs/published"
REPORTS = PUBLISHED / "reports"
README, RECIPE, RESULTS = ROOT / "README.md", ROOT / "docs/recipe.md", ROOT / "docs/results.md"
TINY_DROPOUT, STEADY_STS, LONG_CROP = "dropout-cc91e8b28af1", "sts-a6bace86d681", "replication-e87ffb09e35c"
NUMBER = r"\d+\.\d+"
SCORE, GAP = rf"{NUMBER} ± {NUMBER}", rf"[+-]{NUMBER} \[.*?\]"


@pytest.fixture(scope="module")
def published():
    return experiments.load(PUBLISHED)


def tables(folder):
    return {path.name: path.read_text() for kind in ("md", "tex", "csv") for path in folder.glob(f"reports/*.{kind}")}


def rows_in(text):
    """Split each line of a Markdown table into its cells."""
    lines = [line.replace("\\", "") for line in text.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def reports_linked_in(text):
    return set(re.findall(r"published/reports/([\w-]+)\.md", text))


def text_of(reports):
    return "".join((REPORTS / f"{name}.md").read_text() for name in reports)


def test_the_tables_are_regenerated_exactly(simcse, no_images):
    copy = Path(shutil.copytree(PUBLISHED, "outputs/published", ignore=shutil.ignore_patterns("reports")))
    simcse("report", copy)
    assert tables(copy) == tables(PUBLISHED) != {}


def test_every_stored_config_validates_and_still_hashes_to_its_cells_id():
    contents = ("model", "model.own_head", "augmenter", "method", "data.train", "data.dev", "data.post", "processes")
    for result in (folder.result() for folder in Store(PUBLISHED).folders()):
        fingerprints = {key: value for key, value in result.identity.items() if key in contents}
        assert digest(identity_of(result.config, fingerprints)) == result.id


def test_every_run_is_in_a_table_that_the_manual_links(published):
    assert set(published.runs["cell"]) == {result["id"] for result in runs.results(PUBLISHED)}
    assert reports_linked_in(RESULTS.read_text() + RECIPE.read_text()) == set(published)


def test_the_record_is_small_and_has_no_weights_or_absolute_paths():
    files = [path for name in ("runs", "studies", "gold") for path in (PUBLISHED / name).rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".jsonl", ".npz"}
    reports = [path for kind in ("png", "md", "tex", "csv") for path in REPORTS.rglob(f"*.{kind}")]
    reports = [path for path in reports if not path.name.endswith(ONLY_LINKED)]  # git leaves those out
    assert sum(path.stat().st_size for path in [*files, *reports]) < 25e6
    assert not [path for path in files if path.suffix == ".json" and re.search(r'["=]/\w', path.read_text())]


def test_the_manual_gives_every_verdict_on_the_papers_claims_and_links_its_report(published):
    with_own_tables = ("replication", "successors", "views", "adapt", "backward")
    stated = {
        (row[0], *link)
        for row in rows_in(RESULTS.read_text())
        for link in re.findall(r"\[([^]]+)\]\(\S+/reports/([\w-]+)\.md\)", " ".join(row))
        if not link[1].startswith(with_own_tables)
    }
    judged = {
        (claim["claim"], claim["claim verdict"], name)
        for name in published
        if not name.startswith(with_own_tables)
        for claim in published[name].claims.to_dict("records")
    }
    assert stated == judged


@pytest.mark.parametrize("page", [README, RESULTS], ids=lambda page: page.name)
def test_each_row_of_scores_in_the_manual_is_in_the_reports(published, page):
    """A row is an arm's label and its score, then perhaps a gap and its verdict, and the paper's figure."""
    reported = rows_in(text_of(published))

    def is_reported(label, cells):
        return any(label in " ".join(row) and set(cells) - {""} <= set(row) for row in reported)

    quoted = [row for row in rows_in(page.read_text()) if re.search(SCORE, " ".join(row))]
    assert quoted
    for label, *cells in quoted:
        score = next(i for i, cell in enumerate(cells) if re.fullmatch(SCORE, cell))
        gap = next((i for i, cell in enumerate(cells) if re.fullmatch(GAP, cell)), len(cells))
        assert is_reported(label, cells[score:gap]) and is_reported(label, cells[gap:]), label


@pytest.mark.parametrize("page", [README, RESULTS], ids=lambda page: page.name)
def test_the_headline_table_has_every_arm_that_has_a_run_and_its_count_of_seeds(published, page):
    reported = [
        row for row in rows_in(text_of(["replication"])) if row[0] in set(published["replication"].runs["label"])
    ]
    quoted = {row[0]: row for row in rows_in(page.read_text())}
    assert reported
    for label, seeds, score, paper, *_ in reported:
        assert {seeds.split()[0], score, paper} <= set(quoted[label]), label


def test_each_figure_in_a_finding_is_in_the_reports_that_it_links():
    """A list item that links no report is checked against those of its section."""
    for section in RESULTS.read_text().split("\n## "):
        for finding in section.split("\n- ") if reports_linked_in(section) else []:
            source = text_of(reports_linked_in(finding) or reports_linked_in(section))
            assert set(re.findall(NUMBER, finding)) <= set(re.findall(NUMBER, source)), finding


def test_the_recipes_scores_are_those_of_all_their_fresh_seeds(published):
    steady = pd.concat([published["steady_check"].runs, published[STEADY_STS].runs.query("arm == 'unsup_bert'")])
    expected = [
        [f"{scores.mean():.1f} ± {scores.std():.1f} ({scores.count()} seeds)" for scores in (own["dev"], own["avg"])]
        for own in (steady, published["recipe_check"].runs)
    ]
    assert [row[1:] for row in rows_in(RECIPE.read_text()) if re.search(SCORE, row[1])] == expected


def test_the_manual_says_how_often_the_gradient_fell_below_the_clip(published):
    history = published["dropout"].history.dropna(subset="grad_norm")
    below = (history["grad_norm"] < 1e-4).groupby(history["arm"]).mean()
    assert {f"{share:.0%}" for share in below if share} == set(re.findall(r"\d+%", RECIPE.read_text()))


def test_the_manual_quotes_the_leans_that_its_command_prints(simcse):
    page = (ROOT / "docs/adapting.md").read_text()
    [command] = re.findall(r"^simcse (compare .*)", page, re.MULTILINE)
    out = simcse(*command.replace("outputs/published", str(PUBLISHED)).split()).out
    adapted, untrained = re.search(r"Lean to shared words +\S+ +(\S+) +(\S+)", out).groups()
    assert f"from {untrained} to {adapted}" in page


def best_score(run):
    return run.dev


def mean_of_last_quarter(run):
    scores = pd.Series({row["step"]: row["dev"] for row in runs.Folder(Path(run.folder)).history() if "dev" in row})
    return scores[scores.index >= 0.75 * scores.index.max()].mean()


@pytest.mark.parametrize(
    ("recipe", "search", "criterion"),
    [("fast", "recipe", best_score), ("steady", "steady_search", mean_of_last_quarter)],
)
def test_a_recipe_is_the_best_trial_of_its_whole_search(published, recipe, search, criterion):
    [planned] = expand(Composer(), [f"study={search}", "scale=short"])
    [stored] = [study for study in runs.studies(PUBLISHED) if study["name"] == search]
    assert [arm.overrides for arm in planned.arms] == [arm["overrides"] for arm in stored["arms"]]
    best = max(published[search].ranked(), key=criterion).result.config
    shipped = Composer().compose(["scale=short", f"recipe={recipe}"]).config
    decay_steps = shipped.train.decay_steps or shipped.train.max_steps
    assert values_with(OPTIMISER, shipped) | {"train.decay_steps": decay_steps} == values_with(OPTIMISER, best)


def test_each_successor_has_the_rate_that_won_its_search_and_fresh_seeds(published):
    search, table = published["successors-tuning"].runs, published["successors"].runs
    won, columns = search.loc[search.groupby("method.name")["dev"].idxmax()], ["method.name", "train.lr"]
    assert set(won[columns].itertuples(index=False)) == set(table[columns].itertuples(index=False))
    assert not set(search["seed"]) & set(table["seed"]) and "avg" not in search


def test_only_the_papers_model_and_optimiser_make_a_prefix(published):
    prefixes = {
        name
        for name, study in published.studies.items()
        if any(follows_the_paper(study.record, arm) for arm in study.record.arms)
    }
    assert prefixes == {"replication", LONG_CROP, "trajectory"}


def crop_scores_by_step(study):
    return study.history.query("arm == 'crop_both' and seed == 0").set_index("step")["dev"].dropna()


def test_a_prefix_has_the_scores_of_a_longer_runs_first_steps(published):
    short, long = crop_scores_by_step(published["replication"]), crop_scores_by_step(published[LONG_CROP])
    assert list(short.index) == [0, 125, 250, 375, 500]
    assert list(long.loc[short.index]) == list(short)


def test_the_longer_crop_is_lowest_where_the_manual_says(published):
    trained = crop_scores_by_step(published[LONG_CROP]).drop(index=0)
    assert f"63.6 at step {trained.idxmin():,}," in RESULTS.read_text()
    assert trained.min() == pytest.approx(63.6, abs=0.1)


def test_a_run_that_is_no_prefix_is_not_set_beside_independent_runs(published):
    record = published.studies["replication"].record
    arm = record.arms[0]
    another_rate = arm.model_copy(update={"differs": arm.differs | {"train.lr": [1e-4, 3e-5]}})
    decays_sooner = arm.model_copy(update={"settings": arm.settings | {"train.decay_steps": 500}})
    assert len(independent_runs(record, arm)) == 4
    assert independent_runs(record, another_rate) == []
    assert independent_runs(record, decays_sooner) == []


def test_our_prefix_stands_beside_the_independent_runs_in_words_and_in_the_figure(published):
    study, theirs = published["replication"], [69.28, 72.89, 67.41, 72.79]  # at step 500
    ours = study.history.query("arm == 'p0.1' and step == 500")["dev"]
    low, high = scipy.stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    assert f"[{low:+.1f}, {high:+.1f}]" in " ".join(study.verdicts().notes)
    drawn = pd.DataFrame(study.chart("curves").spec["data"]["values"]).dropna(subset="Run")
    assert list(drawn.query("Step == 500")["Score"]) == theirs and drawn["Step"].max() == 500


def test_untrained_bert_matches_the_papers_table_5(published):
    run = published["sts"].best("arm=bert_first_last")
    table_5 = [39.70, 59.38, 49.67, 66.03, 66.19, 53.87, 62.06]
    assert [run[task] for task in TEST_TASKS] == pytest.approx(table_5, abs=0.02)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_table_fits_an_acl_paper_and_one_column_unless_it_has_test_sets():
    texts = {path.name: path.read_text() for path in REPORTS.glob("*.paper.tex")}
    page = r"\documentclass[11pt,twocolumn]{article}\usepackage[a4paper,margin=2.5cm,columnsep=0.6cm]{geometry}"
    start = page + r"\usepackage{booktabs}\begin{document}"
    Path("p.tex").write_text("\n".join([start, *texts.values(), r"\end{document}"]))
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "p.tex"], capture_output=True, check=True)
    assert not re.search(rb"Overfull|too large", done.stdout)
    has_tests = re.compile(r"Avg|_test").search
    assert not [name for name, text in texts.items() if "[U+" in text or ("table*" in text and not has_tests(text))]


@pytest.mark.slow
def test_a_studys_default_seeds_settle_its_main_claim_at_laptop_scale_if_seeds_can(published):
    """A user runs those seeds once, so the earlier look that two of our tables had is not counted here."""
    for study in published.studies.values():
        if study.record.scale == "laptop" and study.record.source:
            arm = f"arms=[{study.record.arms[0].name}]"
            [planned] = expand(Composer(), [f"study={study.record.name}", "scale=laptop", arm])
            first = claim_rows(judge_study(Comparer(replace(study, commands=[]))))[0]
            is_settled = first["claim verdict"] not in ("inconclusive", "no verdict")
            assert planned.seeds == study.record.seeds
            assert is_settled or "would not" in first["remark"]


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
    command = text_of([TINY_DROPOUT]).splitlines()[-1]
    own = ["arms=[p0.1]", "seeds=[0]", f"data.dir={real_data}", "output_dir=again", "report=false", "threads=2"]
    keys = tuple(override.partition("=")[0] + "=" for override in own)
    simcse(*(word for word in shlex.split(command)[1:] if not word.startswith(keys)), *own)
    [again] = runs.results("again")
    [stored] = [result for result in runs.results(PUBLISHED) if result["id"] == again["id"]]
    for at in ("start", "best", "last"):
        assert again[at]["dev"] == pytest.approx(stored[at]["dev"], abs=0.05)  # the tolerance in docs/results.md
