"""SimCSE's loss in both directions: each anchor picks its positive, and each positive its anchor."""

import torch
from torch.nn.functional import cross_entropy, normalize


def both_ways(z1, z2, z3, temperature, weight):
    candidates = z2 if z3 is None else torch.cat([z2, z3])
    forward = normalize(z1) @ normalize(candidates).T / temperature
    backward = normalize(z2) @ normalize(z1).T / temperature
    targets = torch.arange(len(z1), device=z1.device)
    return (1 - weight) * cross_entropy(forward, targets) + weight * cross_entropy(backward, targets)
