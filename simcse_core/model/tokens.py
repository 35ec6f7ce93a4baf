"""A ragged batch of token ids, laid end to end, and its padded form for the steps that need one."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from simcse_core.device.hardware import needs_few_shapes, to_device

TokenIds = Sequence[int]

# On a device that needs few shapes, T and L are rounded up to multiples of these.
TOKENS_STEP, LENGTH_STEP = 256, 8
# In bf16 a CPU compiles and keeps a kernel for each shape, so there T is rounded up to a multiple of this.
TOKENS_STEP_IN_BF16 = 64


def round_up(count: int, step: int) -> int:
    return step * math.ceil(count / step)


class _Pad(torch.autograd.Function):
    """`index_select`, for attention. Padding gets no gradient there, so the way back is a copy too, and not a sum."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, to_grid: Tensor, from_grid: Tensor, first_spare: int) -> Tensor:
        ctx.save_for_backward(from_grid)
        ctx.first_spare = first_spare
        return rows.index_select(0, to_grid)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        of_rows = gradient.index_select(0, ctx.saved_tensors[0])
        of_rows[ctx.first_spare :] = 0
        return of_rows, None, None, None


class Tokens:
    """B sentences of T tokens in all, the longest of L. Indexes are built on the host, without waiting for a device.

    Where T is rounded up, spare tokens follow the last sentence. Nothing reads their states, so they get no gradient.
    """

    def __init__(
        self,
        sentences: Sequence[TokenIds],
        device: torch.device,
        positions: Sequence[Sequence[int]] | None = None,
        max_tokens: int = 0,
    ) -> None:
        """`positions` has a position for each token, counted from 0. By default the tokens are in order.

        L is never rounded up past `max_tokens`, the longest input that the model takes.
        """
        lengths = np.array([len(ids) for ids in sentences])
        total, longest, spare = int(lengths.sum()), int(lengths.max()), 0
        if needs_few_shapes(device):
            spare = round_up(total, TOKENS_STEP) - total
            longest = max(longest, min(round_up(longest, LENGTH_STEP), max_tokens))
        elif device.type == "cpu" and torch.is_autocast_enabled("cpu"):
            spare = round_up(total, TOKENS_STEP_IN_BF16) - total
        starts = lengths.cumsum() - lengths
        grid = np.arange(longest)
        real = grid < lengths[:, None]

        def tensor(array: np.ndarray) -> Tensor:
            return to_device(torch.from_numpy(array), device)

        def for_each_token(values: np.ndarray) -> Tensor:
            return tensor(np.concatenate([values, values[:1].repeat(spare)]))

        self.ids = for_each_token(np.fromiter(chain.from_iterable(sentences), np.int64))  # [T]
        self.positions = None if positions is None else for_each_token(np.fromiter(chain(*positions), np.int64))  # [T]
        self.starts = tensor(starts)  # [B] where each sentence begins
        self.real = tensor(real)  # [B, L] false on padding
        self._to_grid = tensor((starts[:, None] + grid * real).ravel())  # [B * L]
        self._from_grid = for_each_token(np.flatnonzero(real))  # [T]
        self._total = total
        self._is_one_text = len(lengths) == 1 and longest == total and not spare  # then padding needs no copy
        self._rows_by_heads: dict[int, tuple[Tensor, Tensor]] = {}

    def pad(self, x: Tensor) -> Tensor:
        """Turn [T, ...] into [B, L, ...]. Padding repeats the sentence's first token, so the caller must mask it."""
        return x.index_select(0, self._to_grid).unflatten(0, self.real.shape)

    def unpad(self, x: Tensor) -> Tensor:
        """Turn [B, L, ...] into [T, ...]."""
        return x.flatten(0, 1).index_select(0, self._from_grid)

    def pad_heads(self, x: Tensor, heads: int) -> Tensor:
        """Turn [T, heads * d] into [B, heads, L, d]: `pad` and a transpose, in one copy."""
        if self._is_one_text:
            return x.view(1, self._total, heads, -1).transpose(1, 2)
        to_grid, from_grid = self._rows_of_heads(heads)
        rows = x.reshape(len(x) * heads, -1)
        padded = _Pad.apply(rows, to_grid.flatten(), from_grid.flatten(), self._total * heads)
        return padded.unflatten(0, to_grid.shape)

    def unpad_heads(self, x: Tensor) -> Tensor:
        """Turn [B, heads, L, d] into [T, heads * d]."""
        if self._is_one_text:
            return x.transpose(1, 2).reshape(self._total, -1)
        _, from_grid = self._rows_of_heads(x.shape[1])
        return x.flatten(0, 2).index_select(0, from_grid.flatten()).view(len(from_grid), -1)

    def _rows_of_heads(self, heads: int) -> tuple[Tensor, Tensor]:
        """Like `_to_grid` and `_from_grid`, where a row is one head of one token: [B, heads, L] and [T, heads]."""
        if heads not in self._rows_by_heads:
            (sentences, longest), head = self.real.shape, torch.arange(heads, device=self.real.device)
            to_grid = self._to_grid.view(sentences, 1, longest) * heads + head[:, None]
            sentence, place = self._from_grid[:, None] // longest, self._from_grid[:, None] % longest
            self._rows_by_heads[heads] = to_grid, (sentence * heads + head) * longest + place
        return self._rows_by_heads[heads]

    def stock_inputs(self, pad_id: int | None) -> dict[str, Tensor]:
        """Return the arguments of a transformers model."""
        return {
            "input_ids": self.pad(self.ids).masked_fill(~self.real, pad_id or 0),
            "attention_mask": self.real.long(),
        }

    def mean(self, padded: Tensor) -> Tensor:
        """Average [B, L, H] over the real tokens, to [B, H]."""
        return (padded * self.real[..., None]).sum(1) / self.real.sum(1, keepdim=True)
