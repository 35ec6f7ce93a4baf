"""The arithmetic that a step needs, and the rate at which this machine multiplies matrices."""

import time
from collections.abc import Sequence
from typing import Any

import torch

SHAPES = [(2048, 2048, 2048), (2816, 768, 3072), (2816, 3072, 768)]  # large and square, then BERT-base's own


def step_flops(config: Any, lengths: Sequence[int]) -> int:
    """Matrix-multiply operations of a forward and backward pass over sentences of these lengths, for [CLS] and head.

    Padding is not counted, nor any token but [CLS] in the last layer.
    """
    h, heads = config.hidden_size, config.num_attention_heads
    weights = 4 * h * h + 2 * h * getattr(config, "intermediate_size", 4 * h)
    layer = sum(n * weights + 2 * n * n * h for n in lengths)
    last = sum(weights + 2 * n * heads * h + h * h for n in lengths)
    return 3 * 2 * ((config.num_hidden_layers - 1) * layer + last)  # backward is twice forward; a multiply-add is two


def matmul_peak(device: torch.device, dtype: torch.dtype, seconds: float) -> float:
    """Operations a second: the best shape's rate, each sustained for `seconds` into a result already allocated."""
    rates, scale = [], 1 if device.type == "cpu" else 4
    for shape in SHAPES:
        m, k, n = (size * scale for size in shape)
        a, b = torch.randn(m, k, device=device, dtype=dtype), torch.randn(n, k, device=device, dtype=dtype).T
        out = a @ b
        out[0, 0].item()  # waits for the device
        started, calls = time.perf_counter(), 0
        while not calls or time.perf_counter() - started < seconds:
            torch.mm(a, b, out=out)[0, 0].item()
            calls += 1
        rates.append(2 * m * k * n * calls / (time.perf_counter() - started))
    return max(rates)
