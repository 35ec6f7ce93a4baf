"""What a release stored opens whole in every later one.

Each folder here was written by the first release of its format, with a random model of 8 dimensions and made-up
sentences. `expected.json` has the commands, and what that release computed. Never write a folder again: add one.
"""

import csv
import json
import shutil
from pathlib import Path

import pytest
import runs
import torch

from experiments.store import FORMAT_VERSION
from simcse_core import SimCSE, Trainer


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def expected(request):
    shutil.copytree(Path(__file__).with_name(f"format-{request.param}"), ".", dirs_exist_ok=True)
    return json.loads(Path("expected.json").read_text())


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_runs_give_the_same_tables(simcse, expected, no_images):
    simcse("report")
    for name in ("dropout.csv", "dropout.claims.csv"):
        for then, now in zip(rows_of(name), rows_of(f"outputs/reports/{name}"), strict=True):
            assert then.items() <= now.items()


def test_finished_cells_are_reused(simcse, expected, monkeypatch):
    before = runs.numbers("outputs"), sorted(Path("outputs/studies").iterdir())
    monkeypatch.setattr(Trainer, "step", lambda *_: pytest.fail("a stored cell was trained again"))
    for name in ("study", "whitening", "flow"):
        simcse(*expected["commands"][name].split())
    assert (runs.numbers("outputs"), sorted(Path("outputs/studies").iterdir())) == before


def test_a_checkpoint_resumes_to_the_unbroken_result(simcse, expected):
    assert "resumes after step 3" in simcse(*expected["commands"]["interrupted"].split()).out
    unbroken = expected["unbroken"]
    [result] = [result for result in runs.results("outputs") if result["id"] == unbroken["id"]]
    assert result["changed"] == unbroken["changed"]
    for key in ("step", "alignment", "uniformity"):  # another CPU may round differently
        assert result["last"][key] == pytest.approx(unbroken["last"][key], rel=1e-3)


def test_models_give_the_same_embeddings(expected):
    for folder, embedding in expected["embeddings"].items():
        assert SimCSE(folder).encode(expected["text"]).tolist() == pytest.approx(embedding, abs=1e-4)


def test_an_index_gives_the_same_hits(expected):
    model = SimCSE(expected["index"]["model"])
    model.load_index("sentences.index")
    hits = {sentence: pytest.approx(score, abs=1e-4) for sentence, score in expected["index"]["hits"]}
    assert dict(model.search(expected["text"], threshold=-1)) == hits


def test_a_checkpoint_without_a_format_number_resumes(simcse, expected):
    [path] = Path("outputs").glob("runs/*/checkpoint.pt")
    torch.save({key: value for key, value in torch.load(path).items() if key != "format_version"}, path)
    assert "resumes after step 3" in simcse(*expected["commands"]["interrupted"].split()).out
