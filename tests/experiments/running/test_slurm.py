"""A real Slurm, where Debian's slurmctld, slurmd, slurm-client and munge are installed."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import cluster
import pytest
import runs

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not cluster.IS_INSTALLED, reason="Slurm is not installed")]

SLURM = ["hydra/launcher=submitit_slurm", "hydra.launcher.cpus_per_task=1"]
# In a task's first attempt, it stalls in its third step for as long as there is a file named after its arm.
AUGMENTER = """
import os, time
calls = []
def f(text, rng, word):
    calls.append(1)
    if len(calls) == 20 and "SLURM_JOB_ID" in os.environ and "SLURM_RESTART_COUNT" not in os.environ:
        with open(f"{word}.pid", "w") as file:
            file.write(str(os.getpid()))
        while os.path.exists(f"{word}.stall"):
            time.sleep(0.1)
    return f"{text} {word}"
"""
STUDY = """
overrides: [pairs._target_=mine.f, "seeds=[0]"]
arms: {the: {overrides: [+pairs.word=the]}, dog: {overrides: [+pairs.word=dog]}, big: {overrides: [+pairs.word=big]}}
"""


@pytest.fixture(autouse=True)
def slurm(monkeypatch):
    """Each use of `sbatch` or `sacct` leaves a line in calls.txt."""
    with cluster.running(monkeypatch):
        Path("bin").mkdir()
        for name in ("sbatch", "sacct"):
            spy = f'#!/bin/sh\necho {name} >> "{Path.cwd()}/calls.txt"\nexec {shutil.which(name)} "$@"\n'
            Path("bin", name).write_text(spy)
            Path("bin", name).chmod(0o755)
        monkeypatch.setenv("PATH", str(Path("bin").resolve()), prepend=os.pathsep)
        yield


@pytest.fixture
def study(quick):
    Path("mine.py").write_text(AUGMENTER)
    Path("mine/study").mkdir(parents=True)
    Path("mine/study/words.yaml").write_text(STUDY)
    return ["train", "-cd", "mine", "study=words", *quick, "checkpoint_seconds=0", "train.max_steps=6"]


def start(*argv):
    return subprocess.Popen([runs.SIMCSE, *argv], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def stalled(word):
    """The id of that arm's process, once it has stalled."""
    runs.wait_for(lambda: Path(f"{word}.pid").exists() and Path(f"{word}.pid").read_text())
    return int(Path(f"{word}.pid").read_text())


def calls():
    return Path("calls.txt").read_text().split()


def logs():
    return "".join(path.read_text() for path in Path("outputs/launcher").rglob("*.out"))


def test_a_study_survives_ctrl_c_a_killed_task_and_a_timeout(simcse, study):
    for word in ("the", "dog", "big"):
        Path(f"{word}.stall").touch()
    command = start(*study, *SLURM)
    pids = [stalled(word) for word in ("the", "dog", "big")]
    command.send_signal(signal.SIGINT)
    out = command.communicate(timeout=60)[0]
    assert command.returncode == 130 and re.search(r"Slurm job \d+ is cancelled", out), out
    runs.wait_for(lambda: not cluster.ask("squeue", "-h") and not any(Path(f"/proc/{pid}").exists() for pid in pids))

    # Each resumes after step 2, and stalls two steps later. One is killed, one runs out of time, and one just ends.
    for path in [Path("big.stall"), *Path().glob("*.pid")]:
        path.unlink()
    command = start(*study, *SLURM, "hydra.launcher.timeout_min=1", "hydra.launcher.signal_delay_s=1")
    os.kill(stalled("the"), signal.SIGKILL)
    out = command.communicate(timeout=400)[0]
    assert command.returncode == 1 and "Failed cells: 1" in out, out
    assert re.search(r"the, seed 0: Its worker died \(task \d+_0: FAILED", out) and "sacct" not in out, out
    assert "Requeued job" in logs() and re.findall(r"resumes after step (\d)", logs()).count("4") == 1
    assert len(runs.results("outputs")) == 2 and calls() == ["sbatch"] * 2

    Path("the.stall").unlink()
    simcse(*study, *SLURM)
    simcse(*study, "output_dir=local")
    assert sorted(re.findall(r"resumes after step (\d)", logs())) == ["2", "2", "2", "4", "4"]
    assert runs.numbers("outputs") == runs.numbers("local") and len(runs.numbers("local")) == 3


def test_a_wrong_partition_is_one_call_and_gets_the_schedulers_words(simcse, study):
    error = simcse(*study, *SLURM, "hydra.launcher.partition=absent", code=2).err
    assert "invalid partition specified: absent" in error and error.count("\n") == 1 and "memory" not in error
    assert calls() == ["sbatch"] and not Path("outputs/runs").exists()


def test_tasks_that_can_never_start_say_why(study):
    command = start(*study, *SLURM, "hydra.launcher.timeout_min=601")
    assert any("PartitionTimeLimit" in line for line in command.stdout)
    command.send_signal(signal.SIGINT)
    assert "is cancelled" in command.communicate(timeout=60)[0]


def test_the_login_node_needs_no_gpu_for_an_augmenter(simcse, quick):
    """The node has none either, so the task is where it fails."""
    out = simcse("train", *quick, *SLURM, "pairs=mlm", "device=cuda", code=1).out
    assert calls() == ["sbatch"] and "device 'cuda' is not on this machine" in out


def test_the_doctor_lists_the_partitions(simcse, quick):
    assert "partitions: main (time limit 10:00:00)" in simcse("doctor", *quick).out
    assert (
        "no partition 'gpu'. Choose from: main"
        in simcse("doctor", *quick, *SLURM, "hydra.launcher.partition=gpu", code=1).out
    )
