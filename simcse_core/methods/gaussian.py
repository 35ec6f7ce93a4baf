"""GS-InfoNCE (Wu et al. 2022): vectors of Gaussian noise join every anchor's negatives."""

import torch
from torch import Tensor

from simcse_core.errors import check_range
from simcse_core.methods.losses import contrastive_logits, pick_positives, similarities
from simcse_core.settings import LossSettings


def gaussian(
    z1: Tensor,
    z2: Tensor,
    z3: Tensor | None,
    temperature: float,
    count: int = 192,
    false_negatives: Tensor | None = None,
) -> Tensor:
    check_range("count", count, 0, whole=True)
    settings, noise = LossSettings(temperature), torch.randn(count, z1.shape[1], dtype=z1.dtype, device=z1.device)
    in_batch = contrastive_logits(z1, z2, z3, settings, false_negatives)
    return pick_positives(in_batch, similarities(z1, noise, settings))
