"""The paper's contrastive loss, as a function of embeddings."""

import math

import torch
from torch import Tensor, nn

from simcse_core.settings import LossSettings


def contrastive_loss(z1: Tensor, z2: Tensor, z3: Tensor | None = None, settings: LossSettings | None = None) -> Tensor:
    """Cross-entropy of picking z2[i] for the anchor z1[i], among all of z2 and the hard negatives z3, each [N, H]."""
    settings = settings or LossSettings()
    candidates = z2 if z3 is None else torch.cat([z2, z3])
    if settings.similarity == "cosine":
        z1, candidates = nn.functional.normalize(z1, dim=1), nn.functional.normalize(candidates, dim=1)
    logits = z1 @ candidates.T / settings.temperature  # [N, N] or [N, 2N]
    if z3 is not None:  # alpha weighs the anchor's own hard negative alone
        alpha = settings.hard_negative_weight
        logits.diagonal(len(z1)).add_(math.log(alpha) if alpha else -math.inf)
    return nn.functional.cross_entropy(logits, torch.arange(len(z1), device=z1.device))
