import re
from pathlib import Path

import pytest
import torch
from huggingface_hub import constants

from experiments.config.compose import Composer
from experiments.doctor import machine
from simcse_core.model import packed


def states(out):
    return {name.strip(): state for state, name in re.findall(r"^(ok|warning|failed|skipped) +(.{10})", out, re.M)}


@pytest.fixture(autouse=True)
def plain_machine(monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name: None)
    monkeypatch.setattr("experiments.doctor.machine.LITTLE_SPACE_GB", 0)


def test_a_sound_machine_passes_writes_nothing_and_shows_no_secret(simcse, quick, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", "s3cret")
    out = simcse("doctor", *quick).out
    passed = ["Device", "Precision", "Caches", "Output", "W&B", "Data", "Model", "Steps", "Fast pass"]
    assert states(out) == dict.fromkeys(passed, "ok") | {"Slurm": "skipped", "Hub": "skipped"}
    block = out.partition("```text")[2]
    assert f"torch {torch.__version__.partition('+')[0]}" in block and "Fast pass: ok" in block
    assert "s3cret" not in out and f"{Path.home()}/" not in block and not list(Path().iterdir())


@pytest.mark.parametrize(
    ("override", "failed", "remedy"),
    [
        ("device=cuda:9", {"Device", "Precision", "Steps", "Fast pass"}, "Choose from: auto"),
        ("model.name=./absent", {"Hub", "Model", "Steps", "Fast pass"}, "no model folder"),
        ("data.corpus=absent.txt", {"Data"}, "No such file: absent.txt"),
        ("data.dir=. eval.tasks=[mr]", {"Data"}, "MR"),
        ("output_dir=file/below", {"Output"}, "since file is a file"),
        ("wandb.mode=online", {"W&B"}, "wandb login"),
        ("hydra/launcher=submitit_slurm", {"Slurm"}, "login node"),
    ],
)
def test_a_fault_is_named_with_its_remedy_and_the_other_checks_go_on(simcse, quick, override, failed, remedy):
    Path("file").touch()
    out = simcse("doctor", *quick, *override.split(), code=1).out
    assert {name for name, state in states(out).items() if state != "ok"} == failed | {"Slurm", "Hub"}
    assert remedy in out and "Failed: 1." in out


def test_a_driver_beside_a_torch_without_cuda_is_warned_of(monkeypatch):
    config = Composer().compose(["device=auto"]).config
    monkeypatch.setattr("simcse_core.device.hardware.pick_device", lambda name: torch.device("cpu"))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.version, "cuda", None)
    assert machine.device(config).state == "ok"
    monkeypatch.setattr("shutil.which", lambda name: f"/usr/bin/{name}")
    found = machine.device(config)
    assert found.state == "warning" and "CPU" in found.text and "pip install" in found.text


@pytest.mark.parametrize("key", ["precision", "eval.precision"])
@pytest.mark.parametrize(("has_bf16", "state"), [(True, "ok"), (False, "warning")])
def test_bf16_is_warned_of_only_where_it_is_emulated(monkeypatch, key, has_bf16, state):
    monkeypatch.setattr("simcse_core.device.hardware.has_bf16", lambda device: has_bf16)
    assert machine.precision(Composer().compose(["device=cpu", f"{key}=bf16"]).config).state == state


def test_a_fast_pass_that_is_wrong_on_this_device_is_caught(simcse, quick, monkeypatch):
    real = packed._attend
    monkeypatch.setattr(packed, "_attend", lambda *args: 1.05 * real(*args))
    out = simcse("doctor", *quick, code=1).out
    assert states(out)["Fast pass"] == "failed" and "model.fast=false" in out


@pytest.mark.parametrize("needs_the_hub", ["data.dev=stsb_dev", "eval.tasks=[sts16]"])
def test_without_a_network_it_asks_the_hub_once(simcse, quick, monkeypatch, tmp_path, needs_the_hub):
    def no_network(url, **_):
        asked.append(constants.HF_HUB_OFFLINE)
        raise ConnectionError("no route")

    asked = []
    monkeypatch.setattr("experiments.doctor.data_and_model.get_hf_file_metadata", no_network)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    out = simcse("doctor", *quick, needs_the_hub, code=1).out
    assert states(out)["Hub"] == "warning" and "simcse fetch" in out and "data.dir=DIR" in out
    assert asked == [False, True] and not constants.HF_HUB_OFFLINE
