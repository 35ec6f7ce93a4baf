"""Set every dropout rate of a model, and draw dropout masks cheaply."""

import math
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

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
        x = nn.functional.dropout(x, p) if p else x
        return x if residual is None else x + residual
    dropped = min(round(p * LEVELS), LEVELS - 1)
    masks = _recorded_masks.get()
    keep = masks.mask_for(x, dropped) if masks else _draw_mask(x.shape, dropped)
    return torch.addcmul(x.new_zeros(()) if residual is None else residual, x, keep, value=LEVELS / (LEVELS - dropped))


def _draw_mask(shape: torch.Size, dropped: int) -> Tensor:
    """Return 0 with a chance of `dropped` in LEVELS, and otherwise 1."""
    bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(math.ceil(shape.numel() / 4))  # 64 bits each
    return torch.from_numpy((bits.view(np.uint16)[: shape.numel()] >= dropped).view(np.uint8)).view(shape)


class RecordedMasks:
    """The masks of one padding-free pass, kept so that some of its sentences can run again under the same ones."""

    def __init__(self, lengths: Sequence[int]) -> None:
        self._sentences = len(lengths)
        self._sentence_of_token = np.repeat(np.arange(len(lengths)), lengths)
        self._masks: deque[Tensor] = deque()
        self._chosen: tuple[Tensor, Tensor] | None = None  # the sentences to run again, and their tokens

    @contextmanager
    def recording(self) -> Iterator[None]:
        token = _recorded_masks.set(self)
        try:
            yield
        finally:
            _recorded_masks.reset(token)

    def replaying(self, sentences: Sequence[int]) -> AbstractContextManager[None]:
        """`sentences` has their indexes, in rising order."""
        tokens = np.flatnonzero(np.isin(self._sentence_of_token, sentences))
        self._chosen = torch.tensor(sentences), torch.from_numpy(tokens)
        return self.recording()

    def mask_for(self, x: Tensor, dropped: int) -> Tensor:
        if self._chosen is None:
            self._masks.append(_draw_mask(x.shape, dropped))
            return self._masks[-1]
        whole, (sentences, tokens) = self._masks.popleft(), self._chosen
        with_spare_tokens = nn.functional.pad(tokens, (0, max(0, len(x) - len(tokens))))  # whose masks do not matter
        rows = whole.index_select(0, sentences if len(whole) == self._sentences else with_spare_tokens)
        return rows[tuple(slice(size) for size in x.shape)]  # attention's masks are padded to the longest sentence


_recorded_masks: ContextVar[RecordedMasks | None] = ContextVar("recorded_masks", default=None)
