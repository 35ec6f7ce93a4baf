"""Faster matrix products on a CPU: oneDNN for large fp32 ones, and bf16 where the CPU has no instructions for it."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from simcse_core.device.hardware import has_bf16, is_amd
from simcse_core.errors import check_choice
from simcse_core.settings import Precision

DEFAULT, ONEDNN = "default", "onednn"
VARIABLE = "SIMCSE_MATMUL"  # this environment variable may name one of those two, to override `library_for`

# oneDNN compiles a kernel for each new shape, and each batch has a new one. Only large products repay that.
NARROWEST_MODEL = 384
SHORTEST_SIDE = 128
PRODUCTS = (torch.ops.aten.mm.default, torch.ops.aten.addmm.default, torch.ops.aten.bmm.default)


def library_for(device: torch.device, width: int) -> str:
    """Choose the library that multiplies fp32 matrices, for a model whose hidden states have this width.

    On x86, PyTorch's own choice is Intel's MKL, which leaves AVX-512 unused on AMD's chips. oneDNN, which PyTorch also
    ships, uses it. The choice follows from the chip and not from a timing, so a run repeats exactly on one machine.
    """
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return DEFAULT
    if chosen := os.environ.get(VARIABLE):
        check_choice(VARIABLE, chosen, [DEFAULT, ONEDNN])
        return chosen
    is_amd_with_avx512 = is_amd() and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return ONEDNN if is_amd_with_avx512 and torch.backends.mkl.is_available() and width >= NARROWEST_MODEL else DEFAULT


def fastest_in_training(device: torch.device, width: int, precision: Precision) -> AbstractContextManager[object]:
    """Wrap a forward and a backward pass, so that they use the choice of `library_for`. bf16 uses oneDNN anyway."""
    return ProductsInOneDnn() if precision == "fp32" and library_for(device, width) == ONEDNN else nullcontext()


def fastest_in_scoring(device: torch.device, width: int) -> AbstractContextManager[object]:
    """Like `fastest_in_training`, for passes with no gradient."""
    is_fp32 = not torch.is_autocast_enabled("cpu")
    return LinearLayersInOneDnn() if is_fp32 and library_for(device, width) == ONEDNN else nullcontext()


def onednn_product(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `a @ b + bias`."""
    return torch.ops.mkldnn._linear_pointwise(a, b.T, bias, "none", [], "")


class ProductsInOneDnn(TorchDispatchMode):
    """A linear layer is one `addmm`, and its gradient is two `mm`."""

    def __torch_dispatch__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is torch.ops.aten.mm.default and _are_large(*args):
            return onednn_product(*args)
        if func is torch.ops.aten.addmm.default and not kwargs:
            bias, a, b = args
            if _are_large(a, b) and bias.shape == b.shape[1:]:
                return onednn_product(a, b, bias.contiguous())
        return func(*args, **(kwargs or {}))


class LinearLayersInOneDnn(TorchFunctionMode):
    """This sees far fewer calls than `ProductsInOneDnn`, which matters for a single sentence, but no backward pass."""

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is torch.nn.functional.linear and len(args) == 3 and not torch.is_grad_enabled():
            x, weight, bias = args
            if x.dtype == weight.dtype == torch.float32 and x.dim() > 1 and x.numel():
                return onednn_product(x, weight.T, bias)
        elif func is torch.addmm and len(args) == 3 and not kwargs and not torch.is_grad_enabled():  # GPT-2's layers
            bias, x, weight = args
            if _are_large(weight) and x.dtype == weight.dtype and x.numel() and bias.shape == weight.shape[1:]:
                return onednn_product(x, weight, bias)
        return func(*args, **(kwargs or {}))


def _are_large(*matrices: Tensor) -> bool:
    return all(one.dtype == torch.float32 and one.is_cpu and min(one.shape) >= SHORTEST_SIDE for one in matrices)


class ProductsInFp32(TorchDispatchMode):
    """Computes bf16 products at the speed of fp32. PyTorch's own fallback is up to a hundred times slower.

    bf16 instructions multiply exactly, sum in fp32 and round once. So does an fp32 product of the same numbers, rounded
    to bf16: only the order of the sum differs.
    """

    def __torch_dispatch__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func in PRODUCTS and all(matrix.dtype == torch.bfloat16 for matrix in args):
            return func(*(matrix.float() for matrix in args), **(kwargs or {})).bfloat16()
        return func(*args, **(kwargs or {}))


def emulated_bf16(device: torch.device, precision: Precision) -> AbstractContextManager[object]:
    """Let any CPU repeat a bf16 run. Unlike autocast, this must wrap the backward pass too."""
    needed = device.type == "cpu" and precision == "bf16" and not has_bf16(device)
    return ProductsInFp32() if needed else nullcontext()
