"""train.backward=sampled: an unbiased estimate of a batch's gradient, from a backward pass over a quarter of its views.

A few views carry most of a contrastive loss's gradient. So every view is embedded with no graph, some are drawn in
proportion to the length of the loss's gradient at them, and only those are run again, under the same dropout masks.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from simcse_core.errors import InputError
from simcse_core.model.dropout import RecordedMasks

SHARE = 1 / 4  # of the views


def backward(
    embed: Callable[[Sequence[int]], Tensor],
    loss_of: Callable[[Tensor], Tensor],
    blank: Tensor,
    lengths: Sequence[int],
    seed: int,
) -> Tensor:
    """Like `gradient.backward`. `embed` takes the indexes of views, and `lengths` has each view's number of tokens."""
    masks = RecordedMasks(lengths)
    with torch.no_grad(), masks.recording():
        blank.copy_(embed(range(len(blank))))
    loss = loss_of(blank.requires_grad_())
    loss.backward()
    if blank.grad is None:
        raise InputError("The method's loss does not depend on the embeddings")
    chances = chances_of(blank.grad.double().norm(dim=1).nan_to_num(0, 0).numpy(), max(1, SHARE * len(blank)))
    if rows := draw(chances, np.random.default_rng(seed)):
        with masks.replaying(rows):
            z = embed(rows)
        z.backward(blank.grad[rows] / torch.tensor(chances[rows], dtype=z.dtype)[:, None])  # so the mean is exact
    return loss.detach()


def chances_of(sizes: np.ndarray, count: float) -> np.ndarray:
    """Return chances in proportion to the sizes, but at most 1, that sum to `count` unless too many sizes are 0."""
    chances, is_certain = np.zeros(len(sizes)), np.zeros(len(sizes), bool)
    while rest := sizes[~is_certain].sum():
        chances = np.where(is_certain, 1, sizes / rest * (count - is_certain.sum()))
        if chances.max() <= 1:
            return chances
        is_certain |= chances > 1
    return is_certain.astype(float)


def draw(chances: np.ndarray, rng: np.random.Generator) -> list[int]:
    """Draw each index with its chance, by systematic sampling, so that every step draws the same number of them."""
    marks = np.floor(np.cumsum([rng.random(), *chances]))
    return np.flatnonzero(np.diff(marks)).tolist()
