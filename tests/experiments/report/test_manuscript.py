"""The ablation table, costs, LaTeX labels, the figures of seeds and of data, and the appendix."""

import json
import re
import shutil
from pathlib import Path

import altair
import numpy as np
import pytest
import runs
import toys
from safetensors.numpy import load_file
from tex import compiled, complaints, needs_latex, text_of

import experiments
from experiments.analysis.stats import Difference
from experiments.config.keys import SETTING, values_with
from experiments.report import study_tables
from experiments.report.charts import parts, printing, vega
from experiments.report.manuscript import settings
from simcse_core import InputError

SWEEP = "sweep-data.rows-pairs"
STUDY = r"""
title: Heat & $cold
tuning: {seeds: [100], search: {train.lr: [1e-2, 1e-3]}}
arms:
  base: {label: Base, latex: 'Naïve, $\tau = 0.05$'}
  hot: {label: '$\tau = 1$', overrides: [loss.temperature=1]}
claims:
  - {text: Heat helps, higher: hot, lower: base}
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory, quick):
    """A user's own studies: one that is tuned with pruning and judged on a test set, and a sweep over the rows."""
    folder = tmp_path_factory.mktemp("manuscript")
    (folder / "study").mkdir()
    (folder / "study/heat.yaml").write_text(STUDY)
    (folder / "mine.txt").write_text("\n".join(toys.SENTENCES[:64]))
    for seed, name in enumerate(("dev", "held")):
        pairs = "".join(f"{a},{b},{int(score > 2.5)}\n" for a, b, score in toys.scored_pairs(160, seed))
        (folder / f"{name}.csv").write_text(f"sentence1,sentence2,label\n{pairs}")
    own = [f"data.corpus={folder}/mine.txt", f"data.dev={folder}/dev.csv", f"data.test={folder}/held.csv"]
    shared = [*quick, *own, "seeds=[0,1]", f"output_dir={folder}/outputs"]
    experiments.train(*shared, "study=heat", "prune=true", config_dir=folder)
    experiments.train(*shared, "data.rows=16,null", "pairs=dropout,crop", "baseline=untrained")
    return folder / "outputs"


@pytest.fixture
def outputs(trained):
    return Path(shutil.copytree(trained, "outputs"))


def rows_of(table):
    header, *rows = table.grid()
    return [cell.text for cell in header], {row[0].text: row[1:] for row in rows}


def runs_of(temperature):
    """Return the folders of one arm of the tuned study and of its search, by seed."""
    cells = set(experiments.load().only("heat", "heat-tuning").runs["cell"])
    found = [folder for folder in runs.folders("outputs") if folder.result()["id"] in cells]
    found = [folder for folder in found if folder.result()["config"]["loss"]["temperature"] == temperature]
    return {folder.result()["config"]["seed"]: folder for folder in found}


def set_pace(folder, seconds, threads=1):
    result = folder.result()
    folder.write_result(result | {"seconds_per_step": seconds, "hardware": result["hardware"] | {"threads": threads}})


@pytest.mark.parametrize(("p", "stars"), [(0.01, 6), (0.03, 0)])
def test_the_differences_and_marks_are_the_reports_own(outputs, monkeypatch, no_images, p, stars):
    monkeypatch.setattr(Difference, "p_value", lambda _: p)  # three arms at 0.03 do not survive Holm's correction
    results, baseline = experiments.load()[SWEEP], "data.rows=16 pairs=dropout"
    results.write_report(baseline)
    header, rows = rows_of(results.ablation())
    assert next(iter(rows)) == baseline and len(results.claims) == 6
    for claim in results.claims.to_dict("records"):
        at = header.index(claim["on"].partition(",")[0])
        gap, interval = rows[claim["higher"]][at : at + 2]
        assert (gap.value, gap.has_star) == (claim["difference"], claim["verdict"] in ("better", "worse"))
        assert interval.text == f"[{claim['low']:+.2f}, {claim['high']:+.2f}]"
    assert Path(f"outputs/reports/{SWEEP}.ablation.tex").read_text().count("$^*$") == stars


def test_a_tuned_study_is_set_against_the_arm_of_its_claims_on_the_test_set(outputs):
    header, rows = rows_of(experiments.load()["heat"].ablation())
    base, hot = ([runs_of(t)[seed].result()["scores"]["held.csv"] for seed in (0, 1)] for t in (0.05, 1))
    assert header[:4] == ["Arm", "dev.csv", "held.csv", "\u0394"]
    assert [cell.value for cell in rows[r"$\tau = 1$"][1:3]] == pytest.approx(
        [np.mean(hot), np.mean(hot) - np.mean(base)]
    )


