"""A method with state: the last batch's positives stay as negatives, and the temperature is learned."""

import torch
from torch.nn.functional import cross_entropy, normalize

from simcse_core import Method


class Memory(Method):
    def set_up(self, encoder, settings):
        self.log_temperature = torch.nn.Parameter(torch.tensor(settings.loss.temperature).log())
        self.earlier = torch.empty(0, encoder.width, device=encoder.device)

    def loss(self, step):
        candidates = torch.cat([z for z in (step.z2, step.z3, self.earlier) if z is not None])
        logits = normalize(step.z1) @ normalize(candidates).T / self.log_temperature.exp()
        return cross_entropy(logits, torch.arange(len(logits), device=logits.device))

    def after_step(self, step, encoder):
        self.earlier = step.z2
