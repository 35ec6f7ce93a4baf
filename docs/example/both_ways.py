"""SimCSE's loss in both directions: each anchor picks its positive, and each positive its anchor."""

import torch
from torch.nn.functional import cross_entropy, normalize


def both_ways(z1, z2, z3, temperature, weight):
    logits = normalize(z1) @ normalize(z2).T / temperature  # [N, N]
    targets = torch.arange(len(z1), device=z1.device)
    return (1 - weight) * cross_entropy(logits, targets) + weight * cross_entropy(logits.T, targets)
