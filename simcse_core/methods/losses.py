"""Contrastive losses as functions of embeddings, and the parts from which a method builds its own."""

import math

import torch
from torch import Tensor, nn

from simcse_core.settings import LossSettings


def contrastive_loss(
    z1: Tensor,
    z2: Tensor,
    z3: Tensor | None = None,
    settings: LossSettings | None = None,
    false_negatives: Tensor | None = None,
) -> Tensor:
    """Cross-entropy of picking z2[i] for the anchor z1[i], among all of z2 and all the hard negatives z3.

    z1 and z2 are [N, H]. z3 is [N, H], or k such blocks as [kN, H]. The candidates that `false_negatives` marks, as
    [N, N + kN] of bool, are left out.
    """
    return pick_positives(contrastive_logits(z1, z2, z3, settings or LossSettings(), false_negatives))


def nt_xent(
    z1: Tensor, z2: Tensor, z3: Tensor | None, settings: LossSettings, false_negatives: Tensor | None = None
) -> Tensor:
    """Like `contrastive_loss`, but all 2N embeddings are anchors, and each is compared with the other 2N - 1."""
    n = len(z1)
    left_out = torch.eye(n, dtype=torch.bool, device=z1.device)
    if false_negatives is not None:  # each row's two texts stand for each other, so the relation holds both ways
        related = false_negatives[:, :n] | false_negatives[:, :n].T
        left_out, false_negatives = left_out | related, torch.cat([related, false_negatives[:, n:]], 1)

    def one_way(anchors: Tensor, positives: Tensor) -> Tensor:
        other_anchors = without(left_out, similarities(anchors, anchors, settings))
        return pick_positives(contrastive_logits(anchors, positives, z3, settings, false_negatives), other_anchors)

    return (one_way(z1, z2) + one_way(z2, z1)) / 2


def without(marked: Tensor | None, logits: Tensor) -> Tensor:
    """Take any marked candidates out of the softmax."""
    return logits if marked is None else logits.masked_fill(marked, -math.inf)


def similarities(rows: Tensor, columns: Tensor, settings: LossSettings) -> Tensor:
    """Return [len(rows), len(columns)], divided by the temperature."""
    if settings.similarity == "cosine":
        rows, columns = nn.functional.normalize(rows, dim=1), nn.functional.normalize(columns, dim=1)
    return rows @ columns.T / settings.temperature


def contrastive_logits(
    z1: Tensor, z2: Tensor, z3: Tensor | None, settings: LossSettings, false_negatives: Tensor | None = None
) -> Tensor:
    """Return [N, N + kN], with the positives on the diagonal."""
    candidates = z2 if z3 is None else torch.cat([z2, z3])
    logits, alpha = similarities(z1, candidates, settings), settings.hard_negative_weight
    for block in range(len(z1), len(candidates), len(z1)):  # alpha weighs the anchor's own hard negatives alone
        logits.diagonal(block).add_(math.log(alpha) if alpha else -math.inf)
    return without(false_negatives, logits)


def pick_positives(logits: Tensor, *more_negatives: Tensor) -> Tensor:
    """Cross-entropy of picking column i in row i. Each of `more_negatives` adds columns."""
    if more_negatives:
        logits = torch.cat([logits, *more_negatives], 1)
    return nn.functional.cross_entropy(logits, torch.arange(len(logits), device=logits.device))
