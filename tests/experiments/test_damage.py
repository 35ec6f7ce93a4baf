"""A damaged file costs its own cell, and the command that made it makes it again."""

import errno
import os
import shutil
import sys
from itertools import product
from pathlib import Path
from random import Random

import numpy as np
import pytest
import runs

import experiments
from experiments.report.charts import vega
from experiments.running.cell.training import Training
from simcse_core import InputError, SimCSE


def cut(content, rng):
    return content[: rng.randrange(1, len(content) - 1)]


def emptied(content, rng):
    return b""


def scrambled(content, rng):
    """It keeps its length."""
    size = min(256, len(content) // 2)
    start = rng.randrange(len(content) - size)
    return content[:start] + rng.randbytes(size) + content[start + size :]


def nested(content, rng):
    return b"[" * 100_000


HARMS = [cut, emptied, scrambled]
OF_A_RUN = ["result.json", "history.jsonl", "arrays.npz"]
FILES = [f"runs/*-p0-seed1-*/{name}" for name in (*OF_A_RUN, "model/model.safetensors", "model/simcse.json")]
FILES += ["studies/*.json", "gold/*.json", "reports/.manifest.json", "reports/figures/*-score.png"]


def harm(pattern, how):
    [path] = Path("outputs").glob(pattern)
    path.write_bytes(spoilt := how(path.read_bytes(), Random(f"{pattern} {how.__name__}")))
    return path, spoilt


def drawn(chart):
    return {"png": str(chart.spec).encode(), "pdf": b"pdf"}


def reports():
    """Without those that hold a run's time."""
    paths = (
        path
        for path in Path("outputs/reports").rglob("[!.]*.*")
        if not {"runs", "packed", "ablation"} & set(path.name.split("."))
    )
    return {path: path.read_bytes() for path in paths}


def is_kept_aside(content):
    return any(path.is_file() and path.read_bytes() == content for path in Path("outputs/damaged").rglob("*"))


@pytest.fixture(scope="module")
def command(quick):
    return ["study=dropout", *quick, "arms=[p0,p0.1]", "seeds=[0,1]", "save_model=true", "report=true"]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, command):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("unbroken"))
        patch.setattr(vega, "render", drawn)
        experiments.train(*command)
    return folder / "outputs"


@pytest.fixture
def outputs(unbroken, monkeypatch):
    monkeypatch.setattr(vega, "render", drawn)
    return Path(shutil.copytree(unbroken, "outputs"))


def file_and_harm():
    """`make test` gives each file one of the harms, and `make test-full` the others."""
    for (i, pattern), how in product(enumerate(FILES), HARMS):
        yield pytest.param(pattern, how, marks=[] if how is HARMS[i % 3] else [pytest.mark.slow])


@pytest.mark.parametrize(("pattern", "how"), list(file_and_harm()))
def test_the_same_command_ends_with_the_unbroken_numbers(simcse, command, outputs, unbroken, pattern, how):
    before, others = reports(), {path: path.stat().st_mtime_ns for path in outputs.glob("runs/*seed0*/result.json")}
    path, spoilt = harm(pattern, how)
    simcse("train", *command)
    assert runs.numbers(outputs) == runs.numbers(unbroken)
    assert {
        p: text for p, text in reports().items() if p.suffix != ".html" and "edited" not in p.parts
    }.items() <= before.items()
    assert path.read_bytes() != spoilt and (path.suffix == ".png" or is_kept_aside(spoilt))
    assert others == {path: path.stat().st_mtime_ns for path in others}
    if "model" in path.parts:
        assert np.array_equal(
            *(SimCSE(top / path.parent.relative_to(outputs)).encode("a") for top in (outputs, unbroken))
        )


@pytest.mark.parametrize("how", [*HARMS, nested])
@pytest.mark.parametrize("name", OF_A_RUN)
def test_a_report_names_the_damaged_cell_and_has_the_others(simcse, outputs, name, how):
    path, _ = harm(f"runs/*-p0-seed1-*/{name}", how)
    assert f"{path} is damaged" in simcse("report").out
    rows = runs.rows_of("outputs/reports/dropout.csv")
    assert [(row["seeds"], row["gaps"]) for row in rows] == [("1", "1 damaged"), ("2", "")]
    assert f"{name} is damaged" in Path("outputs/reports/dropout.md").read_text()
    assert Path("outputs/reports/figures/dropout-curves.png").exists()


