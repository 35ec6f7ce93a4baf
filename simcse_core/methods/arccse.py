"""ArcCSE (Zhang et al. 2022), without its triplet loss: the positive has to win by an angle of `margin` degrees."""

import math

import torch
from torch import Tensor

from simcse_core.errors import check_range
from simcse_core.methods.losses import contrastive_logits, pick_positives, without
from simcse_core.settings import LossSettings

HIGHEST_COSINE = 1 - 1e-7  # at 1, arccos has an infinite slope


def arccse(
    z1: Tensor,
    z2: Tensor,
    z3: Tensor | None,
    temperature: float,
    margin: float = 10,
    false_negatives: Tensor | None = None,
) -> Tensor:
    check_range("margin", margin, 0, 90)
    cosines = contrastive_logits(z1, z2, z3, LossSettings(temperature=1))
    angles = cosines.diagonal().clamp(-HIGHEST_COSINE, HIGHEST_COSINE).arccos()
    with_margin = cosines.diagonal_scatter(torch.cos(angles + math.radians(margin)))
    return pick_positives(without(false_negatives, with_margin / temperature))