def test_the_untrained_model_is_a_row_if_it_was_scored_and_else_a_column(outputs):
    results = experiments.load()
    header, rows = rows_of(results[SWEEP].ablation())
    [untrained] = [result for result in runs.results("outputs") if not result["config"]["train"]["max_steps"]]
    at = header.index("held.csv") - 1
    start, *others = rows.values()
    assert start[at].value == untrained["scores"]["held.csv"] and start[-1].value == 0 and len(others) == 4
    assert all(row[at + 1].value == pytest.approx(row[at].value - start[at].value) for row in others)
    header, rows = rows_of(results["heat"].ablation("untrained"))
    assert header[1] == "Untrained" and [row[0].value for row in rows.values()] == [untrained["best"]["dev"]] * 2


def test_the_command_writes_an_ablation_or_says_why_not(simcse, outputs):
    simcse("table", "study=heat", "baseline=hot", "out=t.csv")
    assert [row["Arm"] for row in runs.rows_of("t.csv")] == [r"$\tau = 1$", "Base"]
    assert "study=NAME" in simcse("table", "baseline=hot", code=2).err
    assert "Leave out seed=0, rows" in simcse("table", "study=heat", "baseline=hot", "rows=arm", "seed=0", code=2).err
    assert "'base', 'hot'" in simcse("table", "study=heat", "baseline=warm", code=2).err


def test_a_cost_counts_stopped_points_and_never_mixes_machines(outputs, monkeypatch):
    base, hot = runs_of(0.05), runs_of(1)
    for folder, seconds, threads in [(base[0], 1, 1), (base[1], 3, 1), (hot[0], 5, 1), (hot[1], 0.1, 8)]:
        set_pace(folder, seconds, threads)
    set_pace(base[100], 4)
    set_pace(hot[100], 0.1, threads=8)
    table = experiments.load()["heat"].pivot(rows="arm", metric=["cost", "tuning"])
    # A run has 4 steps. Of an arm's two points, one was stopped at step 2.
    assert table.frame().to_dict("list") == {"Cost (s)": [4 * 1, 4 * 5], "Tuning (s)": [6 * 1, 6 * 5]}
    assert "with 1 thread" in table.notes[0] and "left out (1)" in table.notes[0]

    with monkeypatch.context() as patch:  # as if the search were over a key that changes the pace
        patch.setattr("experiments.analysis.costs.role_of", lambda _: SETTING)
        tuning = experiments.load()["heat"].pivot(rows="arm", metric="tuning").frame()["Tuning (s)"]
    assert list(tuning) == [4 * 4 + 2 * 1, 6 * 5]

    set_pace(hot[0], 0.1, threads=8)
    next(outputs.glob("studies/heat-tuning-*")).unlink()
    table = experiments.load()["heat"].ablation()
    assert [[cell.text for cell in row[-2:]] for row in table.cells] == [["4.0", "-"], ["-", "-"]]
    assert "its time is not known" in table.notes[0]


def test_only_the_latex_field_is_typeset_as_maths(outputs, no_images):
    experiments.load().write_report()
    for suffix in ("tex", "paper.tex", "ablation.tex"):
        source = Path(f"outputs/reports/heat.{suffix}").read_text()
        assert r"\i}}ve, $\tau = 0.05$" in source and not re.search(r"^[^%].*\$\\tau = 1", source, re.MULTILINE)
    assert "0.05$" not in Path("outputs/reports/heat.md").read_text() + Path("outputs/reports/heat.csv").read_text()


def test_a_latex_label_renames_no_study_and_a_wrong_one_is_refused_or_left_out(simcse, outputs, quick, caplog):
    [path] = [path for path in outputs.glob("studies/heat-*") if "tuning" not in path.name]
    record = experiments.load().studies["heat"].record
    assert record.model_copy(update={"latex_labels": {}}).file_name() == path.name
    path.write_text(json.dumps(json.loads(path.read_text()) | {"latex_labels": {"base": r"\input{notes}"}}))
    source = experiments.load()["heat"].ablation().latex()
    assert r"\input" not in source and "{Base}" in source and r"\input is not allowed" in caplog.text
    Path("conf/study").mkdir(parents=True)
    Path("conf/study/heat.yaml").write_text(STUDY.replace("0.05$", "0.05"))
    assert "closing $ is missing" in simcse("train", "-cd", "conf", "study=heat", *quick, code=2).err


def test_a_column_of_an_unknown_metric_is_refused(outputs, monkeypatch):
    monkeypatch.setattr(study_tables, "dev_columns", lambda _: [study_tables.mean_column("Align", "alignmnet")])
    with pytest.raises(InputError, match=r"alignmnet.*alignment"):
        experiments.load()["heat"].table()


def test_the_figure_of_seeds_shows_each_run_on_the_set_that_judges_it(outputs):
    spec = experiments.load()["heat"].chart("seeds").spec
    wanted = [[runs_of(t)[seed].result()["scores"]["held.csv"] for seed in (0, 1)] for t in (0.05, 1)]
    assert np.array([row["Seeds"] for row in spec["data"]["values"]]) == pytest.approx(np.array(wanted))


