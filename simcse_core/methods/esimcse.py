"""ESimCSE (Wu et al. 2022): earlier batches stay as negatives, embedded by a slowly moving copy of the encoder.

Its other half, sub-word repetition, is `views.repeat`.
"""

import copy

import torch
from torch import Tensor

from simcse_core.errors import InputError, check_range
from simcse_core.methods.base import Method, Step
from simcse_core.methods.losses import contrastive_logits, pick_positives, similarities
from simcse_core.model.encoder import Encoder
from simcse_core.settings import TrainSettings


class ESimCSE(Method):
    masks_false_negatives = True  # in the batch, and not in the queue

    def __init__(self, queue_size: int = 160, momentum: float = 0.995) -> None:
        super().__init__()
        check_range("queue_size", queue_size, 0, whole=True)
        check_range("momentum", momentum, 0, 1)
        self.queue_size, self.momentum = queue_size, momentum

    def set_up(self, encoder: Encoder, settings: TrainSettings) -> None:
        if settings.encoders == 2:
            raise InputError("ESimCSE's queue follows one encoder, so it needs model.encoders=1")
        self.slow_encoder = copy.deepcopy(encoder).requires_grad_(False).eval()
        self.queue = torch.empty(0, encoder.width, device=encoder.device)  # newest first

    def loss(self, step: Step) -> Tensor:
        in_batch = contrastive_logits(step.z1, step.z2, step.z3, step.settings, step.false_negatives)
        return pick_positives(in_batch, similarities(step.z1, self.queue, step.settings))

    def after_step(self, step: Step, encoder: Encoder) -> None:
        if not self.queue_size:
            return
        for slow, current in zip(self.slow_encoder.parameters(), encoder.parameters(), strict=True):
            slow.lerp_(current, 1 - self.momentum)
        newest = step.anchors[: self.queue_size]
        pooled = self.slow_encoder.pool([view.ids for view in newest], template=newest[0].template)
        self.queue = torch.cat([encoder.through_head(pooled), self.queue])[: self.queue_size]
