"""The two promises: what a release stored opens whole in every later one, and a program written for it still runs.

Each folder here was written by an earlier version, with a random model of 8 dimensions and made-up sentences.
`format-1` has the earliest files of that format, and each other folder those of the release at its commit.
`expected.json` has the commands, and what that version computed. Never write a folder again: add one.
"""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
import runs
import torch

import experiments
from experiments.config.compose import Composer
from experiments.config.overrides import value_text
from simcse_core import SimCSE, Trainer


def unpack(name):
    shutil.copytree(Path(__file__).with_name(name), ".", dirs_exist_ok=True)
    return json.loads(Path("expected.json").read_text())


@pytest.fixture(params=["format-1", "50fcfa0", "1bb670a"])
def expected(request, monkeypatch):
    expected = unpack(request.param)
    for name, value in expected.get("environment", {}).items():
        monkeypatch.setenv(name, value)
    return expected


def test_runs_give_the_same_tables(simcse, expected, no_images):
    simcse("report")
    for name in sorted({"dropout.csv", "dropout.claims.csv", *map(str, Path().glob("tuned.csv"))}):
        for then, now in zip(runs.rows_of(name), runs.rows_of(f"outputs/reports/{name}"), strict=True):
            if name == "tuned.csv":  # that release wrongly left this column empty for the rows of a tuning grid
                del then["recipe modified"]
            if name == "dropout.claims.csv":  # the differences stand; the rule that judges them is no stored thing
                arms = ["higher", "lower"] if then["difference"] else []  # one that was not run had its key for a label
                then = {key: then[key] for key in ("claim", "on", *arms, "difference")}
            assert then.items() <= now.items()


def test_finished_cells_are_reused(simcse, expected, monkeypatch):
    def stored():
        """A study that held a secret gets a second file, under the hash of its settings as they were typed."""
        files = [path.name for path in sorted(Path("outputs/studies").iterdir())]
        return runs.numbers("outputs"), len(experiments.load()) if "environment" in expected else files

    before = stored()
    monkeypatch.setattr(Trainer, "step", lambda *_: pytest.fail("a stored cell was trained again"))
    for name, command in expected["commands"].items():
        if name != "interrupted":
            simcse(*command.split())
    assert stored() == before


@pytest.fixture
def with_plug_ins(monkeypatch):
    expected = unpack("1bb670a")
    monkeypatch.setenv("MY_KEY", expected["environment"]["MY_KEY"])
    return expected["commands"]


def test_a_reused_run_loses_its_secret_and_new_seeds_join_it(simcse, with_plug_ins, no_images):
    for name in ("own study", "plug-in with a model"):
        simcse(*with_plug_ins[name].split())
    assert "6 already finished" in simcse(*with_plug_ins["own study"].split(), "seeds=[0,1,2]", "report=true").out
    assert list(experiments.load()["own"].arms["seeds"]) == [3, 3, 3]
    assert not [path for path in Path("outputs").rglob("*.*") if path.is_file() and b"made-up-key" in path.read_bytes()]


@pytest.mark.parametrize(
    ("file", "is_reused_first"),
    [
        ("words.txt", False),
        ("amounts.py", False),
        ("scaling.py", False),
        ("scaling.py", True),
        ("endings.txt", True),
        ("fillers/a.txt", True),
    ],
)
def test_an_edit_is_seen_by_the_old_rules_and_once_a_run_is_reused_by_todays(
    simcse, with_plug_ins, file, is_reused_first
):
    command = with_plug_ins["own study"].split()
    if is_reused_first:
        simcse(*command)
    Path(file).write_text(Path(file).read_text() + "# red\n")
    assert "4 already finished" in simcse(*command).out


def test_the_accuracy_of_a_stored_pairs_task_is_todays(with_plug_ins):
    command = with_plug_ins["own study"].split()[3:]
    stored = experiments.load()["own"].arms.set_index("arm").loc["plain"]
    again = experiments.train(*command, "arms=[plain]", config_dir="conf", output_dir="again").arms.iloc[0]
    then = runs.rows_of("own.csv")[0]
    assert stored["duplicates"] == pytest.approx(float(then["duplicates mean"]))
    assert stored["duplicates/accuracy"] == pytest.approx(again["duplicates/accuracy"], abs=1.3)  # one pair of 80
    assert stored["duplicates/accuracy"] < float(then["duplicates/accuracy mean"])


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


def test_every_key_can_still_be_set():
    keys, defaults = unpack("50fcfa0")["keys"], Composer().compose([]).config.flat()
    overrides = [f"{key}={value_text(defaults[key])}" for key in keys]
    assert Composer().compose(overrides).config.flat() == defaults | {"recipe_modified": True}


def test_a_program_that_uses_every_exported_name_computes_the_same(toy_data, fake_wordnet):
    expected = unpack("50fcfa0")
    program = runpy.run_path("program.py")
    assert {name for names in expected["exports"].values() for name in names} <= set(program)
    computed = program["main"](toy_data)
    for name, then in expected["program"].items():
        is_text = np.asarray(then).dtype.kind == "U"
        assert computed[name] == (then if is_text else pytest.approx(then, rel=1e-3)), name
