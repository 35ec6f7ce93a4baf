"""Losses, as functions of embeddings."""

import math

import torch
from torch import Tensor, nn

from simcse_core.settings import LossSettings


def contrastive_loss(z1: Tensor, z2: Tensor, z3: Tensor | None = None, settings: LossSettings | None = None) -> Tensor:
    """Cross-entropy of picking z2[i] for the anchor z1[i], among all of z2 and all the hard negatives z3.

    z1 and z2 are [N, H]. z3 is [N, H], or k such blocks as [kN, H].
    """
    settings = settings or LossSettings()
    candidates = z2 if z3 is None else torch.cat([z2, z3])
    if settings.similarity == "cosine":
        z1, candidates = nn.functional.normalize(z1, dim=1), nn.functional.normalize(candidates, dim=1)
    logits = z1 @ candidates.T / settings.temperature  # [N, N + kN]
    alpha = settings.hard_negative_weight
    for block in range(len(z1), len(candidates), len(z1)):  # alpha weighs the anchor's own hard negatives alone
        logits.diagonal(block).add_(math.log(alpha) if alpha else -math.inf)
    return nn.functional.cross_entropy(logits, torch.arange(len(z1), device=z1.device))


def sbert_loss(u: Tensor, v: Tensor, labels: Tensor, classifier: nn.Module) -> Tensor:
    """Classify an NLI pair from (u, v, |u - v|), as Reimers and Gurevych (2019) do."""
    return nn.functional.cross_entropy(classifier(torch.cat([u, v, (u - v).abs()], 1)), labels)
