"""The arithmetic that a step needs, and the rate at which this machine multiplies matrices."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import nn

from simcse_core.device.matmul import onednn_product
from simcse_core.model.encoder import Encoder
from simcse_core.settings import AVERAGED_LAYERS

SECONDS_TO_SETTLE = 0.2  # NumPy's threads spin for a while after a product, and would slow whatever is timed next
SHAPES = [(2048, 2048, 2048), (2816, 768, 3072), (2816, 3072, 768)]  # large and square, then BERT-base's own


def step_flops(encoder: Encoder, lengths: Sequence[int]) -> int:
    """Count the matrix-multiply operations that a forward and backward pass over sentences of these lengths need.

    Padding is not counted. Under a pooler that reads one token, nor is any other token in the last layer.
    """
    config, h = encoder.backbone.config, encoder.hidden_size
    outside_layers = [part for part in encoder.backbone.modules() if isinstance(part, nn.Embedding)]
    outside_layers += filter(None, [getattr(encoder.backbone, "pooler", None)])
    weights = (
        _matrix_entries(encoder.backbone) - sum(map(_matrix_entries, outside_layers))
    ) // config.num_hidden_layers
    layer = last = sum(n * weights + 2 * n * n * h for n in lengths)
    if encoder.pooler not in AVERAGED_LAYERS:
        last = sum(weights + 2 * n * config.num_attention_heads * h for n in lengths)
    head = len(lengths) * _matrix_entries(encoder.head) if encoder.head else 0
    return 3 * 2 * ((config.num_hidden_layers - 1) * layer + last + head)  # backward is twice forward; a*b+c is two


def _matrix_entries(module: nn.Module) -> int:
    return sum(weight.numel() for weight in module.parameters() if weight.dim() == 2)


def matmul_peaks(device: torch.device, dtype: torch.dtype, seconds: float) -> dict[str, float]:
    """Return each library's operations a second on its fastest shape. Every shape is timed for `seconds`."""
    rates: dict[str, list[float]] = defaultdict(list)
    scale = 1 if device.type == "cpu" else 4
    for shape in SHAPES:
        m, k, n = (size * scale for size in shape)
        a, b = torch.randn(m, k, device=device, dtype=dtype), torch.randn(n, k, device=device, dtype=dtype).T
        with threadpool_limits(torch.get_num_threads(), "blas"):  # NumPy gets as many threads as torch has
            for library, multiply in _ways_to_multiply(a, b).items():
                rates[library].append(2 * m * k * n * _calls_a_second(multiply, seconds))
        time.sleep(SECONDS_TO_SETTLE)
    return {library: max(of_shapes) for library, of_shapes in rates.items()}


def _ways_to_multiply(a: torch.Tensor, b: torch.Tensor) -> dict[str, Callable[[], Any]]:
    """Return a function for each library that computes a @ b, into a preallocated result where it can."""
    out = a @ b
    ways: dict[str, Callable[[], Any]] = {"torch": lambda: torch.mm(a, b, out=out)}
    if a.is_cpu and a.dtype == torch.float32:
        if torch.backends.mkldnn.is_available():
            ways["oneDNN"] = lambda: onednn_product(a, b)
        ways["NumPy"] = lambda: np.matmul(a.numpy(), b.numpy(), out=out.numpy())
    return ways


def _calls_a_second(multiply: Callable[[], Any], seconds: float) -> float:
    multiply()[0, 0].item()  # reading a number waits for the device
    started, calls = time.perf_counter(), 0
    while not calls or time.perf_counter() - started < seconds:
        multiply()[0, 0].item()
        calls += 1
    return calls / (time.perf_counter() - started)
