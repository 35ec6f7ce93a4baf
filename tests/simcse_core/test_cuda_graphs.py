"""Which steps are replayed as CUDA graphs. The graphs themselves are in tests/test_cuda.py, which needs a card."""

from types import SimpleNamespace

import pytest
import torch
import toys

from simcse_core import (
    Encoder,
    InputError,
    LossSettings,
    MaskedLM,
    Method,
    Trainer,
    TrainSettings,
    ViewSettings,
    cuda_graphs,
)
from simcse_core.hooks import HOOKS
from simcse_core.tokens import Tokens


def method_with(hook):
    return type("Own", (Method,), {hook: lambda self, *arguments: None})()


@pytest.mark.parametrize(
    ("settings", "hook", "is_replayed"),
    [
        ({}, None, True),
        ({"shared_mask": True}, "loss", True),
        ({"micro_batch_size": 8}, None, False),
        ({"encoders": 2}, None, False),
        ({"second_view": ViewSettings(shuffle=True)}, None, False),
        ({"loss": LossSettings(mlm_weight=0.1)}, None, False),
        *(({}, hook, False) for hook in HOOKS if hook != "loss"),
    ],
)
def test_only_one_plain_pass_is_replayed(models, monkeypatch, settings, hook, is_replayed):
    monkeypatch.setattr(cuda_graphs, "can_record", lambda encoder: True)
    monkeypatch.setattr(cuda_graphs, "GraphedEncoder", lambda *arguments: "graphs")
    encoder = Encoder.load(models["bert"])
    masked_lm = MaskedLM(encoder, models["bert"]) if "loss" in settings else None
    trainer = Trainer(encoder, TrainSettings(max_steps=1, **settings), masked_lm, hook and method_with(hook))
    assert trainer.objective.graphs is None
    trainer.objective.use_cuda_graphs()
    assert (trainer.objective.graphs == "graphs") == is_replayed


def test_which_encoders_can_be_recorded(monkeypatch):
    def can_record(**changes):
        plain = {"device": torch.device("cuda"), "fast": True, "has_lora": False, "pooler": "cls"}
        return cuda_graphs.can_record(SimpleNamespace(**plain | changes))

    assert can_record() and can_record(pooler="mean")
    for change in ({"device": torch.device("cpu")}, {"fast": False}, {"has_lora": True}, {"pooler": "mask"}):
        assert not can_record(**change)
    monkeypatch.setenv("SIMCSE_CUDA_GRAPHS", "off")
    assert not can_record()
    monkeypatch.setenv("SIMCSE_CUDA_GRAPHS", "0")
    with pytest.raises(InputError, match="Choose from: on, off"):
        can_record()


def test_overwriting_tokens_leaves_no_tensor_of_the_old_batch(models):
    ids = Encoder.load(models["bert"]).tokenize(toys.SENTENCES[:8], 32)
    old, new = (Tokens(order, torch.device("cpu"), max_tokens=32, few_shapes=True) for order in (ids, ids[::-1]))
    old.overwrite_with(new)
    torch.testing.assert_close(vars(old), vars(new))
