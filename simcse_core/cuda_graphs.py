"""Record the encoder's forward and backward pass as CUDA graphs, and replay them at later steps.

A pass is over a thousand small kernels, and a fast card runs them in less time than Python takes to launch them. A
graph launches them all at once. It is fixed to one shape and to its own tensors, so each batch is rounded up to one of
a few shapes and copied into those tensors. No Python runs in a replay: a hook on a module would be passed by.
"""

import copy
import gc
import os
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from simcse_core import pooling
from simcse_core.encoder import Encoder
from simcse_core.errors import check_choice
from simcse_core.hardware import autocast
from simcse_core.settings import AVERAGED_LAYERS, Precision
from simcse_core.tokens import TokenIds, Tokens

VARIABLE = "SIMCSE_CUDA_GRAPHS"
MOST_TOKENS = 8192  # a larger batch keeps the card busy without graphs, which would only cost memory
MOST_SHAPES = 24  # a batch of any further shape takes the ordinary pass


def can_record(encoder: Encoder) -> bool:
    choice = os.environ.get(VARIABLE) or "on"
    check_choice(VARIABLE, choice, ("on", "off"))
    if choice == "off" or encoder.device.type != "cuda":
        return False
    return encoder.fast and not encoder.has_lora and encoder.pooler in ("cls", *AVERAGED_LAYERS)


@dataclass(frozen=True)
class Recording:
    """The two passes for one shape of batch, with the tensors that they read and write."""

    forward: torch.cuda.CUDAGraph
    backward: torch.cuda.CUDAGraph
    tokens: Tokens
    z: Tensor
    gradient_of_z: Tensor


class GraphedEncoder:
    """For a step that embeds once. All shapes share their working memory, and one set of gradients."""

    def __init__(self, encoder: Encoder, precision: Precision) -> None:
        self.encoder, self.precision = encoder, precision
        self.weights = [weight for weight in encoder.parameters() if weight.requires_grad]
        self.recordings: dict[tuple[int, ...], Recording] = {}
        self._gradients: list[Tensor] = []
        self._memory = torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream(encoder.device)

    def embed(self, sentences: Sequence[TokenIds]) -> Tensor | None:
        """[B, H], whose backward pass sets the weights' gradients. None if this batch must take the ordinary pass."""
        adds_to_a_gradient = any(weight.grad is not None for weight in self.weights)
        if adds_to_a_gradient or sum(map(len, sentences)) > MOST_TOKENS:
            return None
        tokens = Tokens(sentences, self.encoder.device, max_tokens=self.encoder.max_tokens, few_shapes=True)
        shape = (len(tokens.ids), *tokens.real.shape)
        if shape not in self.recordings:
            if len(self.recordings) == MOST_SHAPES:
                return None
            self.recordings[shape] = self._record(tokens)
        recording = self.recordings[shape]
        recording.tokens.overwrite_with(tokens)
        recording.forward.replay()
        z = recording.z.clone().requires_grad_()
        z.register_hook(lambda gradient: self._replay_backward(recording, gradient))
        return z

    def _replay_backward(self, recording: Recording, gradient_of_z: Tensor) -> None:
        recording.gradient_of_z.copy_(gradient_of_z)
        recording.backward.replay()
        for weight, gradient in zip(self.weights, self._gradients, strict=True):
            weight.grad = gradient

    def _record(self, tokens: Tokens) -> Recording:
        device = self.encoder.device
        if not self.recordings:
            gc.collect()  # an earlier cell's graphs must not be freed in the middle of a recording
            self._gradients = [torch.empty_like(weight) for weight in self.weights]
        gradient_of_z = torch.zeros(len(tokens.starts), self.encoder.width, device=device)
        forward, backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        # The generator is put back, so that a step draws the same masks whether or not it is the first of its shape.
        with torch.cuda.device(device), torch.random.fork_rng([device]):
            # Libraries set themselves up at a first pass, which a graph cannot hold. That pass gets a copy of the
            # tokens, or the indexes that they cache would be left out of the graph.
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._backward(self._forward(copy.deepcopy(tokens)), gradient_of_z)
            with torch.cuda.graph(forward, self._memory, self._stream):
                z = self._forward(tokens)
            with torch.cuda.graph(backward, self._memory, self._stream):
                self._backward(z, gradient_of_z)
        return Recording(forward, backward, tokens, z.detach(), gradient_of_z)

    def _forward(self, tokens: Tokens) -> Tensor:
        """It must not run under another autocast, whose cached copies of the weights a graph would never renew."""
        encoder = self.encoder
        at = tokens.starts if encoder.pooler == "cls" else None
        with autocast(encoder.device, self.precision):
            return encoder.through_head(pooling.pool_packed(encoder.backbone, tokens, encoder.pooler, at, None))

    def _backward(self, z: Tensor, gradient_of_z: Tensor) -> None:
        torch._foreach_copy_(self._gradients, torch.autograd.grad(z, self.weights, gradient_of_z))
