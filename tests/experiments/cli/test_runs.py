import csv
import json
import shutil
from pathlib import Path

import pytest
import runs

import experiments


@pytest.fixture(scope="module")
def trained(tmp_path_factory, quick):
    folder = tmp_path_factory.mktemp("runs")
    experiments.train(*quick, "pairs=dropout,crop", "dropout.p=0,0.1", "seed=0,1", "train.lr=0.003", output_dir=folder)
    return folder


@pytest.fixture(autouse=True)
def stored(trained):
    shutil.copytree(trained, "outputs")
    return sorted(runs.results("outputs"), key=lambda result: -result["best"]["dev"])


def test_best_first_in_every_form(simcse, stored):
    ids, scores = [result["id"] for result in stored], [result["best"]["dev"] for result in stored]
    lines = simcse("runs").out.splitlines()[1:9]
    assert [(line.split()[3], line.split()[5]) for line in lines] == [
        (i, f"{s:.2f}") for i, s in zip(ids, scores, strict=True)
    ]
    assert [row["dev"] for row in json.loads(simcse("runs", "format=json").out)] == scores
    assert [row["cell"] for row in csv.DictReader(simcse("runs", "outputs", "format=csv").out.splitlines())] == ids
    simcse("runs", "top=3", "out=new/best.CSV")
    assert [row["cell"] for row in runs.rows_of("new/best.CSV")] == ids[:3]


@pytest.mark.parametrize(
    ("filters", "keeps"),
    [
        ("dropout.p=0.1", lambda c: c["dropout"]["p"] == 0.1),
        ("dropout.p=1e-1 seed!=0", lambda c: c["dropout"]["p"] == 0.1 and c["seed"] != 0),
        ("dropout.p<0.1", lambda c: c["dropout"]["p"] == 0),
        ("pairs=crop,delete", lambda c: c["pairs"]["name"] == "crop"),
        ("pairs.rate>=0.1", lambda c: c["pairs"]["name"] == "crop"),
        ("pairs.rate=null", lambda c: c["pairs"]["name"] != "crop"),
        ("train.betas=[0.9,0.999] dropout.shared_mask=false", lambda c: True),
        ("dropout.shared_mask=True", lambda c: False),
    ],
)
def test_filters(simcse, stored, filters, keeps):
    found = json.loads(simcse("runs", *filters.split(), "format=json").out)
    assert [row["cell"] for row in found] == [result["id"] for result in stored if keeps(result["config"])]


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("lr=0.1", "Did you mean train.lr"),
        ("dev>high", "needs a number"),
        ("top=0", "top cannot be"),
        ("format=xml", "Choose from: csv, json"),
        ("out=runs.xlsx", "The suffix of out"),
        ("absent", "holds no studies"),
    ],
)
def test_a_mistake_gets_one_line(simcse, word, message):
    error = simcse("runs", word, code=2).err
    assert message in error and error.count("\n") == 1


def test_one_text_may_hold_several_filters_or_an_arms_name():
    results = experiments.load()
    assert len(results.ranked("pairs=crop dropout.p=0")) == len(results.ranked("arm=pairs=crop dropout.p=0")) == 2


def test_a_warning_does_not_spoil_the_json(simcse):
    Path("outputs/studies/cut.json").write_text("{")
    done = simcse("runs", "format=json")
    assert len(json.loads(done.out)) == 8 and "cut.json is damaged" in done.err
