import math

import pytest
import torch
from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss

from simcse_core import LossSettings, contrastive_loss


@pytest.mark.parametrize("columns", [2, 3])
@pytest.mark.parametrize(("seed", "temperature"), [(0, 0.05), (1, 0.01), (2, 1.0)])
def test_loss_and_gradient_are_those_of_sentence_transformers(columns, seed, temperature):
    torch.manual_seed(seed)
    z = [torch.randn(9, 16, requires_grad=True) for _ in range(columns)]
    ours = contrastive_loss(*z, settings=LossSettings(temperature))
    theirs = MultipleNegativesRankingLoss(None, scale=1 / temperature).compute_loss_from_embeddings(z, None)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(torch.autograd.grad(ours, z), torch.autograd.grad(theirs, z))


@pytest.mark.parametrize("alpha", [0, 0.5, 1, 2])
def test_alpha_multiplies_only_the_anchors_own_hard_negative(alpha):
    # An anchor's cosines: 1 with its positive, 0 with the other; 0.6 with its own negative, 0.8 with the other.
    z1, z2, z3 = torch.eye(2), 3 * torch.eye(2), torch.tensor([[3.0, 4.0], [4.0, 3.0]])
    by_hand = -math.log(math.exp(2) / (math.exp(2) + 1 + alpha * math.exp(1.2) + math.exp(1.6)))
    loss = contrastive_loss(z1, z2, z3, LossSettings(temperature=0.5, hard_negative_weight=alpha))
    assert loss.item() == pytest.approx(by_hand)


def test_the_dot_product_is_not_normalised():
    loss = contrastive_loss(torch.eye(2), 3 * torch.eye(2), settings=LossSettings(1.0, "dot"))
    assert loss.item() == pytest.approx(math.log(1 + math.exp(-3)), rel=1e-5)


def test_alpha_weighs_each_of_an_anchors_own_negatives():
    z3 = torch.tensor([[3.0, 4.0], [4.0, 3.0], [0.0, 1.0], [1.0, 0.0]])  # own: 0.6 and 0; the other's: 0.8 and 1
    by_hand = -math.log(math.e / (math.e + 1 + 2 * (math.exp(0.6) + 1) + math.exp(0.8) + math.e))
    loss = contrastive_loss(torch.eye(2), torch.eye(2), z3, LossSettings(temperature=1, hard_negative_weight=2))
    assert loss.item() == pytest.approx(by_hand)
