"""Nothing finished is lost, and nothing wrong passes silently."""

import errno
import os
import random
import shutil
import signal
import sys
import time
from functools import partial
from pathlib import Path

import pytest
import runs
import torch

from experiments.records.store import Store
from simcse_core import Encoder, Trainer


@pytest.fixture
def sweep(quick):
    often = ["train.max_steps=12", "eval.every=4", "log_every=1", "checkpoint_seconds=0", "train.lr=0.003"]
    return ["train", "-m", *quick, *often, "pairs=dropout,delete", "seed=0,1"]


def progress():
    return sum(len(path.read_bytes().splitlines()) for path in Path("outputs").glob("runs/*/history.jsonl"))


def unbroken(simcse, command):
    simcse(*command, "output_dir=unbroken")
    return runs.numbers("unbroken")


@pytest.mark.slow
def test_killed_at_random_moments(simcse, sweep):
    kills = 24
    rng, command = random.Random(kills), [*sweep, f"train.max_steps={4 * kills}"]
    for moment in sorted(rng.sample(range(1, 14 * kills), kills)):
        process = runs.start(command)
        target = max(moment, progress() + 1)
        runs.wait_for(lambda target=target: progress() >= target)
        time.sleep(rng.uniform(0, 0.03))
        process.kill()
        assert runs.finish(process) == -signal.SIGKILL
    simcse(*command)
    assert runs.numbers("outputs") == unbroken(simcse, command) and len(runs.numbers("outputs")) == 4


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.slow
def test_killed_in_the_middle_of_each_kind_of_write(simcse, sweep):
    for name, skip in [("studies", 0), ("checkpoint.pt", 5), ("arrays.npz", 0), ("result.json", 1), ("history", 0)]:
        assert runs.finish(runs.start(sweep, partial(runs.die_while_writing, name, skip))) == -signal.SIGKILL
    assert "resumes after step 12" in simcse(*sweep).out
    assert runs.numbers("outputs") == unbroken(simcse, sweep)
    assert not list(Path("outputs/runs").rglob("*.part"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_finishes_the_step_and_checkpoints(simcse, sweep, monkeypatch, number):
    command, real = [*sweep, "checkpoint_seconds=240"], Trainer.step
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "step", lambda t, b: (t.done == 4 and os.kill(os.getpid(), number), real(t, b))[1])
        assert "same command continues" in simcse(*command, code=128 + number).err
    assert "4 missing" in (out := simcse("status").out) and "resume from its checkpoint" in out
    assert "resumes after step 5" in simcse(*command).out
    assert runs.numbers("outputs") == unbroken(simcse, command)


def test_a_full_disk(simcse, sweep, monkeypatch):
    real = os.fsync

    def fsync(descriptor):
        if progress() > 20:
            raise OSError(errno.ENOSPC, "No space left on device")
        real(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert "The disk is full" in simcse(*sweep, code=1).out
    assert len(runs.results("outputs")) == 1
    assert "resumes after step" in simcse(*sweep).out
    assert runs.numbers("outputs") == unbroken(simcse, sweep)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda trainer: torch.empty(2**60, dtype=torch.uint8), "Out of memory"),
        (lambda trainer: trainer.encoder.head.bias.data.fill_(torch.nan), "The loss is not finite at step 1"),
        (lambda trainer: {}["key"], "KeyError: 'key'"),
        (lambda trainer: sys.exit(0), "SystemExit"),
    ],
)
def test_one_failure_is_recorded_and_the_rest_go_on(simcse, quick, monkeypatch, fault, cause):
    command, real = ["train", *quick, "study=dropout", "arms=[fixed,p0]", "seeds=[0,1]"], Trainer.step

    def step(trainer, batch):
        if trainer.settings.shared_mask and trainer.settings.seed == 0:
            fault(trainer)
        return real(trainer, batch)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "step", step)
        out = simcse(*command, code=1).out
    assert cause in out and "1 (1 failed)" in out
    status = simcse("status").out
    assert "3 done, 0 running, 1 failed, 0 missing" in status and cause in status
    simcse(*command)
    assert "4 done, 0 running, 0 failed" in simcse("status", "outputs").out


def test_collapse_is_never_a_score(simcse, quick, models):
    encoder = Encoder.load(models["bert"])
    encoder.backbone.encoder.layer[-1].output.LayerNorm.weight.data.zero_()
    encoder.save(Path("flat"))
    out = simcse("train", *quick, "model.name=flat", "train.lr=1e-12").out
    [result] = runs.results("outputs")
    assert "collapsed (1/1)" in out and result["best"]["collapsed"] and result["best"]["dev"] is None


@pytest.mark.slow
def test_two_commands_share_the_work(simcse, sweep):
    Path("mine.py").write_text(
        "import os\ndef f(text, rng):\n    open('calls', 'a').write(f'{os.getpid()}\\n')\n    return text + ' the'\n"
    )
    command = [*sweep, "pairs=dropout", "pairs._target_=mine.f", "seed=0,1,2,3", "train.max_steps=40"]
    assert [runs.finish(process) for process in [runs.start(command), runs.start(command)]] == [0, 0]
    calls = Path("calls").read_text().split()
    assert len(calls) == 4 * 40 * 8 + 2 * 8  # each cell once, and each command's trial on eight sentences
    assert min(map(calls.count, set(calls))) > 8
    assert runs.numbers("outputs") == unbroken(simcse, command)


def test_status_shows_a_cell_that_another_command_holds(simcse, quick):
    simcse("train", *quick)
    [folder] = runs.folders("outputs")
    with Store("outputs").lock(folder.result()["id"]):
        (folder.path / "result.json").unlink()
        assert "step 4 of 4" in simcse("status").out
    assert "1 missing" in simcse("status").out


def test_folders_from_two_machines_merge_by_copying(simcse, sweep):
    simcse(*sweep, "seed=0")
    simcse(*sweep, "seed=1", "output_dir=elsewhere")
    shutil.copytree("elsewhere", "outputs", dirs_exist_ok=True)
    moved = runs.folders("outputs")[0].path
    moved.rename(moved.with_name("another-name-" + moved.name[-12:]))
    assert "4 already finished" in simcse(*sweep).out


def test_a_record_of_a_later_release_is_named_and_left_alone(simcse, quick):
    content, message = '{"format_version": 99}', "newer release"
    simcse("train", *quick)
    (path := runs.folders("outputs")[0].path / "result.json").write_text(content)
    assert message in simcse("train", *quick, code=2).err and path.read_text() == content
