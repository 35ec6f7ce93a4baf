"""`dry_run=true`"""

import re
from pathlib import Path

import pytest
import runs
import yaml

import experiments
from experiments.config import CONF

UNTUNED = [path for path in sorted(CONF.glob("study/*.yaml")) if "tuning" not in yaml.safe_load(path.read_text())]


@pytest.mark.parametrize("path", UNTUNED, ids=lambda path: path.stem)
@pytest.mark.slow
def test_every_shipped_study(simcse, quick, fake_wordnet, toy_data, path):
    real = [f"data.dir={toy_data}", "data.dev=stsb_dev", *(f"data.{key}=null" for key in ("nli", "qqp", "flickr30k"))]
    unfixed = [override for override in quick if "max_steps" not in override]  # a study may set its own
    out = simcse("train", *unfixed, *real, f"study={path.stem}", "seed=0", "dry_run=true").out
    cells, arms = map(int, re.search(r"Cells: (\d+) \(arms: (\d+),", out).groups())
    listed = re.findall(r", seed 0 +[0-9a-f]{12} +(?:train|score) +\d+ (?:s|min)", out)
    assert arms == len(yaml.safe_load(path.read_text())["arms"]) and 0 < len(listed) <= cells <= arms
    assert "Time: about" in out and not Path("outputs").exists()


def test_it_says_what_would_be_done_with_each_cell_and_writes_nothing(simcse, quick):
    simcse("train", *quick)
    simcse("train", *quick, "dropout.p=0.2", "save_model=false")
    before = sorted(Path("outputs").rglob("*"))
    out = simcse(
        "train", *quick, "study=dropout", "arms=[p0,p0.1,p0.2]", "seed=0", "save_model=true", "dry_run=true"
    ).out
    assert re.findall(r"[0-9a-f]{12} +([a-z]+(?: again)?)", out) == ["train", "reuse", "train again"]
    assert "Time: about" in out and "Disk: about" in out and sorted(Path("outputs").rglob("*")) == before


def test_a_tuned_study_counts_its_search_and_its_table(simcse, quick):
    out = simcse("train", *quick, "study=successors", "arms=[simcse,arccse]", "seeds=[0,1]", "dry_run=true").out
    listed = re.findall(r"(successors\S*): .*, seed (\d+) +[0-9a-f]{12} +train", out)
    assert sorted(listed) == [
        *[("successors", "0")] * 2,
        *[("successors", "1")] * 2,
        *[("successors-tuning", "100")] * 6,
    ]
    assert not Path("outputs").exists()


def test_a_grid_counts_its_arms_and_names_each_point_as_the_real_run_does(simcse, quick):
    Path("mine/study").mkdir(parents=True)
    Path("mine/study/g.yaml").write_text("grid: {train.lr: [0.01, 0.02]}\narms: {a: {}, b: {overrides: [pairs=crop]}}")
    command = [*quick, "study=g", "seed=0"]
    assert "Cells: 4 (arms: 2, tried at 4 points" in simcse("train", "-cd", "mine", *command, "dry_run=true").out
    listed = {
        cell: label for label, cell, *_ in experiments.train(*command, config_dir="mine", dry_run=True).estimate.rows
    }
    experiments.train(*command, config_dir="mine")
    arm_of = {"dropout": "a", "crop": "b"}
    assert listed == {
        r["id"]: f"{arm_of[r['config']['pairs']['name']]} (train.lr={r['config']['train']['lr']}), seed 0"
        for r in runs.results("outputs")
    }
