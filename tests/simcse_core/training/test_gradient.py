"""Two real processes, over gloo on the loopback interface."""

import os
import subprocess
import sys
from pathlib import Path

import own_methods
import torch

SCRIPT = """
import sys, torch, torch.distributed as dist
from simcse_core import Encoder, LossSettings, MaskedLM, PairBatch, Trainer, TrainSettings, ViewSettings
from simcse_core.methods.esimcse import ESimCSE
from own_methods import Everything
from simcse_core.methods.sbert import SBERT

def gradients():
    found = []
    for rows, columns, more in [
        (8, 1, {}), (5, 1, {}), (1, 1, {}), (1, 3, {}), (5, 3, {"micro_batch_size": 2}), (3, 2, {"encoders": 2}),
        (5, 2, {"method": SBERT()}),
        (5, 2, {"loss": LossSettings(mlm_weight=0.5, mlm_rate=0.5)}),
        (5, 1, {"method": Everything(), "second_view": ViewSettings(repeat=1, shuffle=True, token_cutoff=0.3)}),
        (5, 2, {"method": Everything(), "micro_batch_size": 2}), (3, 1, {"method": ESimCSE()}),
    ]:
        method = more.pop("method", None)
        encoder = Encoder.load(sys.argv[1], dropout=0)
        settings = TrainSettings(max_steps=1, lr=0, **more)
        run = Trainer(encoder, settings, MaskedLM(encoder, sys.argv[1]) if settings.loss.mlm_weight else None, method)
        ids = [[[2, *range(10 + 7 * i + 50 * c, 12 + 8 * i + 50 * c), 3] for i in range(rows)] for c in range(columns)]
        batch = PairBatch(*ids, labels=[i % 3 for i in range(rows)])
        if method:
            run.step(batch)  # it then has some state
        loss = run.backward(batch)
        found.append([loss, *(p.grad for p in run.parameters)])
    return found

alone = gradients()
dist.init_process_group("gloo", init_method="file://" + sys.argv[3], rank=int(sys.argv[2]), world_size=2)
torch.save((alone, gradients()), f"rank{sys.argv[2]}.pt")
dist.destroy_process_group()
"""


def test_two_processes_give_the_one_process_gradient_on_any_batch(models, tmp_path):
    environment = os.environ | {
        "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
        "OMP_NUM_THREADS": "1",
        "PYTHONPATH": str(Path(own_methods.__file__).parent),
    }
    commands = [[sys.executable, "-c", SCRIPT, models["bert"], rank, tmp_path / "meet"] for rank in "01"]
    processes = [subprocess.Popen(command, env=environment) for command in commands]
    try:
        assert [process.wait(120) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    (alone, first), (_, second) = torch.load("rank0.pt"), torch.load("rank1.pt")
    torch.testing.assert_close(first, alone, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(first, second, atol=0, rtol=0)
