"""Compute a metric in each bootstrap resample of a task's items."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np

from experiments.records.data import Gold

RESAMPLES = 500
COUNTS_AT_ONCE = 2_500_000  # so that the largest STS set is one block
SHORTEST = 0.1  # of a vector of ranks; a shorter one is rounding error


def resample_counts(pairs: int, rng: np.random.Generator, resamples: int = RESAMPLES) -> np.ndarray:
    """Draw the resamples, and return how often each holds each pair: [resamples, pairs].

    A pair's counts lie together in memory, which makes it several times as quick to put the pairs in another order.
    """
    draws = rng.integers(pairs, size=(resamples, pairs))
    return np.stack([np.bincount(row, minlength=pairs) for row in draws]).astype(float, order="F")


def centred_ranks(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return each pair's mid-rank within each resample, minus the mean rank. One sort serves all the resamples."""
    order = values.argsort()
    _, starts, group = np.unique(values[order], return_index=True, return_inverse=True)
    below = np.zeros((len(counts), len(values) + 1), np.float32, order="F")  # whole numbers, which it holds exactly
    if len(counts) == 1:
        below[0, 1:] = counts[0, order].cumsum()
    else:
        for place, pair in enumerate(order):  # the same sum; with many resamples, NumPy's own is slower along this axis
            below[:, place + 1] = below[:, place] + counts[:, pair]
    own_group = group[order.argsort()]
    ends = np.append(starts[1:], len(values))
    return ((below[:, starts[own_group]] + below[:, ends[own_group]] - below[:, -1:]) / 2).astype(float)


