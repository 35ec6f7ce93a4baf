"""`experiments.train` and `experiments.load`, as a researcher's program uses them."""

import json
import pickle
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import runs
import torch
from sentence_transformers import SentenceTransformer

import experiments
from experiments.records.store import Store
from simcse_core import Trainer


@pytest.fixture(scope="module")
def trained(tmp_path_factory, quick, toy_data):
    folder = tmp_path_factory.mktemp("api") / "outputs"
    real = {"dir": toy_data, "corpus": None, "dev": "stsb_dev"}
    shared = {"seeds": [0, 1], "output_dir": folder, "data": real, "train": {"lr": 0.003}}
    experiments.train(*quick, "study=dropout", "eval.tasks=[sts16]", arms=["p0", "p0.1"], **shared)
    experiments.train(*quick, "pairs=dropout,crop", save_model=True, **shared)
    return folder


def python(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_the_rows_of_runs_are_what_is_stored(trained):
    frame, stored = experiments.load(trained).runs, {result["id"]: result for result in runs.results(trained)}
    assert list(frame.columns[:8]) == ["study", "arm", "label", "seed", "cell", "dev", "alignment", "uniformity"]
    assert sorted(zip(frame["study"], frame["arm"], frame["seed"], strict=True)) == [
        *(("dropout", arm, seed) for arm in ("p0", "p0.1") for seed in (0, 1)),
        *(("sweep-pairs", f"pairs={name}", seed) for name in ("crop", "dropout") for seed in (0, 1)),
    ]
    assert len(stored) == 6  # p = 0.1 is in both
    for row in frame.to_dict("records"):
        result = stored[row["cell"]]
        assert [row[key] for key in ("dev", "alignment", "uniformity", "step")] == [
            result["best"][key] for key in ("dev", "alignment", "uniformity", "step")
        ]
        assert (row["dropout.p"], row["train.betas"]) == (result["config"]["dropout"]["p"], (0.9, 0.999))
        assert row["sts16"] == pytest.approx(result["scores"].get("sts16", np.nan), nan_ok=True)
        assert row["pairs.rate"] == pytest.approx(result["config"]["pairs"].get("rate", np.nan), nan_ok=True)


def test_history_and_claims_are_what_is_stored_and_reported(trained, no_images):
    results = experiments.load(shutil.copytree(trained, "outputs"))
    history = results["dropout"].history
    for cell, steps in history.groupby("cell"):
        [folder] = [folder for folder in runs.folders("outputs") if folder.path.name.endswith(cell)]
        assert list(steps["loss"].dropna()) == [row["loss"] for row in folder.history()[1:]]
        assert list(steps.dropna(subset="dev")["step"]) == [0, 2, 4]
    assert history["cell"].nunique() == 4
    results.write_report()
    reported = runs.rows_of("outputs/reports/dropout.claims.csv")
    assert list(results.claims["verdict"]) == [row["verdict"] for row in reported] != []
    assert list(results.claims["difference"].dropna()) == pytest.approx(
        [float(row["difference"]) for row in reported if row["difference"]]
    )


def test_the_best_run_gives_its_model(trained):
    sweep = experiments.load(trained)["sweep-pairs"]
    kept = [folder for folder in runs.folders(trained) if folder.model.exists()]
    best = max(kept, key=lambda folder: folder.result()["best"]["dev"])
    assert sweep.best().cell == best.result()["id"] and len(kept) == 4
    expected = SentenceTransformer(str(best.model), device="cpu").encode(["the water"], normalize_embeddings=True)
    assert sweep.best().model().encode(["the water"], return_numpy=True) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("wanted", ["arm=p0", "dropout.p=0.25"])
def test_a_run_without_a_model_gives_the_command_that_keeps_one(simcse, quick, wanted):
    experiments.train(*quick, "study=dropout", arms=["p0"], seeds=[1, 2])
    experiments.train(*quick, "dropout.p=0.25,0.35", "seed=1,2")
    run = experiments.load().best(wanted, "seed=2")
    with pytest.raises(experiments.InputError, match="save_model=true") as raised:
        run.model()
    simcse(*shlex.split(str(raised.value).partition(": simcse ")[2]))
    assert run.model().encode("the water").shape == (32,)
    assert [folder.path for folder in runs.folders("outputs") if folder.model.exists()] == [run.folder]


def test_runs_on_different_dev_sets_have_no_best(trained, quick):
    experiments.train(*quick)
    both = experiments.load(trained, "outputs")
    with pytest.raises(experiments.InputError, match="different pairs"):
        both.best()
    assert both.best("dev_set=sample_pairs").study == "run"


def test_it_gives_what_the_command_gives_and_works_twice(simcse, quick, monkeypatch):
    simcse("train", "-m", *quick, "dropout.p=0,0.2", "seeds=[0,1]", "train.lr=0.003", "output_dir=command")
    settings = {"seeds": np.arange(2), "train": {"lr": np.float64(0.003)}, "output_dir": Path("a (b), c")}
    first = experiments.train(*quick, "dropout.p=0,0.2", **settings)
    assert runs.numbers("a (b), c") == runs.numbers("command")
    monkeypatch.setattr(Trainer, "step", lambda *_: pytest.fail("a finished cell was trained again"))
    assert experiments.train("-m", *quick, "dropout.p=0,0.2", **settings).runs.equals(first.runs)


def test_the_callers_torch_settings_neither_reach_a_cell_nor_are_lost(quick):
    experiments.train(*quick, output_dir="plain")
    with ExitStack() as stack:
        stack.callback(torch.set_default_dtype, torch.float32)
        stack.callback(torch.set_float32_matmul_precision, "highest")
        torch.set_default_dtype(torch.float64)
        torch.set_float32_matmul_precision("medium")
        stack.enter_context(torch.autocast("cpu", torch.bfloat16))
        stack.enter_context(torch.inference_mode())
        experiments.train(*quick)
        assert torch.is_autocast_enabled("cpu") and torch.is_inference_mode_enabled()
        assert (torch.get_default_dtype(), torch.get_float32_matmul_precision()) == (torch.float64, "medium")
    assert runs.numbers("outputs") == runs.numbers("plain")


def test_it_returns_its_own_studies_and_not_the_folders_others(quick):
    experiments.train(*quick, "study=dropout", arms=["p0"], seed=0)
    assert list(experiments.train(*quick, "loss.temperature=0.1,1")) == ["sweep-loss.temperature"]
    assert list(experiments.load()) == ["dropout", "sweep-loss.temperature"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: experiments.train("dropuot.p=0.1"), "Did you mean dropout.p"),
        (lambda: experiments.train(dropout={"p": [0.1, 0.2]}), "To sweep over those values, write dropout.p=0.1,0.2"),
        (lambda: experiments.train(["dropout.p=0.1"]), "a text of its own"),
        (lambda: experiments.train(seed=object()), "A setting cannot be"),
        (lambda: experiments.train("dropout.p=0,0.1", multirun=False), "is a sweep"),
        (lambda: experiments.load("absent"), "holds no studies"),
        (lambda: experiments.load(["a", "b"]), "an argument of its own"),
    ],
)
def test_a_mistake_is_an_exception(call, message):
    with pytest.raises(experiments.InputError, match=message):
        call()
    assert not Path("outputs").exists()


