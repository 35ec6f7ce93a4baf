"""`workers` with no launcher: our own worker processes, and how many of them there are."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import runs
import torch

from experiments.inputs.loader import Loader
from experiments.planning.expand import expand
from experiments.planning.prepare import prepare
from experiments.planning.request import Request
from experiments.running.cell.runner import Runner
from experiments.running.launch import concurrency, pool
from simcse_core import Encoder

slow = pytest.mark.slow
LONG = ["threads=null", "train.max_steps=100", "seed=range(0,20)"]
GB = 10**9


@pytest.fixture
def share(quick, monkeypatch):
    """The workers and threads that a command gets, on a machine of this many cores and GB."""

    monkeypatch.setattr(concurrency, "CONTAINER_LIMIT", Path("memory.max"))

    def of(*overrides, cores=8, memory=32):
        monkeypatch.setattr(torch, "get_num_threads", lambda: cores)
        monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=memory * GB))
        request = Request([*quick, "device=cpu", *overrides], None, may_sweep=True)
        with Loader(request.composer.user_folders) as loader:
            [study] = expand(request.composer, request.overrides)
            launcher = pool.Pool(request, Runner(loader), loader.model)
            found = launcher.concurrency(prepare(study, loader, "", "disabled").jobs)
        return found.workers, found.threads

    return of


def test_a_small_models_long_study_goes_side_by_side_unasked(share):
    assert share(*LONG) == (8, 1) and share(*LONG, cores=32) == (8, 4) and share(*LONG, cores=1) == (1, None)
    assert share(*LONG, memory=4) == (2, 4)  # half of it, at a little over 0.8 GB each
    assert share("threads=null", "train.max_steps=250", "seed=0,1") == (2, 4)


def test_the_memory_limit_of_a_container_or_a_slurm_job_counts(share, monkeypatch):
    few = ["threads=null", "train.max_steps=250", "seed=0,1,2,3"]
    Path("memory.max").write_text(f"{6 * GB}\n")
    assert share(*few)[0] == 3
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "4000")
    assert share(*few)[0] == 2


def test_workers_that_were_not_asked_for_cost_no_cell_if_they_die(simcse, quick, monkeypatch):
    monkeypatch.setattr(pool.Pool, "concurrency", lambda *_: concurrency.Concurrency(2, 1))
    monkeypatch.setattr(sys, "executable", "false")  # which ends at once
    assert simcse("train", "-m", *quick, "seed=0,1,2").out.count("will be trained afterwards") == 2
    assert len(runs.results("outputs")) == 3


def test_anything_else_goes_one_at_a_time_unless_asked(share, monkeypatch):
    Path("mine.py").write_text("def f(text, rng):\n    return text + text\n")
    few = ["threads=null", "train.max_steps=250", "seed=0,1"]
    for but in ("train.max_steps=249", "workers=1", "pairs=mlm", "pairs._target_=mine.f"):
        assert share(*few, but) == (1, None), but
    assert share(*few, "threads=2") == (1, 2) and share(*few, "pairs=mlm", "workers=auto") == (2, 4)
    monkeypatch.setattr(concurrency, "SMALL_MODEL_WEIGHTS", 1000)
    assert share(*few) == (1, None)


@pytest.mark.parametrize(("card_gb", "expected"), [(6, 2), (16, 2), (24, 4), (80, 8)])
def test_auto_sizes_the_workers_by_the_memory_of_two_cards(share, monkeypatch, card_gb, expected):
    monkeypatch.setattr(concurrency, "gpus_for", lambda config: [0, 1])
    monkeypatch.setattr(concurrency, "cell_bytes", lambda *_: 8 * GB)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda card: SimpleNamespace(total_memory=card_gb * GB))
    assert share("threads=null", "seed=range(0,9)", "workers=auto", cores=16)[0] == expected


def test_the_estimate_of_activations_covers_what_autograd_keeps(models):
    encoder, kept = Encoder.load(models["bert"], pooler="mean").train(), {}

    def keep(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        z = encoder([[5] * 32] * 64)
    estimate = concurrency.ACTIVATION_BYTES * 64 * 32 * 2 * z.shape[1]
    assert estimate / 3 < sum(kept.values()) < estimate


@slow
def test_it_gives_the_numbers_of_one_process_from_a_script_with_no_guard(simcse, quick):
    Path("mine.py").write_text("def f(text, rng):\n    print('from the augmenter')\n    return text + ' the'\n")
    Path("augment.py").write_text("raise RuntimeError('hid our package')")
    sweep = [*quick, "pairs._target_=mine.f", "seed=0,1,2"]
    Path("script.py").write_text(f"import experiments\nprint(len(experiments.train(*{sweep}, workers=2).runs))")
    done = subprocess.run([sys.executable, "-P", "script.py"], capture_output=True, text=True, check=True)
    simcse("train", "-m", *sweep, "output_dir=alone")
    assert done.stdout.endswith("3\n") and done.stderr.count("are unknown to") == 1
    assert runs.numbers("outputs") == runs.numbers("alone")


@slow
def test_a_dead_worker_and_a_failed_cell_cost_only_themselves(simcse, quick):
    Path("mine.py").write_text(
        "import os, sys\ndef f(text, rng, fate):\n    in_worker = 'pool_worker' in sys.argv[0]\n"
        "    if in_worker and fate == 'die':\n        os.kill(os.getpid(), 9)\n"
        "    return None if in_worker and fate == 'fail' else text + text\n"
    )
    sweep = ["train", "-m", *quick, "pairs._target_=mine.f", "+pairs.fate=die,fail,live", "seed=0,1"]
    out = simcse(*sweep, "workers=2", code=1).out
    assert out.count("failed. Its worker died (exit code -9") == 2 and "Failed cells: 4" in out
    assert [result["config"]["pairs"]["fate"] for result in runs.results("outputs")] == ["live"] * 2


@slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_however_the_command_is_stopped_its_workers_checkpoint_and_end(simcse, quick, number):
    sweep = ["train", "-m", *quick, "train.max_steps=250", "eval.every=250", "seed=0,1"]
    command = subprocess.Popen([runs.SIMCSE, *sweep, "workers=2"], stderr=subprocess.PIPE, start_new_session=True)
    runs.wait_for(lambda: sum(len(path.read_bytes()) > 300 for path in Path().glob("outputs/runs/*/hist*")) == 2)
    workers = psutil.Process(command.pid).children()
    os.killpg(command.pid, number)
    errors = command.communicate(timeout=60)[1]  # which the workers hold open too
    assert command.returncode == (-number if number == signal.SIGKILL else 128 + number) and b"Traceback" not in errors
    assert len(workers) == 2 == len(list(Path().glob("outputs/runs/*/checkpoint.pt")))
    assert not list(Path().glob("outputs/runs/*/failure.json"))
    assert simcse(*sweep, "workers=2").out.count("resumes after step") == 2
    simcse(*sweep, "output_dir=unbroken")
    assert runs.numbers("outputs") == runs.numbers("unbroken")
