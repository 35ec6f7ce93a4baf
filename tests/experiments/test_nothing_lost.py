"""Only a failed digest or parse is damage, and we never remove what we did not write."""

import errno
import io
from pathlib import Path

import pytest
import runs
import torch

from experiments.cli import main
from simcse_core import SimCSE, Trainer


def content():
    files = (path for path in Path("outputs/runs").rglob("*") if path.is_file() and path.name != "failure.json")
    return {path: path.read_bytes() for path in files}


def refuse_to_read(monkeypatch, name, error):
    """A mode would not do, since the tests may run as root."""

    def opening(file, mode="r", *more, real=io.open, **options):
        if "r" in mode and str(file).endswith(name):
            raise error
        return real(file, mode, *more, **options)

    monkeypatch.setattr(io, "open", opening)


ERRORS = [PermissionError(errno.EACCES, "Permission denied"), OSError(errno.EIO, "Input/output error"), MemoryError()]


@pytest.mark.parametrize("error", ERRORS, ids=repr)
@pytest.mark.parametrize("name", ["result.json", "history.jsonl", "arrays.npz", "model/model.safetensors"])
def test_a_file_that_cannot_be_read_just_now_stays_where_it_is(simcse, quick, monkeypatch, name, error):
    simcse("train", *quick)
    before = content()
    with monkeypatch.context() as patch:
        refuse_to_read(patch, name, error)
        try:
            assert main(["train", *quick]) != 0
        except MemoryError:
            assert isinstance(error, MemoryError)
    assert content() == before and not Path("outputs/damaged").exists()


@pytest.mark.parametrize("error", ERRORS, ids=repr)
def test_so_does_a_checkpoint(simcse, quick, monkeypatch, error):
    command = ["train", *quick, "checkpoint_seconds=0"]

    def fail(*_, **__):
        raise error

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "step", lambda t, b, real=Trainer.step: 1 / 0 if t.done == 3 else real(t, b))
        simcse(*command, code=1)
    with monkeypatch.context() as patch:
        patch.setattr(torch, "load", fail)
        simcse(*command, code=1)
    assert "resumes after step 3" in simcse(*command).out


@pytest.mark.parametrize(
    "cause", ["more scores", "damaged weights", "a damaged result", "a deleted result", "a deleted record"]
)
def test_an_edited_card_and_added_files_outlive_training_again(simcse, quick, toy_data, cause):
    simcse("train", *quick)
    [run] = runs.folders("outputs")
    embedding = SimCSE(run.model).encode("a dog")
    theirs = {run.model / name: "mine" for name in ("onnx/model.onnx", "draft.json", "../notes.txt")}
    theirs[run.model / "README.md"] = "My own words\n" + (run.model / "README.md").read_text()
    for path, text in theirs.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
    {
        "more scores": lambda: None,
        "damaged weights": lambda: (run.model / "model.safetensors").write_bytes(b"cut"),
        "a damaged result": lambda: (run.path / "result.json").write_text("{"),
        "a deleted result": (run.path / "result.json").unlink,
        "a deleted record": (run.model / "simcse.json").unlink,
    }[cause]()
    simcse("train", *quick, f"data.dir={toy_data}", "eval.tasks=[sts16]")
    assert {path: path.read_text() for path in theirs} == theirs and "sts16" in run.result()["scores"]
    assert torch.equal(SimCSE(run.model).encode("a dog"), embedding)
    assert Path("outputs/damaged").exists() == (cause != "more scores")


def test_a_card_that_is_not_edited_gets_the_new_scores(simcse, quick, toy_data):
    for more in ([], [f"data.dir={toy_data}", "eval.tasks=[sts16]"]):
        simcse("train", *quick, *more)
    assert "STS16" in (runs.folders("outputs")[0].model / "README.md").read_text()


def test_an_edited_table_is_kept_when_the_report_is_written_again(simcse, quick, no_images):
    simcse("train", *quick, "seeds=[0,1]", "report=true")
    simcse("train", *quick, "seeds=[2]", "report=true")
    assert not Path("outputs/reports/edited").exists()
    Path("outputs/reports/sweep-seed.paper.tex").write_text("my caption")
    simcse("report")
    assert [path.read_text() for path in Path("outputs/reports/edited").iterdir()] == ["my caption"]
