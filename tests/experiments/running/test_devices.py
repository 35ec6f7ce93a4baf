"""What differs on a GPU, with the CPU standing in: memory, repeats, and scoring in bf16."""

import re
from pathlib import Path

import pytest
import runs
import torch

import experiments
from simcse_core import Encoder, Trainer
from simcse_core.device import matmul
from simcse_core.errors import is_out_of_memory


@pytest.fixture
def room_for(monkeypatch):
    """A device that holds the activations of this many tokens."""

    def limit(tokens):
        def pool(encoder, sentences, *more, **options):
            if encoder.training and sum(map(len, sentences)) > tokens:
                raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB")
            return real(encoder, sentences, *more, **options)

        real = Encoder.pool
        monkeypatch.setattr(Encoder, "pool", pool)

    return limit


@pytest.mark.parametrize(("more", "fits"), [([], 4), (["pairs=supervised"], 4), (["train.max_length=16"], 8)])
def test_out_of_memory_names_the_largest_micro_batch_that_holds_any_text(simcse, quick, room_for, more, fits):
    room_for(130)
    out = simcse("train", *quick, *more, code=1).out
    assert set(re.findall(r"Out of memory: train.micro_batch_size=(\d+) fits", out)) == {str(fits)}
    simcse("train", *quick, *more, f"train.micro_batch_size={fits}")


def test_it_says_when_no_micro_batch_would_help(simcse, quick, room_for, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Encoder, "encode_ids", lambda *_: torch.empty(2**60, dtype=torch.uint8))
        assert "a step fits now" in simcse("train", *quick, code=1).out
    room_for(20)
    assert "not even one sentence" in simcse("train", *quick, "train.micro_batch_size=6", code=1).out


@pytest.mark.parametrize(
    "text", ["MPS backend out of memory (MPS allocated: 9 GB)", "DefaultCPUAllocator: not enough memory: you tried"]
)
def test_other_devices_words_for_it(text):
    assert is_out_of_memory(RuntimeError(text)) and not is_out_of_memory(RuntimeError("shapes cannot be multiplied"))


def test_a_gpus_repeat_that_differs_is_no_failure_and_every_table_says_so(simcse, quick, toy_data, no_images):
    sweep = ["train", "-m", *quick, f"data.dir={toy_data}", "data.dev=stsb_dev", "dropout.p=0.1,0.2", "report=true"]
    simcse(*sweep)
    from_gpu, from_cpu = runs.folders("outputs")
    stored = from_gpu.result()
    true_score = stored["best"]["dev"]
    stored["best"]["dev"], stored["hardware"]["device"] = true_score + 0.01, "NVIDIA A100"
    del stored["checksum"]
    from_gpu.write_result(stored)

    out = simcse(*sweep, "eval.tasks=[sts16]", "save_model=true").out
    assert "a GPU does not repeat" in out and "from a second training" in out
    assert from_gpu.result()["best"] == stored["best"] and "from_a_repeat" not in from_cpu.result()
    assert from_gpu.result()["from_a_repeat"] == {"sts16": true_score, "model": true_score}
    assert "sts16, model" in simcse("runs", "format=csv").out
    with pytest.warns(UserWarning, match="second training"):
        next(run for run in experiments.load().ranked() if run.cell == stored["id"]).model()
    assert "trained again" in (from_gpu.model / "README.md").read_text()
    for suffix in ("md", "paper.tex"):
        assert any("second training" in path.read_text() for path in Path("outputs/reports").glob(f"*.{suffix}"))
    simcse(*sweep, "eval.tasks=[sts13]")  # from the model that is now kept
    assert from_gpu.result()["from_a_repeat"]["sts13"] == true_score


def test_a_repeat_has_the_threads_and_the_library_of_the_first_run(simcse, quick, monkeypatch):
    monkeypatch.setenv("SIMCSE_MATMUL", "default")
    simcse("train", *quick, "save_model=false")
    seen, real = set(), Encoder.pool

    def pool(*arguments, **options):
        seen.add((torch.get_num_threads(), matmul.library_for(torch.device("cpu"), 32)))
        return real(*arguments, **options)

    monkeypatch.setenv("SIMCSE_MATMUL", "onednn")
    monkeypatch.setattr(Encoder, "pool", pool)
    simcse("train", *quick, "threads=2")
    assert seen == {(1, "default")}


def test_evaluations_in_bf16_leave_the_start_the_selected_and_the_last_in_fp32(simcse, quick, monkeypatch):
    select = Trainer._select
    monkeypatch.setattr(
        Trainer, "_select", lambda trainer, score: select(trainer, score if trainer.done == 4 else None)
    )
    command = ["train", *quick, "train.max_steps=8", "train.lr=0.01", "seed=1"]
    simcse(*command, "output_dir=fp32")
    simcse(*command, "eval.precision=bf16")
    [exact], [rough] = runs.folders("fp32"), runs.folders("outputs")
    found, expected = rough.result(), exact.result()
    assert found["best"]["step"] == 4 and found["id"] != expected["id"]
    assert (found["start"], found["last"]) == (expected["start"], expected["last"])
    curve, exact_curve = ({row["step"]: row for row in run.history() if "dev" in row} for run in (rough, exact))
    selected = exact_curve[found["best"]["step"]]
    assert found["best"]["dev"] == found["scores"]["sample_pairs"] == selected["dev"]
    assert found["best"]["alignment"] == selected["alignment"]
    assert [step for step in curve if curve[step] == exact_curve[step]] == [0, 8]
    assert all(curve[step]["alignment"] == pytest.approx(exact_curve[step]["alignment"], rel=0.05) for step in curve)