def test_a_failed_cell_raises_once_the_others_are_finished(quick):
    with pytest.raises(experiments.CellsFailedError, match=r"train\.lr=1e\+30, seed 0: .* not finite") as raised:
        experiments.train(*quick, "train.lr=1e30,1e-3")
    rows = raised.value.results.runs
    assert list(zip(rows["train.lr"], rows["failed"], rows["dev"].isna(), strict=True)) == [(1e-3, 0, 0), (1e30, 1, 1)]
    assert "not finite" in rows["failure"][1]
    assert str(pickle.loads(pickle.dumps(experiments.CellsFailedError(["a: b"])))).endswith("a: b")


def test_tables_show_themselves_and_names_stay_text(quick):
    Path("mine/study").mkdir(parents=True)
    Path("mine/study/odd.yaml").write_text("arms: {a: {label: '<b>50%'}}")
    results = experiments.train(*quick, study="odd", seed=0, config_dir="mine")
    score = f"{results.best().dev:.1f}"
    assert "<b>50%" in repr(results.table()) and score in repr(results)
    assert ">&lt;b&gt;50%</td>" in results._repr_html_() and f">{score}</td>" in results.table()._repr_html_()
    with pytest.raises(KeyError, match="Choose from: odd"):
        results["od"]


def test_load_imports_no_torch(trained):
    script = f"import sys, experiments; r = experiments.load({str(trained)!r})\n"
    script += "r.runs, r.history, r.claims, r['dropout'].table(), r['dropout'].chart(), r.best()\n"
    assert python(script + "print('torch' in sys.modules)").stdout == "False\n"


