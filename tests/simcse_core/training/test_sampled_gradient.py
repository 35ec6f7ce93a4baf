"""train.backward=sampled, against the exact gradient."""

from itertools import pairwise

import numpy as np
import pytest
import torch
import toys

from simcse_core import Encoder, InputError, PairBatch, Trainer, TrainSettings
from simcse_core.training import sampled_gradient
from simcse_core.training.sampled_gradient import chances_of, draw


def test_chances_by_hand():
    assert chances_of(np.array([1.0, 1, 2, 4]), 2).tolist() == [0.25, 0.25, 0.5, 1]
    assert chances_of(np.array([100.0, 1, 1, 0]), 2).tolist() == [1, 0.5, 0.5, 0]
    assert chances_of(np.array([3.0, 0, 0]), 2).tolist() == [1, 0, 0]
    assert chances_of(np.zeros(3), 2).tolist() == [0, 0, 0]


@pytest.mark.parametrize("seed", range(5))
def test_each_view_is_drawn_with_its_chance_and_their_number_is_fixed(seed):
    rng = np.random.default_rng(seed)
    chances = chances_of(rng.lognormal(0, 2, 20), 5)
    draws = [draw(chances, rng) for _ in range(4000)]
    assert set(map(len, draws)) == {5}
    assert np.bincount(np.concatenate(draws), minlength=20) / 4000 == pytest.approx(chances, abs=0.03)


@pytest.mark.parametrize(("family", "pooler"), [("bert", "cls"), ("roberta", "mean"), ("distilbert", "cls")])
def test_the_mean_over_all_draws_is_the_exact_gradient_under_the_same_masks(models, monkeypatch, family, pooler):
    """A draw depends on one uniform number, and changes only where that passes a sum of the chances."""

    def loss_and_gradient(backward):
        trainer = Trainer(encoder, TrainSettings(max_steps=1, backward=backward))
        trainer.optimizer.zero_grad()
        loss = trainer.backward(PairBatch(encoder.tokenize(toys.SENTENCES[:6], 32)))
        return loss.item(), torch.cat([weight.grad.flatten() for weight in trainer.parameters])

    class Fixed:
        def random(self):
            return uniform

    encoder, seen, uniform = Encoder.load(models[family], pooler=pooler, dropout=0.3), [], 0.5
    monkeypatch.setattr(sampled_gradient, "draw", lambda chances, _: seen.append(chances) or draw(chances, Fixed()))
    (loss, exact), (same_loss, one_draw) = loss_and_gradient("exact"), loss_and_gradient("sampled")
    assert same_loss == pytest.approx(loss, rel=1e-5) and (one_draw - exact).norm() > 0.1 * exact.norm()

    edges, mean = np.unique([0, 1, *(-seen[0].cumsum() % 1)]), 0
    for low, high in pairwise(edges):
        uniform = (low + high) / 2
        mean += (high - low) * loss_and_gradient("sampled")[1]
    assert (mean - exact).norm() < 1e-4 * exact.norm()


@pytest.mark.parametrize("backward", ["exact", "sampled"])
def test_the_spare_tokens_of_bf16_change_no_mask_and_no_gradient(models, monkeypatch, backward):
    def gradient(step):
        monkeypatch.setattr("simcse_core.model.tokens.TOKENS_STEP_IN_BF16", step)
        encoder = Encoder.load(models["bert"], dropout=0.3)
        trainer = Trainer(encoder, TrainSettings(max_steps=1, backward=backward, precision="bf16"))
        trainer.backward(PairBatch(encoder.tokenize(toys.SENTENCES[:9], 32)))
        return torch.cat([weight.grad.flatten() for weight in trainer.parameters])

    assert (gradient(64) - gradient(1)).norm() < 0.01 * gradient(1).norm()


def test_what_cannot_be_run_again_is_refused(models, decoders):
    for encoder, settings in (
        (Encoder.load(decoders["gpt2"], pooler="last"), {}),
        (Encoder.load(models["bert"]), {"encoders": 2}),
    ):
        with pytest.raises(InputError, match=r"train\.backward=exact"):
            Trainer(encoder, TrainSettings(max_steps=1, backward="sampled", **settings))
