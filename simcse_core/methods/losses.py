"""Contrastive losses as functions of embeddings, and the parts from which a method builds its own."""

import math

import torch
from torch import Tensor, nn

from simcse_core.settings import LossSettings


def contrastive_loss(z1: Tensor, z2: Tensor, z3: Tensor | None = None, settings: LossSettings | None = None) -> Tensor:
    """Cross-entropy of picking z2[i] for the anchor z1[i], among all of z2 and all the hard negatives z3.

    z1 and z2 are [N, H]. z3 is [N, H], or k such blocks as [kN, H].
    """
    return pick_positives(contrastive_logits(z1, z2, z3, settings or LossSettings()))


def nt_xent(z1: Tensor, z2: Tensor, z3: Tensor | None, settings: LossSettings) -> Tensor:
    """Like `contrastive_loss`, but all 2N embeddings are anchors, and each is compared with the other 2N - 1."""
    itself = torch.eye(len(z1), dtype=torch.bool, device=z1.device)

    def one_way(anchors: Tensor, positives: Tensor) -> Tensor:
        other_anchors = similarities(anchors, anchors, settings).masked_fill(itself, -math.inf)
        return pick_positives(contrastive_logits(anchors, positives, z3, settings), other_anchors)

    return (one_way(z1, z2) + one_way(z2, z1)) / 2


def similarities(rows: Tensor, columns: Tensor, settings: LossSettings) -> Tensor:
    """Return [len(rows), len(columns)], divided by the temperature."""
    if settings.similarity == "cosine":
        rows, columns = nn.functional.normalize(rows, dim=1), nn.functional.normalize(columns, dim=1)
    return rows @ columns.T / settings.temperature


def contrastive_logits(z1: Tensor, z2: Tensor, z3: Tensor | None, settings: LossSettings) -> Tensor:
    """Return [N, N + kN], with the positives on the diagonal."""
    candidates = z2 if z3 is None else torch.cat([z2, z3])
    logits, alpha = similarities(z1, candidates, settings), settings.hard_negative_weight
    for block in range(len(z1), len(candidates), len(z1)):  # alpha weighs the anchor's own hard negatives alone
        logits.diagonal(block).add_(math.log(alpha) if alpha else -math.inf)
    return logits


def pick_positives(logits: Tensor, *more_negatives: Tensor) -> Tensor:
    """Cross-entropy of picking column i in row i. Each of `more_negatives` adds columns."""
    if more_negatives:
        logits = torch.cat([logits, *more_negatives], 1)
    return nn.functional.cross_entropy(logits, torch.arange(len(logits), device=logits.device))
