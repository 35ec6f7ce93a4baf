"""A finished command, run again, loads no model, and still notices all that has changed."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import library_models
import pytest
import runs
import toys

from experiments.inputs import inspection, models
from simcse_core.data.cache import folder_in_cache


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_DATASETS_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def loads(monkeypatch):
    """The names of the models that are loaded to be inspected."""
    names, inspect = [], models.inspect

    def noting(config, *args, **kwargs):
        names.append(config.model.name)
        return inspect(config, *args, **kwargs)

    monkeypatch.setattr(models, "inspect", noting)
    return names


@pytest.mark.slow
def test_it_imports_no_library_that_only_training_or_drawing_needs(simcse, quick, models):
    toys.write_table("mine.csv", ["sentence"], [[a] for a, _, _ in toys.scored_pairs(40, 1)])
    model = library_models.save("prompts", models, "model")
    argv = ["train", "-m", *quick, f"model.name={model}", "data.corpus=mine.csv", "seed=0,1", "report=true"]
    argv.append("wandb.mode=offline")
    script = f"import sys; from experiments.cli import main; assert main({argv}) == 0; print(*sys.modules)"
    for _ in range(2):
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "2 already finished" in done.stdout
    slow = {"datasets", "pandas", "sentence_transformers", "transformers.modeling_utils", "wandb", "altair"}
    assert not slow & set(done.stdout.splitlines()[-1].split())


def test_it_gives_the_same_warnings_and_cells_with_no_model(simcse, quick, loads):
    first, finished = simcse("train", *quick, "train.max_length=8"), runs.numbers("outputs")
    loads.clear()
    again = simcse("train", *quick, "train.max_length=8")
    assert not loads and runs.numbers("outputs") == finished
    for fact in ("are unknown to", "max_length=8 cuts"):
        lines = [[line for line in (said.out + said.err).splitlines() if fact in line] for said in (first, again)]
        assert lines[0] == lines[1] != []


def test_the_model_is_loaded_if_any_cell_is_unfinished(simcse, quick, loads):
    simcse("train", *quick)
    loads.clear()
    simcse("train", *quick, "seed=1", "dry_run=true")
    assert loads


@pytest.mark.slow
def test_an_edit_in_a_subfolder_that_keeps_size_and_date_is_noticed(quick, models):
    argv = ["train", *quick, f"model.name={library_models.save('prompts', models, 'model')}"]
    assert runs.finish(runs.start(argv)) == 0
    file = Path("model/1_Pooling/config.json")
    before, text = file.stat(), file.read_text()
    file.write_text(text.replace('"mean"', '"cls" '))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert runs.finish(runs.start(argv)) == 0
    assert sorted(result["config"]["model"]["pooler"] for result in runs.results("outputs")) == ["cls", "mean"]


def test_a_hub_model_whose_weights_were_cut_since_is_refused(simcse, quick, models, monkeypatch):
    commit, repository = "a" * 40, Path("hub/models--owner--toy").resolve()
    snapshot = shutil.copytree(models["bert"], repository / "snapshots" / commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(repository.parent))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    argv = ["train", *quick, "model.name=owner/toy", f"model.revision={commit}", "model.pooler=cls"]
    simcse(*argv)
    assert list(folder_in_cache("models").iterdir())
    (snapshot / "model.safetensors").write_bytes(b"cut")
    assert "Cannot load the model" in simcse(*argv, code=2).err


def test_other_code_or_libraries_inspect_the_model_again(simcse, quick, loads, monkeypatch):
    simcse("train", *quick)
    loads.clear()
    monkeypatch.setattr(inspection, "CODE", "upgraded")
    simcse("train", *quick)
    assert loads


@pytest.mark.parametrize("harm", [lambda text: text[:-3], lambda text: text.replace('"cls"', '"mean"'), json.dumps])
def test_a_damaged_answer_moves_no_cell(simcse, quick, harm):
    simcse("train", *quick)
    for path in folder_in_cache("models").iterdir():
        path.write_text(harm(path.read_text()))
    assert "1 already finished" in simcse("train", *quick).out


def test_a_cache_that_cannot_be_written_stops_nothing(simcse, quick):
    folder_in_cache("models").parent.mkdir(parents=True)
    folder_in_cache("models").touch()
    simcse("train", *quick)
    assert len(runs.results("outputs")) == 1
