"""The arithmetic that a step needs, and the rate at which this machine multiplies matrices."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from simcse_core.device.matmul import onednn_product

SECONDS_TO_SETTLE = 0.2  # NumPy's threads spin for a while after a product, and would slow whatever is timed next
SHAPES = [(2048, 2048, 2048), (2816, 768, 3072), (2816, 3072, 768)]  # large and square, then BERT-base's own


def step_flops(config: Any, lengths: Sequence[int]) -> int:
    """Count the matrix-multiply operations of a forward and backward pass over sentences of these lengths.

    The pooler is [CLS] with a head. Padding is not counted, nor any token but [CLS] in the last layer.
    """
    h, heads = config.hidden_size, config.num_attention_heads
    weights = 4 * h * h + 2 * h * getattr(config, "intermediate_size", 4 * h)
    layer = sum(n * weights + 2 * n * n * h for n in lengths)
    last = sum(weights + 2 * n * heads * h + h * h for n in lengths)
    return 3 * 2 * ((config.num_hidden_layers - 1) * layer + last)  # backward is twice forward; a multiply-add is two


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
