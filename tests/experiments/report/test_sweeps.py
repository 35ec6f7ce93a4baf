"""Every sweep gets a table and a chart, and a study that cannot be reported costs the others nothing."""

import json
from pathlib import Path

import altair
import pytest
import runs

import experiments
from experiments.report.charts import sweep


@pytest.fixture
def brief(quick):
    return ["train", "-m", *quick, "train.max_steps=1"]


@pytest.mark.parametrize(
    ("swept", "mark", "rows"),
    [
        ("pairs=dropout,crop", "circle", 2),
        ("dropout.shared_mask=true,false", "circle", 2),
        ("train.max_grad_norm=null,0.5", "circle", 2),
        ("train.betas=[0.9,0.99],[0.8,0.9]", "circle", 2),
        ("seed=0,1", "circle", 1),
        ("dropout.p=0,0.2", "line", 2),
        ("pairs=dropout,crop model.pooler=cls,mean", "rect", 4),
        ("pairs=dropout,crop pairs.rate=0.1,0.2", "rect", 3),
        ("model.pooler=cls,mean loss.similarity=cosine,dot dropout.p=0,0.1", "circle", 8),
    ],
)
def test_a_sweep_gets_a_table_and_a_chart_whatever_its_keys_hold(simcse, brief, swept, mark, rows):
    simcse(*brief, *swept.split())
    simcse("report")
    [name] = results = experiments.load()
    assert len(runs.rows_of(f"outputs/reports/{name}.csv")) == rows
    assert Path(f"outputs/reports/figures/{name}-score.png").read_bytes().startswith(b"\x89PNG")
    spec = results.chart("score").spec
    altair.LayerChart.from_dict(spec)  # which checks it against Vega-Lite's schema
    assert mark in [layer["mark"]["type"] for layer in spec["layer"] if isinstance(layer["mark"], dict)]
    means = results.runs.groupby("arm", sort=False)["dev"].mean()
    assert [point["Score"] for point in spec["data"]["values"]] == pytest.approx(list(means), rel=1e-4)


def test_the_csv_of_runs_has_a_row_for_each_seed(simcse, brief, no_images):
    simcse(*brief, "pairs=dropout,crop", "seed=0,1", "report=true")
    rows = runs.rows_of("outputs/reports/sweep-pairs.runs.csv")
    stored = {
        r["id"]: (r["config"]["pairs"]["name"], r["config"]["seed"], r["best"]["dev"]) for r in runs.results("outputs")
    }
    assert len(rows) == 4
    for row in rows:
        assert stored[row["cell"]] == (row["pairs.name"], int(row["seed"]), pytest.approx(float(row["dev"])))


def without_arms(path):
    path.write_text(json.dumps(json.loads(path.read_text()) | {"arms": []}))


@pytest.mark.parametrize(
    "damage",
    [
        lambda _: next(Path("outputs/studies").glob("sweep-pairs*")).write_text('{"format_version": 1, "na'),
        lambda _: next(Path("outputs/studies").glob("sweep-pairs*")).write_text('{"format_version": 99}'),
        lambda _: without_arms(next(Path("outputs/studies").glob("sweep-pairs*"))),
        lambda patch: patch.setattr(sweep, "score", lambda study: 1 / 0 if "pairs" in study.file_stem else None),
    ],
)
def test_a_study_that_cannot_be_reported_costs_the_others_nothing(simcse, brief, no_images, monkeypatch, damage):
    simcse(*brief, "pairs=dropout,crop")
    simcse(*brief, "dropout.p=0.1,0.2")
    damage(monkeypatch)
    out = simcse("report", code=1).out
    assert out.count("is not reported in full") == 1 and "Warning: sweep-pairs" in out
    assert len(runs.rows_of("outputs/reports/sweep-dropout.p.csv")) == 2
    assert "Not reported in full: sweep-pairs" in Path("outputs/reports/index.html").read_text()
    simcse(*brief, "dropout.p=0.2,0.3", "report=true")
    assert len(runs.rows_of("outputs/reports/sweep-dropout.p.csv")) == 3


def test_a_users_sweep_gets_its_keys_a_chart_and_a_baseline(simcse, quick):
    simcse("train", "-m", *quick, "dropout.p=0,0.2", "train.lr=1e-4,1e-2", "seed=0,1")
    simcse("train", "-m", *quick, "dropout.p=0,0.2", "seed=0,1")
    assert "Choose from" in simcse("report", "baseline=dropout.p=0.7", code=2).err
    simcse("report", "outputs", "baseline=dropout.p=0 train.lr=0.0001")
    assert "| dropout.p | train.lr | Seeds |" in Path("outputs/reports/sweep-dropout.p-train.lr.md").read_text()
    compared = runs.rows_of("outputs/reports/sweep-dropout.p-train.lr.claims.csv")
    assert [row["lower"] for row in compared] == ["dropout.p=0 train.lr=0.0001"] * 3 and all(
        row["low"] for row in compared
    )
    results = experiments.load()
    curve, heat = (results[name].chart().spec for name in ("sweep-dropout.p", "sweep-dropout.p-train.lr"))
    assert (curve["layer"][0]["mark"]["type"], heat["layer"][0]["mark"]["type"]) == ("line", "rect")
    assert [point["Score"] for point in heat["data"]["values"][::2]] == [
        point["Score"] for point in curve["data"]["values"]
    ]