def test_a_history_that_is_cut_between_lines_is_damaged_too(simcse, outputs):
    path, _ = harm("runs/*-p0-seed1-*/history.jsonl", lambda content, _: b"".join(content.splitlines(True)[:-1]))
    assert "3 done, 0 running, 0 failed, 0 missing, 1 damaged" in simcse("status").out
    assert len(experiments.load().history.groupby("cell")) == 3
    assert f"{path} is damaged" in simcse("clean", "slim=slim").out
    assert len(runs.results("slim")) == 3


def test_a_model_that_lacks_a_file_is_made_again(simcse, command, outputs):
    (lost := runs.folders(outputs)[0].model / "tokenizer.json").unlink()
    simcse("train", *command)
    assert lost.exists()


def test_a_changed_digit_in_a_score_is_found(outputs):
    folder = runs.folders(outputs)[0]
    stored = folder.result()
    stored["best"]["dev"] += 1
    folder.write_result(stored)
    assert stored["id"] not in set(experiments.load().runs["cell"])


def test_a_whole_copy_in_another_folder_stands_in(outputs, unbroken):
    harm("runs/*-p0-seed1-*/arrays.npz", cut)
    assert len(experiments.load(outputs, unbroken).runs) == 4


def test_damaged_gold_scores_cost_only_the_verdicts(simcse, outputs):
    table = Path("outputs/reports/dropout.csv").read_text()
    path, _ = harm("gold/*.json", cut)
    assert f"{path} is damaged" in simcse("report").out
    assert Path("outputs/reports/dropout.csv").read_text() == table
    assert experiments.load().claims["remark"].str.contains("gold scores are damaged").any()


@pytest.mark.parametrize("how", [*HARMS, nested])
def test_a_damaged_choice_of_baseline_is_named_and_can_be_made_again(simcse, outputs, how):
    simcse("report", "baseline=p0")
    before = reports()
    _, spoilt = harm("baselines.json", how)
    assert "baselines.json is damaged" in simcse("report").out
    simcse("report", "baseline=p0")
    assert reports() == before and is_kept_aside(spoilt)


def test_a_damaged_failure_still_counts_as_one(outputs):
    runs.folders(outputs)[0].fail("Out of memory")
    harm("runs/*/failure.json", cut)
    assert "1 failed" in str(experiments.load().table())


def test_a_damaged_wandb_marker_is_made_again(simcse, quick):
    simcse("train", *quick, "wandb.mode=offline")
    _, spoilt = harm("runs/*/wandb.json", cut)
    assert "W&B failed" not in simcse("train", *quick, "wandb.mode=offline").out
    sys.modules["wandb"].teardown()
    assert is_kept_aside(spoilt)


def one_bit(content, rng):
    at = len(content) // 2
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


@pytest.mark.parametrize("how", [one_bit, *(pytest.param(how, marks=pytest.mark.slow) for how in HARMS)])
def test_a_checkpoint_with_wrong_bytes_is_not_resumed(simcse, command, outputs, unbroken, monkeypatch, how):
    shutil.rmtree(next(outputs.glob("runs/*-p0-seed1-*")))
    with monkeypatch.context() as patch:
        patch.setattr(Training, "finish", lambda self: 1 / 0)
        simcse("train", *command, "checkpoint_seconds=0", "report=false", code=1)
    _, spoilt = harm("runs/*/checkpoint.pt", how)
    assert "starts again" in simcse("train", *command, "report=false").out
    assert runs.numbers(outputs) == runs.numbers(unbroken) and is_kept_aside(spoilt)


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_disk_that_takes_no_report_gets_one_line_and_loses_nothing(simcse, outputs, monkeypatch, code):
    def refuse(_):
        raise OSError(code, os.strerror(code))

    before = reports()
    monkeypatch.setattr(os, "fsync", refuse)
    [line] = simcse("report", code=2).err.splitlines()
    assert f"Cannot write the report in outputs: {os.strerror(code)}" in line and reports() == before
    with pytest.raises(InputError, match="Cannot write the report"):
        experiments.load().write_report("p0")


@pytest.mark.parametrize("output_dir", ["notes", "notes/runs"])
def test_an_output_dir_that_is_a_file_is_refused(simcse, quick, output_dir):
    Path("notes").write_text("mine")
    assert "notes is a file" in simcse("train", *quick, f"output_dir={output_dir}", code=2).err
    assert Path("notes").read_text() == "mine"
