"""MixCSE (Zhang et al. 2022): hard negatives made by mixing each embedding with the next one in the batch."""

import torch
from torch import Tensor

from simcse_core.errors import check_range
from simcse_core.methods.losses import contrastive_logits, pick_positives, similarities, without
from simcse_core.settings import LossSettings


def mixcse(
    z1: Tensor,
    z2: Tensor,
    z3: Tensor | None,
    temperature: float,
    mix: float = 0.2,
    false_negatives: Tensor | None = None,
) -> Tensor:
    check_range("mix", mix, 0, 1)
    settings = LossSettings(temperature)
    mixed1, mixed2 = ((mix * z + (1 - mix) * z.roll(-1, 0)).detach() for z in (z1, z2))
    # Mixture i - 1 is mostly sentence i, and so no negative for it. The authors' code sets its logit to 0, not -inf.
    own = torch.eye(len(z1), dtype=torch.bool, device=z1.device)
    marked = torch.zeros_like(own) if false_negatives is None else false_negatives[:, : len(z1)]
    return pick_positives(
        contrastive_logits(z1, z2, z3, settings, false_negatives),
        without(marked.roll(-1, 1), similarities(z1, mixed2, settings).masked_fill(own.roll(-1, 1), 0)),
        without(marked.roll(-1, 0), similarities(mixed1, z2, settings).masked_fill(own.roll(1, 1), 0)),
    )
