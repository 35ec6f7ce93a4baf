"""SBERT (Reimers and Gurevych 2019): classify an NLI pair from (u, v, |u - v|)."""

import torch
from torch import Tensor, nn

from simcse_core.methods.base import Method, Step
from simcse_core.model.encoder import Encoder, seeded_linear
from simcse_core.seeding import stream_seed
from simcse_core.settings import NLI_LABELS, TrainSettings


class SBERT(Method):
    needs_labels = True

    def set_up(self, encoder: Encoder, settings: TrainSettings) -> None:
        seed = stream_seed(settings.seed, "classifier")
        self.classifier = seeded_linear(3 * encoder.width, len(NLI_LABELS), 0.02, seed)

    def loss(self, step: Step) -> Tensor:
        assert step.labels is not None
        u, v = step.z1, step.z2
        return nn.functional.cross_entropy(self.classifier(torch.cat([u, v, (u - v).abs()], 1)), step.labels)