def test_load_lists_the_runs_once_however_many_there_are(trained, monkeypatch):
    listed, real = [], Store.folder_paths
    monkeypatch.setattr(Store, "folder_paths", lambda store: (listed.append(store), real(store))[1])
    results = experiments.load(trained)
    assert len(results.runs) == 8 and len(results.history) == 32
    assert len(listed) == 1


PROCESS = """
import ctypes, json, logging, os, random, signal, sys, warnings
for name in [name for name in os.environ if "VERBOSITY" in name or "PROGRESS" in name or "CAPACITY" in name]:
    del os.environ[name]
import numpy, torch, transformers
from hydra import compose, initialize_config_dir
import experiments, experiments.api
from simcse_core import Trainer

torch.set_num_threads(3)
initialize_config_dir(os.path.abspath("app"), version_base="1.3")

def large_blocks_are_mapped():
    class Info(ctypes.Structure):
        _fields_ = [(f"field{{i}}", ctypes.c_size_t) for i in range(10)]
    libc = ctypes.CDLL(None)
    libc.mallinfo2.restype = Info
    before, block = libc.mallinfo2().field3, bytearray(2**27)
    return libc.mallinfo2().field3 > before

def handlers():
    return [repr(signal.getsignal(number)) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGPIPE)]

def state():
    return {{
        "environment": dict(os.environ), "threads": torch.get_num_threads(), "signals": handlers(),
        "warnings": repr(warnings.filters), "path": list(sys.path), "folder": os.getcwd(),
        "allocator": sys.platform != "linux" or large_blocks_are_mapped(), "output": repr([sys.stdout, sys.stderr]),
        "generators": repr([random.getstate(), numpy.random.get_state()[1].tolist(), torch.get_rng_state().tolist()]),
        "logging": repr([logging.root.handlers, logging.root.level, transformers.logging.get_verbosity()]),
        "hydra": compose("theirs").answer,
    }}

before, during, step = state(), [], Trainer.step
Trainer.step = lambda *args: (during.append(handlers()), step(*args))[1]
experiments.train(*{command}, "pairs._target_=mine.f", "seed=0,1", "report=true", "wandb.mode=offline")
after = state()
json.dump([[key for key in before if before[key] != after[key]], during == [before["signals"]] * 8], open("found", "w"))
"""


@pytest.mark.slow
def test_a_call_leaves_the_process_as_it_was_and_prints_nothing(quick):
    Path("mine.py").write_text("def f(text, rng):\n    return text + ' the'\n")
    Path("app").mkdir()
    Path("app/theirs.yaml").write_text("answer: 42")
    done = python(PROCESS.format(command=quick))
    assert json.loads(Path("found").read_text()) == [[], True]
    [warning] = done.stderr.splitlines()  # the toy model has few words
    assert done.stdout == "" and "are unknown to" in warning


@pytest.mark.slow
def test_workers_follow_a_caller_that_changes_its_folder(quick):
    call = f"experiments.train(*{quick}, 'seed=0,1', 'hydra/launcher=joblib', workers=2)\n"
    python(f"import os, experiments\n{call}os.mkdir('next'); os.chdir('next')\n{call}")
    assert runs.numbers("next/outputs") == runs.numbers("outputs") != {}
