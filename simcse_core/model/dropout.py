"""Set every dropout rate of a model, and draw dropout masks cheaply."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

LEVELS = 2**16
_RATE_KEY = re.compile(r"dropout|pdrop")  # not `layerdrop` or `drop_path`, which skip whole layers


def configured_rates(config: Any) -> dict[str, float]:
    """Return the dropout rates of a transformers config, whatever the architecture calls them."""
    return {key: rate for key, rate in vars(config).items() if _RATE_KEY.search(key) and type(rate) in (int, float)}


def has_noise(model: nn.Module) -> bool:
    """Tell whether two training passes over one input can differ. Some models keep a rate only in their config."""
    rates = [module.p for module in model.modules() if isinstance(module, nn.Dropout)]
    return any(rates) or any(configured_rates(model.config).values())


def attention_with_exact_dropout(device: torch.device) -> AbstractContextManager[object]:
    """Avoid the CUDA attention kernels that may round the dropout rate: cuDNN's to 16ths, and Flash's to 256ths."""
    if device.type != "cuda":
        return nullcontext()
    return sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


def cheap_dropout(x: Tensor, p: float, residual: Tensor | None = None) -> Tensor:
    """Return `dropout(x, p) + residual`.

    On the CPU, torch draws a double for each element, on one thread. Here an element takes 16 random bits, so the
    rate is p rounded to a multiple of 1/65536 (0.1 becomes 0.100006), and the scale is that of the rounded rate.
    The bits follow from torch's generator, so `torch.manual_seed` replays them.
    """
    if p == 0 or x.device.type != "cpu":
        x = nn.functional.dropout(x, p)
        return x if residual is None else x + residual
    dropped = min(round(p * LEVELS), LEVELS - 1)
    bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(math.ceil(x.numel() / 4))  # 64 bits each
    keep = torch.from_numpy((bits.view(np.uint16)[: x.numel()] >= dropped).view(np.uint8)).view(x.shape)
    return torch.addcmul(x.new_zeros(()) if residual is None else residual, x, keep, value=LEVELS / (LEVELS - dropped))


class CheapDropout(TorchFunctionMode):
    """Within this context, any model's dropout layers use `cheap_dropout`."""

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        options = kwargs or {}
        if func is nn.functional.dropout and options["training"] and options["p"] < 1 and not options["inplace"]:
            return cheap_dropout(args[0], options["p"])
        return func(*args, **options)
