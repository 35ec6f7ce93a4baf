"""The layout that MPS gets, run on the CPU."""

import pytest
import torch
import toys
from torch.utils._python_dispatch import TorchDispatchMode

from simcse_core import Encoder, LossSettings, MaskedLM, PairBatch, Trainer, TrainSettings, ViewSettings


def as_on_mps(monkeypatch):
    for module in ("model.tokens", "training.masked_lm"):
        monkeypatch.setattr(f"simcse_core.{module}.needs_few_shapes", lambda device: True)


class Graphs(TorchDispatchMode):
    """Each operation with the shapes of its arguments: what MPS compiles a graph for."""

    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.seen.add((func, *(arg.shape for arg in args if isinstance(arg, torch.Tensor))))
        return func(*args, **(kwargs or {}))


@pytest.mark.parametrize(
    ("family", "model", "settings"),
    [
        ("bert", {}, {}),
        ("roberta", {"pooler": "first_last"}, {}),
        ("distilbert", {"pooler": "mean"}, {"first_view": ViewSettings(token_cutoff=0.2)}),
        ("bert", {"pooler": "last"}, {"second_view": ViewSettings(shuffle=True, feature_cutoff=0.2)}),
        ("bert", {}, {"loss": LossSettings(mlm_weight=0.5)}),
    ],
)
def test_spare_tokens_change_no_loss_gradient_or_embedding(models, monkeypatch, family, model, settings):
    def outputs():
        encoder = Encoder.load(models[family], dropout=0, **model)
        masked_lm = MaskedLM(encoder, models[family]) if "loss" in settings else None
        trainer = Trainer(encoder, TrainSettings(max_steps=1, **settings), masked_lm)
        loss = trainer.backward(PairBatch(encoder.tokenize(toys.SENTENCES[:9], 13)))
        embeddings = encoder.encode([*toys.SENTENCES[:9], "the " * 500])  # the last is as long as the model allows
        return [loss, embeddings, *(weight.grad for weight in trainer.parameters)]

    exact = outputs()
    as_on_mps(monkeypatch)
    torch.testing.assert_close(outputs(), exact, atol=1e-4, rtol=1e-4)


def test_later_steps_meet_almost_no_new_shape(models, monkeypatch):
    def new_graphs():
        trainer = Trainer(encoder := Encoder.load(models["bert"]), TrainSettings(max_steps=32))
        counts = []
        with Graphs() as graphs:
            for start in range(0, 512, 16):
                trainer.backward(PairBatch(encoder.tokenize(toys.SENTENCES[start : start + 16], 32)))
                counts.append(len(graphs.seen))
        return counts[-1] - counts[15]

    exact = new_graphs()
    as_on_mps(monkeypatch)
    assert new_graphs() < exact / 5
