"""Replay an encoder's training pass as CUDA graphs, which the host launches with one call each.

A step of BERT-base is over a thousand short kernels. Launching them one by one takes longer than a fast card takes to
run them. A graph holds the kernels for one shape of batch, so batches are rounded up to a few shapes.
"""

import gc
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from simcse_core.device.hardware import autocast
from simcse_core.model import pooling
from simcse_core.model.encoder import Encoder
from simcse_core.model.tokens import TokenIds, Tokens
from simcse_core.settings import Precision

MOST_SHAPES = 32  # recording one takes as long as several steps, and some memory


@dataclass(frozen=True)
class Inputs:
    tokens: Tokens
    pooled_indexes: Tensor | None

    @property
    def tensors(self) -> list[Tensor]:
        return self.tokens.tensors if self.pooled_indexes is None else [*self.tokens.tensors, self.pooled_indexes]


@dataclass(frozen=True)
class Recording:
    """The graphs for one shape of batch, and the tensors that they read and write."""

    inputs: Inputs
    forward: torch.cuda.CUDAGraph
    z: Tensor  # [B, H]
    gradient_of_z: Tensor
    backward: torch.cuda.CUDAGraph


class GraphedEncoder:
    """Embeds a step's views in one pass, whose backward pass must come before the next call.

    A batch gets the same dropout masks and the same kernels whether it is replayed or not. So a result does not depend
    on which shapes were recorded, or on the step at which a run was resumed.
    """

    def __init__(self, encoder: Encoder, precision: Precision) -> None:
        self.encoder, self.precision = encoder, precision
        self.replays = 0
        self._stream = torch.cuda.Stream(encoder.device)
        self._state: Hashable = None
        self._forget()
        gc.collect()  # an earlier trainer's graphs must not be destroyed while these are being recorded

    def _forget(self) -> None:
        self._sightings: Counter[Hashable] = Counter()  # by shape
        self._recordings: dict[Hashable, Recording] = {}
        self._gradients: dict[Tensor, Tensor] = {}  # for each weight; all the recordings write to these
        self._pool = torch.cuda.graph_pool_handle()  # they share their memory too, since only one is in use at a time

    def embed(self, sentences: Sequence[TokenIds], seed: int) -> Tensor:
        """Return [len(sentences), H], under the dropout masks of `seed`."""
        encoder = self.encoder
        tokens = Tokens(sentences, encoder.device, max_tokens=encoder.max_tokens, few_shapes=True)
        inputs = Inputs(tokens, encoder.pooled_token_indexes(sentences, tokens, encoder.pooler))
        recording = self._recording_for(inputs)
        torch.cuda.default_generators[encoder.device.index].manual_seed(seed)
        if recording is None:
            return self._run(inputs)
        for recorded, new in zip(recording.inputs.tensors, inputs.tensors, strict=True):
            recorded.copy_(new)
        recording.forward.replay()
        self.replays += 1
        z = recording.z.clone().requires_grad_()
        z.register_hook(partial(self._replay_backward, recording))
        return z

    def _replay_backward(self, recording: Recording, gradient_of_z: Tensor) -> None:
        recording.gradient_of_z.copy_(gradient_of_z)
        recording.backward.replay()
        for weight, gradient in self._gradients.items():
            weight.grad = gradient

    def _run(self, inputs: Inputs) -> Tensor:
        encoder = self.encoder
        with autocast(encoder.device, self.precision):
            pooled = pooling.pool_packed(encoder.backbone, inputs.tokens, encoder.pooler, inputs.pooled_indexes, None)
            return encoder.through_head(pooled)

    def _recording_for(self, inputs: Inputs) -> Recording | None:
        """Record a shape when it comes again. Its first, plain pass has set up whatever its kernels need."""
        modules = list(self.encoder.modules())
        weights = [weight for weight in self.encoder.parameters() if weight.requires_grad]
        if any(map(_has_hooks, modules)) or any(weight.grad is not None for weight in weights):
            return None  # a replay would call no hook, and would overwrite a gradient where it should add to it
        if (state := _state_of(modules, weights)) != self._state:
            self._state = state
            self._forget()
        shape = tuple(tensor.shape for tensor in inputs.tensors)
        self._sightings[shape] += 1
        if self._sightings[shape] == 2 and len(self._recordings) < MOST_SHAPES and _has_room(self.encoder.device):
            self._recordings[shape] = self._record(inputs, weights)
        return self._recordings.get(shape)

    def _record(self, inputs: Inputs, weights: list[nn.Parameter]) -> Recording:
        with torch.cuda.device(self.encoder.device):
            forward, backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
            with torch.cuda.graph(forward, self._pool, self._stream):
                z = self._run(inputs)
            gradient_of_z = torch.empty_like(z)
            with torch.cuda.graph(backward, self._pool, self._stream):
                found = torch.autograd.grad(z, weights, gradient_of_z, allow_unused=True)
                gradients = {weight: one for weight, one in zip(weights, found, strict=True) if one is not None}
                self._gradients = self._gradients or {weight: torch.empty_like(weight) for weight in gradients}
                torch._foreach_copy_(list(self._gradients.values()), list(gradients.values()))
        return Recording(inputs, forward, z.detach(), gradient_of_z, backward)


def _state_of(modules: Sequence[nn.Module], weights: Sequence[Tensor]) -> Hashable:
    """Describe what a recording takes for granted: the modules, their dropout rates, and where the weights lie."""
    rates = tuple(module.p for module in modules if isinstance(module, nn.Dropout))
    return tuple(modules), rates, tuple(weight.data_ptr() for weight in weights)


def _has_hooks(module: nn.Module) -> bool:
    return any((module._forward_pre_hooks, module._forward_hooks, module._backward_pre_hooks, module._backward_hooks))


def _has_room(device: torch.device) -> bool:
    """The graphs keep a pass's memory for themselves, so a plain pass must still fit beside them."""
    free, _total = torch.cuda.mem_get_info(device)
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return free + cached > 2 * torch.cuda.max_memory_allocated(device)
