import json
import math
from pathlib import Path

import pytest
import toys
from torch.utils.flop_counter import FlopCounterMode

from experiments.bench.flops import step_flops
from simcse_core import Encoder


def test_needed_operations_are_what_torch_counts_when_nothing_is_padded(models):
    encoder = Encoder.load(models["bert"]).train()
    ids = encoder.tokenize(toys.SENTENCES[:6], 8)
    with FlopCounterMode(display=False) as counter:
        encoder(ids).sum().backward()
    assert step_flops(encoder.backbone.config, [8] * 6) == counter.get_total_flops()


@pytest.mark.slow
def test_every_contender_runs_and_computes_the_same_loss(simcse, quick):
    simcse("bench", *quick, "dropout.p=0", "loss.temperature=0.2", "out=bench.json")
    found = json.loads(Path("bench.json").read_text())["contenders"]
    assert list(found) == ["ours", "ours, equal views", "plain transformers", "sentence-transformers"]
    assert all(len(row["rounds"]) == 4 for row in found.values()) and found["sentence-transformers"]["scoring_seconds"]
    for peer in ("plain transformers", "sentence-transformers"):
        assert found[peer]["first_loss"] == pytest.approx(found["ours"]["first_loss"], rel=1e-4)
    assert 0.1 < found["ours"]["first_loss"] < 0.99 * math.log(8)  # neither solved nor at chance, where all would agree
