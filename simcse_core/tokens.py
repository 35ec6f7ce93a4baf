"""A ragged batch of token ids, laid end to end, and its padded form for the steps that need one."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from simcse_core.hardware import send

TokenIds = Sequence[int]


class Tokens:
    """B sentences of T tokens in all, the longest of L. Indexes are built on the host, so no device is waited for."""

    def __init__(
        self, sentences: Sequence[TokenIds], device: torch.device, positions: Sequence[Sequence[int]] | None = None
    ) -> None:
        """`positions` has one for each token, counted from 0. Without it, they are in order."""
        lengths = np.array([len(ids) for ids in sentences])
        starts = lengths.cumsum() - lengths
        grid = np.arange(lengths.max())
        real = grid < lengths[:, None]

        def tensor(array: np.ndarray) -> Tensor:
            return send(torch.from_numpy(array), device)

        self.ids = tensor(np.fromiter(chain.from_iterable(sentences), np.int64))  # [T]
        self.positions = None if positions is None else tensor(np.fromiter(chain(*positions), np.int64))  # [T]
        self.starts = tensor(starts)  # [B] where each sentence begins
        self.real = tensor(real)  # [B, L] false on padding
        self._to_grid = tensor((starts[:, None] + grid * real).ravel())  # [B * L]
        self._from_grid = tensor(np.flatnonzero(real))  # [T]

    def pad(self, x: Tensor) -> Tensor:
        """[T, ...] to [B, L, ...]. Padding repeats the sentence's first token, so the caller must mask it."""
        return x.index_select(0, self._to_grid).unflatten(0, self.real.shape)

    def unpad(self, x: Tensor) -> Tensor:
        """[B, L, ...] to [T, ...]."""
        return x.flatten(0, 1).index_select(0, self._from_grid)

    def stock_inputs(self, pad_id: int | None) -> dict[str, Tensor]:
        """The arguments of a transformers model."""
        return {
            "input_ids": self.pad(self.ids).masked_fill(~self.real, pad_id or 0),
            "attention_mask": self.real.long(),
        }

    def mean(self, padded: Tensor) -> Tensor:
        """[B, L, H] to [B, H], over the real tokens."""
        return (padded * self.real[..., None]).sum(1) / self.real.sum(1, keepdim=True)
