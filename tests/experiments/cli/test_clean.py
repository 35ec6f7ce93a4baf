import re
import shutil
from pathlib import Path

import pytest
import runs

import experiments
from experiments.records.store import Store


@pytest.fixture(scope="module")
def trained(tmp_path_factory, quick):
    """Four finished cells with models, one that failed, and one that was stopped."""
    folder = tmp_path_factory.mktemp("clean")
    study = {"study": "dropout", "arms": ["p0", "p0.1"], "seeds": [0, 1, 2]}
    experiments.train(*quick, "train.lr=0.003", save_model=True, output_dir=folder, **study)
    failed, stopped = [run for run in runs.folders(folder) if "-seed2-" in run.path.name]
    for run in (failed, stopped):
        shutil.rmtree(run.model)
        (run.path / "result.json").unlink()
    failed.fail("Out of memory")
    stopped.checkpoint.write_bytes(bytes(3_000_000))
    return folder


@pytest.fixture(autouse=True)
def outputs(trained):
    shutil.copytree(trained, "outputs")
    Path("outputs/notes.txt").write_text("mine")


def files(folder="outputs"):
    return {path for path in Path(folder).rglob("*") if path.is_file() and path.parent.name != "locks"}


def test_it_shows_the_sizes_and_removes_nothing(simcse):
    before, out = files(), simcse("clean").out
    models = sum(path.stat().st_size for path in before if "model" in path.parts)
    assert re.search(rf"^models .* 4 +{models / 1e6:.1f} MB$", out, re.MULTILINE)
    assert re.search(r"^checkpoints .* 1 +3.0 MB$", out, re.MULTILINE)
    assert files() == before


@pytest.mark.parametrize(
    ("kinds", "is_removed"),
    [
        ("checkpoints", lambda path: path.name == "checkpoint.pt"),
        ("models", lambda path: "model" in path.parts),
        ("failed", lambda path: path.with_name("failure.json").exists() and path.name != "failure.json"),
        ("[models,checkpoints]", lambda path: "model" in path.parts or path.name == "checkpoint.pt"),
    ],
)
def test_it_removes_only_what_is_named(simcse, kinds, is_removed):
    before, numbers = files(), runs.numbers("outputs")
    kept = {path for path in before if not is_removed(path)}
    simcse("clean", "outputs", f"remove={kinds}")
    assert files() == kept != before and runs.numbers("outputs") == numbers


def test_a_failed_cell_keeps_the_checkpoint_that_it_can_go_on_from(simcse):
    [checkpoint] = Path("outputs").rglob("checkpoint.pt")
    runs.Folder(checkpoint.parent).fail("The disk is full")
    simcse("clean", "remove=failed")
    assert files(checkpoint.parent) == {checkpoint, checkpoint.with_name("failure.json")}


def test_removing_a_failed_cell_gives_its_arm_no_verdict(simcse):
    before = experiments.load().claims
    simcse("clean", "remove=failed")
    assert before["remark"].str.contains("a seed failed").any() and experiments.load().claims.equals(before)


def test_it_removes_nothing_of_the_users(simcse):
    model, failed = runs.folders("outputs")[0].model, next(Path("outputs").rglob("failure.json")).parent
    theirs = [model / "onnx/model.onnx", model / "README.md", model / "model_int8.safetensors", failed / "notes.txt"]
    for path in theirs:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    for _ in range(2):
        simcse("clean", "remove=models,failed,checkpoints")
    assert files(model) | files(failed) == {*theirs, failed / "failure.json"}


def test_a_running_cell_and_another_folders_files_are_left_alone(simcse):
    [checkpoint] = Path("outputs").rglob("checkpoint.pt")
    linked = runs.folders("outputs")[0].model
    linked.symlink_to(linked.rename("elsewhere").resolve())
    elsewhere = files("elsewhere")
    with Store("outputs").lock(checkpoint.parent.name[-12:]):
        assert f"{checkpoint.parent.name} is running" in simcse("clean", "remove=checkpoints,models").out
    assert checkpoint.exists() and files("elsewhere") == elsewhere


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("remove=models,results", "Choose from: checkpoints, models, failed"),
        ("remove=", "remove cannot be"),
        (". remove=models", "holds no studies"),
        ("slim=outputs remove=models", "another folder"),
        ("slim=outputs/notes.txt remove=models", "Cannot"),
    ],
)
def test_a_mistake_removes_nothing(simcse, words, message):
    before = files()
    assert message in simcse("clean", *words.split(), code=2).err and files() == before


def test_a_slim_copy_gives_the_same_tables_and_has_no_weights(simcse, no_images):
    before = files()
    simcse("clean", "slim=to share")
    assert files() == before and {path.suffix for path in files("to share")} == {".json", ".jsonl", ".npz"}
    tables = []
    for folder in ("outputs", "to share"):
        simcse("report", folder)
        tables.append({path.name: path.read_text() for path in Path(folder).glob("reports/dropout.*")})
    assert tables[0] == tables[1] and "1 failed" in tables[1]["dropout.md"]
    assert not any(name.startswith("start.") for run in runs.folders("to share") for name in run.arrays())
    assert experiments.load("to share", "outputs").best().has_model


def test_a_slim_copy_never_replaces_another_run_of_the_same_cell(simcse):
    simcse("clean", "slim=shared")
    theirs = runs.folders("shared")[0]
    theirs.write_result(other := theirs.result() | {"finished": "2020-01-01T00:00:00+00:00"})
    assert theirs.path.name in simcse("clean", "slim=shared").out and theirs.result() == other
