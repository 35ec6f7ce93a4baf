"""A method that uses every hook, every global generator, and every kind of state."""

import copy
import random
from collections import deque

import numpy as np
import torch
from torch import nn

from simcse_core import Method, contrastive_loss


class Everything(Method):
    def set_up(self, encoder, settings):
        self.prompt = nn.Parameter(torch.randn(encoder.width))  # sees only this process's sentences
        self.projection = nn.Linear(encoder.width, encoder.width)  # sees the whole batch
        self.both = nn.Parameter(torch.ones(()))
        self.register_buffer("growing", torch.zeros(0, encoder.width))
        self.recent, self.steps, self.encoder = deque(maxlen=2), 0, encoder
        self.totals, self.teacher = np.ones(2), copy.deepcopy(encoder).requires_grad_(False).eval()

    def change_tokens(self, view):
        return view.with_sentence_ids([token for token in view.sentence_ids if random.random() < 0.8])

    def change_embeddings(self, x, view):
        return self.both * x + 0.1 * self.prompt + 0.1 * np.random.rand() * torch.randn_like(x)

    def loss(self, step):
        logits = self.projection(step.z1) @ torch.cat([self.growing, *self.recent, torch.randn_like(step.z1)]).T
        assert self.projection.training and not self.teacher.training
        decay = self.encoder.head.weight.square().sum() * self.totals[0]
        return contrastive_loss(step.z1, step.z2) * self.both + logits.mean() * (1 + self.steps) + decay

    def after_step(self, step, encoder):
        self.growing = torch.cat([self.growing, step.z1[:1]])
        self.recent.append(step.z2)
        self.steps += np.exp(0.1)
        self.totals[step.number % 2] += 1
