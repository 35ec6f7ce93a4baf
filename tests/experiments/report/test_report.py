import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import altair
import numpy as np
import pytest
import runs
from markdown_it import MarkdownIt
from scipy import stats

import experiments
from experiments.cli import main
from experiments.planning import resolve
from experiments.report import study_tables
from experiments.report.content import commands_of
from simcse_core.errors import InputError

ODD = ["<b>50%_&$</b>", "=1+1", "[x] </script> \\ ^~{|} é \u03b1 \u4e2d"]
STUDY = f"""
title: Odd <i>names</i>
source: Table 0
axis: train.lr
arms:
  '{ODD[0]}': {{overrides: [train.lr=0.01], paper: 80}}
  '{ODD[1]}': {{overrides: [train.lr=1e-9], paper: 70}}
  '{ODD[2]}': {{overrides: [train.lr=0.001], paper: 60}}
claims:
  - {{text: Training moves it, metric: uniformity, checkpoint: last, higher: '{ODD[0]}', lower: '{ODD[1]}'}}
  - {{text: The other way, metric: uniformity, checkpoint: last, higher: '{ODD[1]}', lower: '{ODD[0]}'}}
  - {{text: 100% <i>better</i>, higher: '{ODD[0]}', lower: '{ODD[1]}'}}
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory, quick, toy_data):
    folder = tmp_path_factory.mktemp("study")
    (folder / "study").mkdir()
    (folder / "study/odd.yaml").write_text(STUDY)
    real = [f"data.dir={toy_data}", "data.corpus=null", "data.dev=stsb_dev", f"output_dir={folder}/outputs"]
    assert main(["train", "-cd", str(folder), "study=odd", *quick, *real, "seeds=[0,1,2,3]", "report=true"]) == 0
    return folder / "outputs"


@pytest.fixture
def reports(trained):
    return Path(shutil.copytree(trained, "outputs")) / "reports"


def by_rate(rate):
    return [result for result in runs.results("outputs") if result["config"]["train"]["lr"] == rate]


def test_it_is_rebuilt_exactly_from_the_folders_alone_without_torch(reports):
    before = {path.name: path.read_bytes() for path in reports.glob("[!.]*.*")}
    for name in before:
        (reports / name).unlink()
    blocked = "import sys; sys.modules.update(transformers=None); from experiments.cli import main\n"
    subprocess.run(
        [sys.executable, "-c", blocked + "assert main(['report']) == 0 and 'torch' not in sys.modules"], check=True
    )
    assert {path.name: path.read_bytes() for path in reports.glob("[!.]*.*")} == before
    assert set(before) == {
        "index.html",
        "odd.md",
        "odd.tex",
        "odd.paper.tex",
        "odd.csv",
        "odd.runs.csv",
        "odd.claims.csv",
        "odd.claims.tex",
    }
    for name in ("score", "seeds", "curves", "gradients", "trajectories", "plane", "singular-values", "cosines"):
        assert (reports / f"figures/odd-{name}.pdf").read_bytes().startswith(b"%PDF")
        assert (reports / f"figures/odd-{name}.png").read_bytes().startswith(b"\x89PNG")


def test_the_numbers_are_those_of_the_runs_and_the_setting_is_stated(reports):
    row, text = runs.rows_of(reports / "odd.csv")[0], (reports / "odd.md").read_text()
    best, last = ([result[at]["dev"] for result in by_rate(0.01)] for at in ("best", "last"))
    found = [float(row[f"stsb_dev {key}"]) for key in ("mean", "sd", "paper", "last", "untrained")]
    assert found == pytest.approx(
        [np.mean(best), np.std(best, ddof=1), 80, np.mean(last), by_rate(0.01)[0]["start"]["dev"]]
    )
    assert (row["seeds"], row["steps"], row["recipe"], row["data"]) == ("4", "4", "paper", "corpus.txt")
    means = [float(row["stsb_dev mean"]) for row in runs.rows_of(reports / "odd.csv")]
    assert f"with the paper's: {stats.spearmanr(means, [80, 70, 60]).statistic:.2f}" in text
    assert "1 time in 6" in text
    assert "train.batch\\_size is 8, not 64" in text and re.search(r"corpus\.txt, not .*wiki1m", text)


def test_a_new_column_is_in_every_format(simcse, reports, monkeypatch, no_images):
    columns, cost = study_tables.dev_columns, study_tables.mean_column("Cost", "seconds", 4, note="in seconds")
    monkeypatch.setattr(study_tables, "dev_columns", lambda study: [*columns(study), cost])
    seconds = np.mean([result["seconds"] for result in by_rate(0.01)])
    texts = [simcse("report").out, *((reports / name).read_text() for name in ("odd.md", "odd.tex", "index.html"))]
    assert all(f"{seconds:.4f}" in text and "Cost: in seconds" in text for text in texts)
    assert float(runs.rows_of(reports / "odd.csv")[0]["seconds"]) == pytest.approx(seconds)


def test_the_page_lists_our_trials_apart(simcse, quick, reports, no_images):
    simcse("train", *quick, "study=steady_check", "arms=[steady]", "seed=0")
    simcse("train", *quick, "dropout.p=0,0.1", "-m", "report=true")
    menu = (reports / "index.html").read_text().partition("</nav>")[0]
    groups = [re.findall('data-study="(.*?)"', group) for group in menu.split('class="group"')[1:]]
    assert groups == [["odd"], ["sweep-dropout.p"], ["steady_check"]]


def test_a_learning_curve_is_shaded_from_the_lowest_seed_to_the_highest(reports):
    chart = experiments.load().chart("curves")
    last = [result["last"]["dev"] for result in by_rate(0.01)]
    [row] = [row for row in chart.spec["data"]["values"] if (row["Arm"], row["Step"]) == (ODD[0], 4)]
    found = [row[key] for key in ("Lowest", "Score", "Highest")]
    assert found == pytest.approx([min(last), np.mean(last), max(last)], rel=1e-4)


def test_a_point_of_the_plane_carries_its_spread_over_seeds(reports):
    chart = experiments.load().chart("plane")
    for name in ("Alignment", "Uniformity"):
        sd = np.std([result["best"][name.lower()] for result in by_rate(0.01)], ddof=1)
        assert chart.spec["data"]["values"][0][f"{name} sd"] == pytest.approx(sd, rel=1e-4)


def test_every_chart_is_valid_and_gives_an_arm_one_colour(reports):
    colours = set()
    for chart in experiments.load().write_report().studies["odd"].charts:
        (altair.FacetChart if "facet" in chart.spec else altair.LayerChart).from_dict(chart.spec)
        for encoding in (layer.get("encoding", {}) for layer in chart.spec.get("layer", [])):
            if (colour := encoding.get("color", {})).get("field") == "Arm":
                colours |= set(zip(colour["scale"]["domain"], colour["scale"]["range"], strict=True))
    assert sorted(arm for arm, _ in colours) == sorted(ODD)


def test_the_command_to_regenerate_names_the_data_that_a_variable_gave(simcse, quick, toy_data, monkeypatch, no_images):
    monkeypatch.setenv("SIMCSE_DATA", str(toy_data))
    simcse("train", *quick, "data.corpus=null", "seeds=[0,1]", "train.max_steps=1", "report=true")
    command = Path("outputs/reports/sweep-seed.md").read_text().splitlines()[-1]
    assert str(toy_data) not in command and "2 already finished" in simcse(*shlex.split(command)[1:]).out
    monkeypatch.delenv("SIMCSE_DATA")  # the Hub's data is not taken in its place
    assert "SIMCSE_DATA" in simcse(*shlex.split(command)[1:], code=2).err


@pytest.mark.parametrize("typed", [[], ["precision=auto"], ["++precision=auto"], ["eval.precision=fp32"]])
@pytest.mark.parametrize(("first", "second"), [("fp32", "bf16"), ("bf16", "fp32")])
def test_the_printed_commands_train_the_same_cells_where_auto_is_another_precision(
    simcse, quick, monkeypatch, no_images, typed, first, second
):
    without_precision = [word for word in quick if not word.startswith("precision=")]
    monkeypatch.setattr(resolve, "best_precision", lambda _: first)
    simcse("train", *without_precision, *typed, "seeds=[0,1]", "train.max_steps=1", "report=true")
    to_regenerate = Path("outputs/reports/sweep-seed.md").read_text().splitlines()[-1]
    of_status = simcse("status").out.splitlines()[1]
    with pytest.raises(InputError, match="kept no model") as error:
        experiments.load().best().model()
    to_keep_the_model = str(error.value).partition("keep it: ")[2]

    monkeypatch.setattr(resolve, "best_precision", lambda _: second)
    for command in (to_regenerate, of_status, to_keep_the_model):
        simcse(*shlex.split(command)[1:])
    assert [result["config"]["precision"] for result in runs.results("outputs")] == [first, first]


@pytest.mark.parametrize("arms", ["arms=[a,b]", "arms=[a]"])
def test_the_command_to_regenerate_leaves_the_precision_to_arms_that_set_it(simcse, quick, no_images, arms):
    Path("conf/study").mkdir(parents=True)
    Path("conf/study/mine.yaml").write_text(
        "arms: {a: {overrides: [precision=fp32]}, b: {overrides: [precision=bf16]}}"
    )
    without_precision = [word for word in quick if not word.startswith("precision=")]
    simcse("train", *without_precision, "-cd", "conf", "study=mine", arms, "seed=0", "report=true")
    command = Path("outputs/reports/mine.md").read_text().splitlines()[-1]
    assert f"{len(runs.results('outputs'))} already finished" in simcse(*shlex.split(command)[1:]).out


def test_a_line_break_in_a_value_does_not_split_the_command(simcse, quick, toy_data, monkeypatch):
    monkeypatch.setenv("SIMCSE_DATA", str(toy_data))
    template = "model.template='task\nquery: {text}'"
    for seeds in ("seeds=[0]", "seeds=[1]"):
        simcse("train", *quick, "study=dropout", "arms=[p0]", template, seeds)
    commands = [shlex.split(command) for command in commands_of(experiments.load().studies["dropout"])]
    data = "data.dir=${oc.env:SIMCSE_DATA}"
    assert [words[-3:] for words in commands] == [[template, f"seeds=[{seed}]", data] for seed in (0, 1)]


def test_verdicts_and_their_intervals(reports):
    assert min(r["last"]["uniformity"] for r in by_rate(0.01)) > max(r["last"]["uniformity"] for r in by_rate(1e-9))
    holds, reverses, dev = runs.rows_of(reports / "odd.claims.csv")
    assert (holds["verdict"], reverses["verdict"], holds["on"]) == (
        "holds",
        "reverses",
        "uniformity on STS-B dev, last step",
    )
    paired = [
        a["best"]["dev"] - b["best"]["dev"]
        for a, b in zip(*(sorted(by_rate(r), key=lambda x: x["config"]["seed"]) for r in (0.01, 1e-9)), strict=True)
    ]
    assert float(dev["difference"]) == pytest.approx(np.mean(paired))
    assert float(dev["high"]) - float(dev["low"]) > 2 * 1.96 * stats.sem(paired)


def test_a_baseline_leaves_the_studys_own_verdicts_alone(simcse, reports):
    before = runs.rows_of(reports / "odd.claims.csv")
    simcse("report", f"baseline={ODD[1]}")
    simcse("report")  # it is remembered
    after = runs.rows_of(reports / "odd.claims.csv")
    assert after[:3] == before and len(after) == 5


def test_gaps_show_and_one_seed_gives_no_verdict(simcse, reports, no_images):
    gone = [folder for folder in runs.folders("outputs") if folder.result()["config"]["train"]["lr"] == 0.01][1:]
    for folder in gone:
        (folder.path / "result.json").unlink()
    assert "one seed" in simcse("report").out
    assert {row["verdict"] for row in runs.rows_of(reports / "odd.claims.csv")} == {"no verdict"}
    gone[0].fail("Out of memory")
    simcse("report")
    assert all(
        "1 (1 failed, 2 missing)" in (reports / name).read_text() for name in ("odd.md", "odd.tex", "index.html")
    )
    assert "Out of memory" in (reports / "odd.md").read_text()


def keep_only_the_best_steps_arrays():
    for folder in runs.folders("outputs"):
        kept = {name: array for name, array in folder.arrays().items() if name.startswith("best.")}
        np.savez(folder.path / "arrays.npz", **kept)


def test_a_run_that_selected_its_last_step_needs_no_arrays_of_that_step(simcse, quick):
    Path("conf/study").mkdir(parents=True)
    Path("conf/study/odd.yaml").write_text(STUDY)
    simcse("train", "-cd", "conf", "study=odd", *quick, "seeds=[0,1]", "eval.every=4")
    before = experiments.load("outputs").claims
    keep_only_the_best_steps_arrays()
    assert "no verdict" not in set(before["verdict"]) and experiments.load("outputs").claims.equals(before)


def test_a_run_without_the_last_steps_arrays_loses_only_the_verdicts_on_that_step(simcse, reports, no_images):
    before = runs.rows_of(reports / "odd.claims.csv")
    keep_only_the_best_steps_arrays()
    assert "no stored predictions of the last step" in simcse("report").out
    after = runs.rows_of(reports / "odd.claims.csv")
    assert [row["verdict"] for row in after[:2]] == ["no verdict"] * 2
    assert after[2]["difference"] == before[2]["difference"] and after[2]["verdict"] != "no verdict"


def test_names_stay_text_in_markdown_and_csv(reports):
    html = MarkdownIt("commonmark").enable("table").render((reports / "odd.md").read_text())
    assert "<td>&lt;b&gt;50%_&amp;$&lt;/b&gt;</td>" in html and "<td>=1+1</td>" in html and "<i>" not in html
    assert [row["arm"] for row in runs.rows_of(reports / "odd.csv")] == [ODD[0], "'=1+1", ODD[2]]
    assert runs.rows_of(reports / "odd.claims.csv")[0]["lower"] == "'=1+1"


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext")
def test_the_latex_compiles_and_names_stay_text(reports):
    Path("p.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{outputs/reports/odd}"
        r"\input{outputs/reports/odd.claims}\input{outputs/reports/odd.paper}\end{document}"
    )
    done = subprocess.run(["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "p.tex"], capture_output=True)
    assert done.returncode == 0, done.stdout.decode(errors="replace")
    text = subprocess.run(["pdftotext", "-layout", "p.pdf", "-"], capture_output=True, text=True).stdout.replace(
        " ", ""
    )
    assert "=1+1" in text and "<b>50%" in text and "&$</b>" in text and "U+4E2D" in text
    assert b"too wide" not in done.stdout.partition(b"odd.paper.tex")[0]  # the paper's table is made for ACL's page


def test_a_table_merged_from_different_processors_says_so(simcse, reports, no_images):
    assert "different processors" not in (reports / "odd.md").read_text()
    machines = [{"device": "NVIDIA A100", "cpu": "X"}, {"device": "NVIDIA A100", "cpu": "Y"}]
    machines += [{"device": "cpu", "cpu": "X"}] * 10
    for folder, machine in zip(runs.folders("outputs"), machines, strict=True):
        (folder.path / "result.json").write_text(json.dumps(folder.result() | {"hardware": machine}))
    simcse("report")
    assert "2 on NVIDIA A100; 10 on X" in (reports / "odd.md").read_text()


def test_a_tuning_grid_chooses_on_dev_and_judges_on_the_test_sets(simcse, quick, toy_data):
    Path("mine/study").mkdir(parents=True)
    Path("mine/study/fair.yaml").write_text(
        "grid: {train.lr: [1e-4, 1e-2]}\ntasks: [sts16, sts13]\narms: {a: {}, b: {overrides: [pairs=crop]}}\n"
        "claims: [{text: b wins, higher: b, lower: a}]\n"
    )
    real = [f"data.dir={toy_data}", "data.dev=stsb_dev", "seeds=[0,1]"]
    simcse("train", "-cd", "mine", "study=fair", *quick, *real)

    def chosen_test_score(pairs):
        cells = [[r for r in by_rate(rate) if r["config"]["pairs"]["name"] == pairs] for rate in (1e-4, 1e-2)]
        best = max(cells, key=lambda results: sum(r["best"]["dev"] for r in results))
        return np.mean([r["scores"][task] for r in best for task in ("sts16", "sts13")])

    [claim] = experiments.load().claims.to_dict("records")
    assert len(runs.results("outputs")) == 8 and claim["on"] == "the mean of STS16, STS13, selected checkpoint"
    assert claim["difference"] == pytest.approx(chosen_test_score("crop") - chosen_test_score("dropout"))
    lost = runs.folders("outputs")[0]
    (lost.path / "result.json").unlink()
    for diverged in (False, True):  # a point that ran out of memory might have won; one that diverged has lost
        lost.fail("It failed", diverged=diverged)
        assert (experiments.load().claims["remark"][0] != "the tuning grid is not finished") == diverged


def test_a_copy_that_lacks_a_part_says_which(simcse, reports, no_images):
    shutil.rmtree("outputs/gold")
    assert re.search(r"gold/\w+.json is missing", simcse("report").out)


def test_stored_runs_are_logged_later_with_table_verdicts_and_figures(simcse, reports, monkeypatch):
    import wandb

    monkeypatch.setitem(os.environ, "WANDB_MODE", "offline")
    for folder in runs.folders("outputs"):
        if folder.result()["config"]["seed"] > 0:
            shutil.rmtree(folder.path)
    for _ in range(2):
        assert "wandb sync" in simcse("log", "outputs").out
    wandb.teardown()
    *cells, study = sorted(runs.read_wandb("outputs"), key=lambda run: run["job_type"])
    assert {run["summary"]["best/stsb_dev"] for run in cells} == {r["best"]["dev"] for r in runs.results("outputs")}
    assert len(cells) == 3 and all(len(run["history"]) == 4 for run in cells)
    assert len(list(study["path"].rglob("*.png"))) == 8 and len(list(study["path"].rglob("*.table.json"))) == 2

    simcse("dashboard")
    workspace = Path("outputs/wandb/workspace-odd.json").read_text()
    sections = json.loads(workspace)["section"]["panelBankConfig"]["sections"]
    panels = [panel for section in sections for panel in section["panels"]]
    assert len({panel["viewType"] for panel in panels}) == 4
    for panel in sections[0]["panels"]:  # every curve is one that is really logged
        assert panel["config"]["groupBy"].startswith("arm") and panel["config"]["metrics"][0] in cells[0]["history"][-1]
    assert all(run["config"]["cell"] in workspace for run in cells)
