"""Any other architecture trains in groups of similar length, with cheap dropout."""

from random import Random

import pytest
import torch
import toys

from simcse_core import Encoder, PairBatch, Trainer, TrainSettings, contrastive_loss
from simcse_core.model.batching import groups_by_length
from simcse_core.model.substitutes import CheapTraining


@pytest.mark.parametrize("seed", range(20))
def test_groups_hold_each_sentence_once_from_the_shortest_up(seed):
    rng = Random(seed)
    sentences = [[0] * rng.choice([1, 5, rng.randint(1, 900)]) for _ in range(rng.randint(1, 100))]
    groups = groups_by_length(sentences)
    rows = [row for group in groups for row in group]
    assert all(groups) and len(groups) <= 4 and sorted(rows) == list(range(len(sentences)))
    assert [len(sentences[row]) for row in rows] == sorted(map(len, sentences))


@pytest.mark.parametrize(("family", "pooler"), [("gpt2", "last"), ("llama", "mean"), ("electra", "cls")])
def test_embeddings_and_every_gradient_are_those_of_one_padded_batch(decoders, tmp_path, family, pooler):
    def outputs(fast):
        encoder = Encoder.load(name, pooler=pooler, dropout=0, fast=fast).train()
        ids = encoder.tokenize(toys.SENTENCES[:200], 32)
        assert len(groups_by_length(ids)) == 4 and not encoder.skips_padding
        z = encoder(ids)
        contrastive_loss(*z.chunk(2)).backward()
        return [z, *(weight.grad for weight in encoder.parameters() if weight.requires_grad)]

    name = decoders.get(family) or toys.save_model(tmp_path, family)
    torch.testing.assert_close(outputs(True), outputs(False), atol=1e-4, rtol=1e-4)


def test_a_dropout_layer_keeps_its_rate_and_scale_and_is_off_at_test_time():
    layer, ones = torch.nn.Dropout(0.25), torch.ones(40_000)
    with CheapTraining():
        dropped, untouched = layer(ones), layer.eval()(ones)
    assert dropped.unique().tolist() == pytest.approx([0, 4 / 3]) and untouched.equal(ones)
    assert (dropped == 0).float().mean() == pytest.approx(0.25, abs=0.01)


def test_the_two_views_get_different_masks_and_a_step_repeats(decoders):
    def views():
        encoder = Encoder.load(decoders["gpt2"], pooler="last", dropout=0.2)
        trainer = Trainer(encoder, TrainSettings(max_steps=1))
        trainer.backward(PairBatch(encoder.tokenize(toys.SENTENCES[:100], 32)))
        return trainer.objective.last_step.z1, trainer.objective.last_step.z2

    z1, z2 = views()
    assert (z1 != z2).any(1).all() and views()[0].equal(z1)