def test_the_score_against_the_rows_has_a_curve_for_each_construction_on_a_log_axis(outputs):
    results = experiments.load()[SWEEP]
    chart = results.chart("data")
    altair.LayerChart.from_dict(chart.spec)
    means = results.runs.groupby(["pairs.name", "train_rows"])["dev"].mean()
    wanted = {(f"pairs={pairs}", rows): mean for (pairs, rows), mean in means.items()}
    assert {(row["Curve"], row["Rows"]): row["Score"] for row in chart.spec["data"]["values"]} == pytest.approx(wanted)
    assert chart.spec["encoding"]["x"]["scale"]["type"] == "log" and ("pairs=crop", 64) in wanted
    assert re.search(r"Steps are held equal.*\(4\).*\(0.5 to 2\).*does not read all", chart.caption)


def test_without_a_limit_on_steps_the_caption_says_that_epochs_are_equal(quick):
    chart = experiments.train(*quick, "train.max_steps=null", "data.rows=8,20", "method=simcse,mixcse").chart("data")
    assert re.search(r"one seed\. Epochs are held equal.*\(1\).*\(1 to 3\)", chart.caption)
    assert {row["Curve"] for row in chart.spec["data"]["values"]} == {"method=simcse", "method=mixcse"}


def test_a_curve_ends_where_its_own_data_does(quick):
    Path("few.csv").write_text("sent0,sent1\n" + "".join(f"{n} dogs,{n} cats\n" for n in range(12)))
    swept = ["data.rows=8,16,null", "pairs=dropout,supervised", "data.triplets=few.csv", "train.max_steps=1"]
    rows = experiments.train(*quick, *swept).chart("data").spec["data"]["values"]
    assert [(row["Arm"], row["Rows"]) for row in rows if row["Curve"] == "pairs=supervised"] == [
        ("data.rows=8 pairs=supervised", 8),
        ("data.rows=null pairs=supervised", 12),
    ]
    assert len(rows) == 5


def test_a_chart_without_arms_can_be_printed():
    rows = [{"Trials": 1, "Score": 2.0}]
    spec = parts.spec_of(parts.layered(altair.Chart().mark_line(), x=parts.x("Trials", "Trials")), rows, [])
    assert printing.for_print(vega.Chart("trials", "", "", spec))["data"]["values"] == rows


def test_the_appendix_gives_back_every_setting_of_every_arm(outputs):
    def read(text):
        return dict(re.findall(r"([\w.]+)=([^;]+)", text))

    studies = list(experiments.load().studies.values())
    usual = settings.usual_settings(studies)
    stated = {
        f"{section}.{key}".rstrip("."): value
        for section, text in settings.usual_table(usual).rows
        for key, value in (read(text) or {"": text}).items()
    }
    for study in studies:
        rows = [read(row[-1].text) for row in settings.arm_table(study, "", usual).cells]
        of_study = rows.pop(0) if len(rows) > len(study.finished) else {}
        for arm, own in zip(study.finished, rows, strict=True):
            for key, value in values_with(SETTING, arm.results[0].config).items():
                if key not in ("model.name", "model.masked_lm", "eval.tasks"):  # paths, and what a later study adds
                    assert (stated | of_study | own).get(key, "null") == (
                        value if isinstance(value, str) else json.dumps(value)
                    )


@needs_latex
def test_a_users_paper_has_their_title_and_an_appendix_that_answers_the_checklist(simcse, outputs, models, monkeypatch):
    monkeypatch.setattr("experiments.report.manuscript.charts_of", lambda _: [])
    for folder in runs.folders("outputs"):
        folder.write_result(folder.result() | {"seconds": 1800})
    simcse("paper", "out=mine", r"title=Our FAQ, 100% \bad")
    assert complaints("mine/main.tex") == []
    text, count = text_of("mine/main.pdf"), len(runs.folders("outputs"))
    assert text.startswith(r"Our FAQ, 100% \bad") and not re.search("Gao|the paper|replicat", text)
    assert all(f"(C{question})" in text for question in range(1, 5))
    assert f"{count} distinct finished runs, which took {count / 2:.1f} hours" in text
    assert "train.lr in {0.01, 0.001}" in text and "took 12 steps" in text and "4 points, 2 were pruned" in text
    assert "licence not recorded" in text and runs.results("outputs")[0]["versions"]["torch"] in text
    assert str(outputs.resolve().parents[1]) not in Path("mine/appendix.tex").read_text()
    assert compiled(r"\input{mine/appendix.tex}") == []

    weights = load_file(Path(models["bert"], "model.safetensors"))
    stored = sum(array.size for name, array in weights.items() if not name.startswith("cls."))
    width = weights[next(name for name in weights if "word_embeddings" in name)].shape[1]
    counts = {result["parameters"]["encoder"] for result in runs.results("outputs")}
    assert all(abs(count - stored) <= 2 * width * (width + 1) and f"{count:,}" in text for count in counts)  # the heads
    assert r"\title{Heat {\&} {\$}cold}" in experiments.load().only("heat", "heat-tuning").write_paper().read_text()
