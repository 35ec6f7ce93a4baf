"""Launchers and torchrun, with real worker processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import own_methods
import pytest
import runs
import torch

from experiments.planning.request import Request
from experiments.running.launch import slurm
from experiments.running.launch.remote_runner import take_gpu

slow = pytest.mark.slow


def shell(*argv, code=0):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, timeout=500)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


@slow
@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_a_study_gives_the_same_numbers_under_a_launcher(simcse, quick, launcher):
    Path("augment.py").write_text("raise RuntimeError('hid our package')")
    study = ["train", *quick, "study=augmentation", "arms=[none,crop20]", "seeds=[1]"]
    simcse(*study, "output_dir=basic")
    assert "Crop 20%" in shell(runs.SIMCSE, *study, f"hydra/launcher={launcher}", "workers=2", "output_dir=a (b)")
    assert runs.numbers("a (b)") == runs.numbers("basic") and len(runs.numbers("basic")) == 2
    assert not Path("outputs").exists() and not Path("multirun").exists()


@slow
@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_a_dead_worker_costs_only_its_own_cell(quick, launcher):
    Path("mine.py").write_text(
        "import os\ncalls = []\ndef f(text, rng, die):\n    calls.append(die)\n"
        "    if sum(calls) > 16:\n        os.kill(os.getpid(), 9)\n    return text + text\n"
    )
    sweep = ["train", "-m", *quick, "pairs._target_=mine.f", "+pairs.die=true,false", "threads=null"]
    out = shell(runs.SIMCSE, *sweep, f"hydra/launcher={launcher}", "workers=2", code=1)
    [result] = runs.results("outputs")
    assert "worker died" in out and result["config"]["pairs"]["die"] is False
    assert result["hardware"]["threads"] == max(1, len(os.sched_getaffinity(0)) // 2)


@slow
def test_a_requeued_job_resumes(simcse, quick):
    """submitit's warning signal, as Slurm sends it before a timeout or a pre-emption. Call 30 is in step 4."""
    Path("mine.py").write_text(
        "import os, signal\ncalls = []\ndef f(text, rng):\n    calls.append(1)\n"
        "    if len(calls) == 30 and 'SUBMITIT_EXECUTOR' in os.environ and not os.path.exists('signalled'):\n"
        "        open('signalled', 'w').close()\n        os.kill(os.getpid(), signal.SIGUSR2)\n"
        "    return text + ' the'\n"
    )
    command = ["train", *quick, "pairs._target_=mine.f", "checkpoint_seconds=0"]
    shell(runs.SIMCSE, *command, "hydra/launcher=submitit_local")
    simcse(*command, "output_dir=unbroken")
    assert "resumes after step 3" in "".join(path.read_text() for path in Path("outputs/launcher").rglob("*.out"))
    assert runs.numbers("outputs") == runs.numbers("unbroken")


@slow
def test_submitit_local_does_not_hide_the_cards(simcse, quick, monkeypatch):
    Path("mine.py").write_text(
        "import os\ndef f(text, rng):\n    assert os.environ['CUDA_VISIBLE_DEVICES'] == '7,8'\n    return text + text\n"
    )
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7,8")
    simcse("train", *quick, "pairs._target_=mine.f", "hydra/launcher=submitit_local", "+hydra.sweep.mode=700")
    assert [path.stat().st_mode & 0o777 for path in Path("outputs/launcher").iterdir()] == [0o700]


OWN_LAUNCHER = """
import pickle
from experiments.running.launch.launcher import Launcher

class Some(Launcher):
    def run(self, jobs, concurrency, on_step):
        with self.remote_runner(concurrency) as run_job:
            for job in jobs:
                if job.cell.config.seed in self.settings.seeds:
                    yield job, pickle.loads(pickle.dumps(run_job))(job)
"""


def test_a_new_launcher_is_one_class_and_the_jobs_that_it_leaves_run_here(simcse, quick, monkeypatch):
    Path("own_launcher.py").write_text(OWN_LAUNCHER)
    monkeypatch.syspath_prepend(Path.cwd())
    Path("mine/hydra/launcher").mkdir(parents=True)
    Path("mine/hydra/launcher/some.yaml").write_text("_target_: own_launcher.Some\nseeds: [1]")
    command = ["train", "-cd", "mine", *quick, "seeds=[0,1]"]
    out = simcse(*command, "hydra/launcher=some").out
    simcse(*command, "output_dir=basic")
    assert out.index("seed 1: ") < out.index("seed 0: ") and runs.numbers("outputs") == runs.numbers("basic")
    assert "absent" in simcse(*command, "hydra/launcher=some", "hydra.launcher._target_=absent.Some", code=2).err


@pytest.mark.parametrize(("more", "minutes"), [([], 240), (["hydra.launcher.timeout_min=60"], 60), (["+site=s"], 600)])
def test_our_time_limit_on_slurm_gives_way_to_the_users(more, minutes):
    Path("mine/site").mkdir(parents=True)
    Path("mine/site/s.yaml").write_text("# @package _global_\nhydra: {launcher: {timeout_min: 600}}")
    settings = slurm.settings_of(Request(["hydra/launcher=submitit_slurm", *more], Path("mine"), may_sweep=False))
    assert (settings.timeout_min, settings.max_num_timeout) == (minutes, 100)


def test_workers_take_one_gpu_each(monkeypatch, tmp_path):
    taken = []
    monkeypatch.setattr("experiments.running.launch.remote_runner.usable_cards", lambda: [0, 2])
    monkeypatch.setattr(torch.cuda, "set_device", taken.append)
    with take_gpu(tmp_path):
        with take_gpu(tmp_path), take_gpu(tmp_path):
            pass
        with take_gpu(tmp_path):
            assert taken == [0, 2, 0, 2]


@slow
@pytest.mark.parametrize("method", ["method=simcse", "method._target_=mine.Everything"])
def test_torchrun_trains_one_run_on_two_processes(simcse, quick, monkeypatch, method):
    shutil.copy(own_methods.__file__, "mine.py")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    command = ["train", *quick, "pairs=supervised", "dropout.p=0", "train.batch_size=33", "log_every=1", method]
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    out = shell(
        Path(runs.SIMCSE).with_name("torchrun"), *meeting, "--nproc-per-node=2", "--no-python", runs.SIMCSE, *command
    )
    simcse(*command, "output_dir=alone")
    [two], [one] = runs.folders("outputs"), runs.folders("alone")
    assert out.count("Run folder") == 1 and two.result()["identity"]["processes"] == 2
    for key in ("loss", "grad_norm", "alignment"):
        assert [row.get(key, 0) for row in two.history()] == pytest.approx(
            [row.get(key, 0) for row in one.history()], rel=1e-3
        )
