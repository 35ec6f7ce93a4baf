"""Pivots, the tables for a paper, the folder of `simcse paper`, and a report that redoes only what changed."""

import json
import re
import shutil
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import runs
from tex import compiled, complaints, needs_latex

import experiments
from experiments.report import build
from experiments.report.charts import vega
from experiments.report.latex import ARTICLE_PAGE
from experiments.report.paper.score_table import scores_in
from experiments.report.table import Table
from experiments.report.table_content import TableCell
from simcse_core import InputError

SWEEP = "sweep-dropout.p-train.lr"
STUDY = """
title: 100% of <i>mine</i>
margin: 90
arms:
  slow: {label: "Slow & $teady_1", overrides: [train.lr=1e-9], paper: 70.25}
  fast: {label: Fast, overrides: [train.lr=1e-2], paper: 80}
  crop: {label: Cropped by a third, overrides: [pairs=crop]}
claims:
  - {text: Slow wins, higher: slow, lower: [fast, crop]}
layout:
  blocks:
    - {title: "[Rate]", columns: [Low, High], rows: {Plain: [slow, fast], Cropped: [crop, null]}}
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory, quick, toy_data):
    folder = tmp_path_factory.mktemp("paper")
    (folder / "study").mkdir()
    (folder / "study/mine.yaml").write_text(STUDY)
    shared = [*quick, "train.max_steps=2", "seeds=[0,1]", f"output_dir={folder}/outputs"]
    shared += [f"data.dir={toy_data}", "data.corpus=null", "data.dev=stsb_dev"]
    experiments.train(*shared, "dropout.p=0.1,0", "train.lr=1e-2,1e-9")
    experiments.train(*shared, "study=mine", "arms=[slow,fast]", config_dir=folder)
    return folder / "outputs"


@pytest.fixture
def results(trained):
    return experiments.load(shutil.copytree(trained, "outputs"))


@pytest.mark.parametrize(
    ("rows", "columns", "metric"),
    [("dropout.p", "train.lr", "dev"), ("train.lr", "dropout.p", "uniformity"), ("arm", "seed", "last")],
)
def test_a_pivot_is_pandas_own(results, rows, columns, metric):
    ours = results[SWEEP].pivot(rows=rows, columns=columns, metric=metric).frame()
    theirs = results[SWEEP].runs.pivot_table(metric, rows, columns, sort=True)
    theirs = theirs.loc[ours.index] if rows == "arm" else theirs
    assert ours.to_numpy() == pytest.approx(theirs.to_numpy()) and list(ours.columns) == list(theirs.columns)


def test_the_command_filters_and_writes_each_format(simcse, results):
    words = ["table", "rows=train.lr", "metric=dev,alignment", "dropout.p=0", "seed=1", f"study={SWEEP}"]
    for suffix in ("csv", "md", "tex"):
        assert "(one seed per score)" in " ".join(simcse(*words, f"out=t.{suffix}").out.split())
    wanted = results[SWEEP].runs.query("`dropout.p` == 0 and seed == 1").sort_values("train.lr")
    assert pd.read_csv("t.csv").to_numpy() == pytest.approx(wanted[["train.lr", "dev", "alignment"]].to_numpy())
    assert f"**{wanted['alignment'].min():.3f}**" in Path("t.md").read_text()
    assert rf"\textbf{{{wanted['dev'].max():.1f}}}" in Path("t.tex").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["rows=dropout.p"], "Add train.lr to the rows or the columns"),
        (["rows=train.lr"], "Say which table, with study=NAME"),
        (["rows=dropout.p", "columns=lr", f"study={SWEEP}"], "Did you mean train.lr"),
        (["rows=dropout.p,train.lr", "metric=avg"], "was not scored on avg"),
        (["rows=dropout.p,train.lr", "dev>0"], "dev is a result"),
        (["rows=dropout.p,train.lr", "seed=7"], "No finished run"),
        (["rows=dropout.p", "columns=train.lr", "metric=dev,last"], "Give one metric"),
        (["rows=dropout.p,train.lr", "out=t.pdf"], "suffix"),
    ],
)
def test_a_pivot_that_cannot_be_made_says_why(simcse, results, words, message):
    assert message in simcse("table", *words, code=2).err


def test_a_study_has_its_own_layout_margin_and_labels(results, no_images):
    results.write_report()
    means = results["mine"].runs.groupby("arm")["dev"].mean()
    table = Path("outputs/reports/mine.paper.tex").read_text()
    shown = re.findall(r"\\textbf\{(-?[\d.]+)\}|\((\d+\.\d+)\)", table.replace("$-$", "-").partition("{Plain}")[2])
    assert ["".join(pair) for pair in shown[:4]] == [f"{means['slow']:.1f}", "70.25", f"{means['fast']:.1f}", "80.00"]
    assert "{Cropped}" not in table
    ran, not_run = results["mine"].claims.to_dict("records")
    assert (ran["verdict"], ran["paper difference"], ran["margin"]) == ("no difference that matters", -9.75, 90)
    assert not_run["lower"] == "Cropped by a third"
    assert f"is {abs(means['slow'] - means['fast']):.2f} " in ran["sentence"] and "over 2 seeds" in ran["sentence"]


def test_an_arm_with_a_failed_seed_is_never_the_best_and_its_caption_says_so(results):
    winner = results[SWEEP].runs.groupby("arm")["dev"].mean().idxmax()
    loser = results[SWEEP].runs.query("arm == @winner").nsmallest(1, "dev").iloc[0]
    runs.Folder(Path(loser["folder"])).fail("Out of memory")
    study = experiments.load()[SWEEP]
    pivot = study.pivot(rows="arm")
    assert {score.arm.name: score.standing for score in scores_in(pivot.blocks)}[winner] == "untested"
    assert re.search(f"Failed seeds.*“{winner}”", pivot.notes[0])
    assert not [note for note in study.verdicts().notes if f"in the arm “{winner}”" in note]


def test_a_word_among_swept_numbers_is_named_and_auto_keeps_its_place(quick, no_images):
    swept = ["train.max_grad_norm=0.001,1,null", "model.head=auto,keep", "train.max_steps=1", "report=true"]
    results = experiments.train(*quick, *swept)
    assert not results.report.problems and list(
        results.pivot(columns="model.head", rows="train.max_grad_norm").frame()
    ) == ["auto", "keep"]
    [said] = [note for note in results.verdicts().notes if note.startswith("The best")]
    assert "null" in said


def test_a_layout_that_names_no_arm_is_refused(simcse, quick):
    Path("conf/study").mkdir(parents=True)
    Path("conf/study/mine.yaml").write_text(STUDY.replace("[crop, null]", "[crops, null]"))
    assert "An arm in layout cannot be 'crops'" in simcse("train", "-cd", "conf", "study=mine", *quick, code=2).err


@needs_latex
@pytest.mark.parametrize("seed", range(3))
def test_tables_of_any_shape_and_text_fit_the_page(seed):
    rng, floats, score = np.random.default_rng(seed), [], TableCell("73.2 ± 0.4", 73.2)
    words = ["[x]", "50%", "a_b/c" * 9, "\u4e2d\u6587", "$", "Word", "*", "\\", "#~^"]
    for i, (rows, columns) in enumerate([(1, 13), (3, 2), (60, 3), (4, 25), (2, 5)]):
        lines = [[" ".join(rng.choice(words, rng.integers(1, 5))), *[score] * columns] for _ in range(rows)]
        headings = list(rng.choice(["0.001", "1e-05 / [a]", "first_last"], columns))
        table = Table(["key", *headings], lines, notes=words, latex_label=f"tab:{i}", latex_comments=["a\n\\bad"])
        floats += [table.latex(), replace(table, title=" ".join(words), text_columns=2).latex(ARTICLE_PAGE)]
        texts = [[" ".join(rng.choice(words, rng.integers(1, 4**j + 1))) for j in range(3)] for _ in range(rows)]
        floats += [Table(["a", "b", "c"], texts, text_columns=3, latex_label=f"tab:text{i}").latex(), r"\clearpage"]
    assert compiled("\n".join(floats)) == []


@needs_latex
def test_the_paper_folder_compiles_and_keeps_what_a_user_wrote(simcse, results):
    simcse("paper", "out=mine")
    assert complaints("mine/main.tex") == [] and Path("mine/main.pdf").exists()
    assert {path.name for path in Path("mine/tables").iterdir()} == {"mine.tex", f"{SWEEP}.tex"}
    assert all(b"/Subtype /Image" not in path.read_bytes() for path in Path("mine/figures").glob("*-curves.pdf"))
    results[SWEEP].write_paper("mine")  # its own files are replaced
    Path("mine/main.tex").write_text("My paper")
    with pytest.raises(InputError, match="or you have edited it"):
        results[SWEEP].write_paper("mine")
    assert Path("mine/main.tex").read_text() == "My paper"


def test_a_paper_folder_of_the_first_release_is_replaced_unless_it_was_edited(results, monkeypatch):
    monkeypatch.setattr("experiments.report.charts.printing.pdf_of", lambda _: b"")
    Path("old").mkdir()
    stored = {"format_version": 1, "files": {"main.tex": sha256(b"Ours").hexdigest()}}
    Path("old/.written.json").write_text(json.dumps(stored))
    Path("old/main.tex").write_text("Edited")
    with pytest.raises(InputError, match=r"main\.tex"):
        results[SWEEP].write_paper("old")
    Path("old/main.tex").write_text("Ours")
    assert r"\begin{document}" in results[SWEEP].write_paper("old").read_text()


def report_files():
    return {path: path.read_bytes() for path in Path("outputs/reports").rglob("*.*") if path.is_file()}


def of_the_sweep_alone():
    return next(folder for folder in runs.folders("outputs") if folder.result()["config"]["dropout"]["p"] == 0)


def other_predictions(_):
    arrays = (folder := of_the_sweep_alone()).arrays()
    np.savez(folder.path / "arrays.npz", **arrays | {"best.predictions": arrays["best.predictions"][::-1]})


def a_wrong_digit_in_the_cache(_):
    path = Path(f"outputs/reports/.cache/{SWEEP}.findings.json")
    path.write_text(path.read_text().replace("0", "1"))


CHANGES = {
    "nothing": (lambda _: None, 0),
    "a lost table": (lambda _: Path("outputs/reports/mine.md").unlink(), 0),
    "a lost run": (lambda _: shutil.rmtree(of_the_sweep_alone().path), 1),
    "a failed run": (lambda _: of_the_sweep_alone().fail("Out of memory"), 1),
    "other predictions": (other_predictions, 1),
    "a wrong digit in the cache": (a_wrong_digit_in_the_cache, 1),
    "another baseline": (lambda simcse: simcse("report", "baseline=dropout.p=0 train.lr=1e-9"), 1),
    "a lost study": (lambda _: next(Path("outputs/studies").glob("mine*")).unlink(), 0),
    "lost gold scores": (lambda _: shutil.rmtree("outputs/gold"), 2),
    "other code": (lambda _: None, 2),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_report_redoes_what_changed_and_equals_a_full_one(simcse, results, monkeypatch, name):
    monkeypatch.setattr(vega, "render", lambda chart: {"png": str(chart.spec).encode(), "pdf": b""})
    results.write_report(baseline="dropout.p=0 train.lr=0.01")
    redone, findings_of, (change, expected) = [], build.findings_of, CHANGES[name]
    monkeypatch.setattr(build, "findings_of", lambda *given: redone.append(given) or findings_of(*given))
    if name == "other code":
        monkeypatch.setattr("experiments.report.build.code_version", lambda: "edited")
    change(simcse)
    experiments.load().write_report()
    assert len(redone) == expected
    kept = report_files()
    shutil.rmtree("outputs/reports")
    experiments.load().write_report()
    assert report_files() == kept