def _inner(counts: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("bi,bi,bi->b", counts, a, b)


def resampled_spearman(predictions: np.ndarray, gold_ranks: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return Spearman x 100 in each resample. `gold_ranks` is `centred_ranks(gold, counts)`."""
    ranks = centred_ranks(predictions, counts)
    lengths = np.sqrt(_inner(counts, ranks, ranks) * _inner(counts, gold_ranks, gold_ranks))
    return 100 * _inner(counts, ranks, gold_ranks) / lengths.clip(1e-30)


def resampled_average_precision(predictions: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return average precision x 100 in each resample. Equal predictions pass a threshold together."""
    order = (-predictions).argsort()
    starts = np.unique(-predictions[order], return_index=True)[1]
    passing = np.add.reduceat(counts[:, order], starts, axis=1)  # at each level, highest first
    matches = np.add.reduceat(counts[:, order] * labels[order], starts, axis=1)
    precision = matches.cumsum(1) / passing.cumsum(1).clip(1)
    return 100 * (matches * precision).sum(1) / matches.sum(1).clip(1)


def resampled_mean(by_item: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the mean x 100 in each resample. Accuracy and nDCG are such means over their items."""
    return 100 * counts @ by_item.astype(float) / counts.sum(1).clip(1)


def resampled_alignment(cosines: np.ndarray, close: np.ndarray, counts: np.ndarray) -> np.ndarray:
    weights = counts[:, close]
    weights = np.where(weights.any(1, keepdims=True), weights, 1)  # a resample may miss every close pair
    return weights @ (2 - 2 * cosines[close].astype(float)) / weights.sum(1)


def resampled_uniformity(closeness: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return a first-order estimate. Uniformity averages over two sentences at a time, so each weight counts twice."""
    mean = closeness.mean(dtype=float)
    return np.log(mean) + 2 * (counts @ closeness / counts.sum(1) / mean - 1)


class Resamples:
    """The resamples of one task's items. Each method returns one value for each resample.

    They are stored in blocks, and take only a few bytes for each item and resample.
    """

    def __init__(self, stored: Gold, kind: str, rng: np.random.Generator) -> None:
        self.gold, self.threshold, self.kind = np.array(stored.gold), stored.threshold, kind
        at_once = max(1, COUNTS_AT_ONCE // len(self.gold))
        sizes = [min(at_once, RESAMPLES - start) for start in range(0, RESAMPLES, at_once)]
        # An item that is repeated tells no more than it did once, so it is drawn together with its copies.
        _, self._distinct, self._item_of = np.unique(stored.first_copies(), return_index=True, return_inverse=True)
        drawn = (resample_counts(len(self._distinct), rng, size).astype(np.uint8) for size in sizes)
        self.blocks = [np.asfortranarray(counts[:, self._item_of]) for counts in drawn]  # each [resamples, items]

    def of_items(self, items: np.ndarray) -> Self:
        """Return the same resamples, with only the items that have these indexes."""
        part = self._with_blocks([np.asfortranarray(counts[:, items]) for counts in self.blocks])
        part.gold, part._item_of = self.gold[items], self._item_of[items]
        part._distinct = np.unique(part._item_of, return_index=True)[1]
        return part

    def as_observed(self) -> Self:
        """Return a single resample that holds each item once, in which a metric has its plain value."""
        return self._with_blocks([np.ones((1, len(self.gold)), np.uint8)])

    def _with_blocks(self, blocks: list[np.ndarray]) -> Self:
        other = copy(self)
        other.blocks = blocks
        vars(other).pop("_gold_ranks", None)
        return other

    @property
    def distinct_gold(self) -> np.ndarray:
        """The gold score of each item that repeats no earlier one."""
        return self.gold[self._distinct]

    def distinct_items(self, metric: str) -> int:
        """Count the distinct items that the metric rests on. In a `pairs` task, count those of the rarer label."""
        close = int((self.distinct_gold > self.threshold).sum())
        if metric == "alignment":
            return close
        if self.kind == "pairs" and metric != "uniformity":
            return min(close, len(self._distinct) - close)
        return len(self._distinct)

    @property
    def unseen(self) -> float:
        """The gap that a bootstrap cannot show: two arms that agree on all of n items may still differ on 3 in n."""
        return 0.0 if self.kind == "similarity" else 100 * 3 / len(self._distinct)

    def _over_blocks(self, value: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return np.concatenate([value(counts.astype(float)) for counts in self.blocks])

    @cached_property
    def _gold_ranks(self) -> list[np.ndarray]:
        # Ranks are halves of whole numbers, which float32 holds exactly.
        return [centred_ranks(self.gold, counts.astype(float)).astype(np.float32) for counts in self.blocks]

    def score(self, predictions: np.ndarray) -> np.ndarray:
        if self.kind == "similarity":
            ranks = (block.astype(float) for block in self._gold_ranks)
            return self._over_blocks(lambda counts: resampled_spearman(predictions, next(ranks), counts))
        if self.kind == "pairs":
            return self._over_blocks(lambda counts: resampled_average_precision(predictions, self.gold, counts))
        return self._over_blocks(lambda counts: resampled_mean(predictions, counts))

    def alignment(self, cosines: np.ndarray) -> np.ndarray:
        return self._over_blocks(lambda counts: resampled_alignment(cosines, self.gold > self.threshold, counts))

    def uniformity(self, closeness: np.ndarray) -> np.ndarray:
        return self._over_blocks(lambda counts: resampled_uniformity(closeness, counts))


class PartialSpearman:
    """Spearman's correlation x 100 of predictions with each of some features, once the gold scores are held equal."""

    def __init__(self, items: Resamples, features: Sequence[np.ndarray]) -> None:
        self._blocks = items.blocks
        self._axes = [self._axes_of(items.gold, features, counts.astype(float)) for counts in items.blocks]

    @staticmethod
    def _axes_of(gold: np.ndarray, features: Sequence[np.ndarray], counts: np.ndarray) -> list[np.ndarray]:
        """Return the gold ranks, and then the part of each feature's ranks that those leave unexplained.

        Each has unit length in its resample, and is multiplied by the counts, ready for an inner product.
        """

        def unit(ranks: np.ndarray) -> np.ndarray:
            return ranks / np.sqrt(_inner(counts, ranks, ranks)).clip(SHORTEST)[:, None]

        of_gold = unit(centred_ranks(gold, counts))
        of_features = (centred_ranks(feature, counts) for feature in features)
        unexplained = (unit(ranks - _inner(counts, ranks, of_gold)[:, None] * of_gold) for ranks in of_features)
        return [counts * axis for axis in (of_gold, *unexplained)]

    def score(self, predictions: np.ndarray) -> np.ndarray:
        """Return [features, resamples]."""
        by_block = []
        for block, axes in zip(self._blocks, self._axes, strict=True):
            ranks = centred_ranks(predictions, counts := block.astype(float))
            along_gold, *along_features = (np.einsum("bi,bi->b", axis, ranks) for axis in axes)
            unexplained = np.sqrt((_inner(counts, ranks, ranks) - along_gold**2).clip(SHORTEST**2))
            by_block.append(100 * np.array(along_features) / unexplained)
        return np.concatenate(by_block, axis=1)
