"""bf16 at the speed of fp32 on a CPU without bf16 instructions, so that any CPU can repeat a bf16 run.

The instructions multiply bf16 numbers exactly, sum in fp32 and round once. So does an fp32 product of the same numbers,
rounded to bf16: only the order of the sum differs. PyTorch's own fallback is up to a hundred times slower.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from simcse_core.device.hardware import has_bf16
from simcse_core.settings import Precision

PRODUCTS = (torch.ops.aten.mm.default, torch.ops.aten.addmm.default, torch.ops.aten.bmm.default)


class ProductsInFp32(TorchDispatchMode):
    def __torch_dispatch__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func in PRODUCTS and all(matrix.dtype == torch.bfloat16 for matrix in args):
            return func(*(matrix.float() for matrix in args), **(kwargs or {})).bfloat16()
        return func(*args, **(kwargs or {}))


def emulation(device: torch.device, precision: Precision) -> AbstractContextManager[object]:
    """Unlike autocast, this must span the backward pass too."""
    needed = device.type == "cpu" and precision == "bf16" and not has_bf16(device)
    return ProductsInFp32() if needed else nullcontext()
