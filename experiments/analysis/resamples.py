"""The bootstrap resamples of one task's items, in memory that is a few bytes for each item and resample."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from experiments.analysis import bootstrap
from experiments.records.data import Gold

COUNTS_AT_ONCE = 2_500_000  # so that the largest STS set is one block


class Resamples:
    """Each method gives a value for each resample."""

    def __init__(self, stored: Gold, kind: str, rng: np.random.Generator) -> None:
        self.gold, self.threshold, self.kind = np.array(stored.gold), stored.threshold, kind
        at_once = max(1, COUNTS_AT_ONCE // len(self.gold))
        sizes = [min(at_once, bootstrap.RESAMPLES - start) for start in range(0, bootstrap.RESAMPLES, at_once)]
        # An item that is repeated tells no more than it did once, so it is drawn together with its copies.
        _, self._distinct, item_of = np.unique(stored.first_copies(), return_index=True, return_inverse=True)
        drawn = (bootstrap.resample_counts(len(self._distinct), rng, size).astype(np.uint8) for size in sizes)
        self._blocks = [np.asfortranarray(counts[:, item_of]) for counts in drawn]

    def items_behind(self, metric: str) -> int:
        """How many distinct items the metric rests on. Of pairs that match or do not, the rarer kind decides."""
        close = int((self.gold[self._distinct] > self.threshold).sum())
        if metric == "alignment":
            return close
        if self.kind == "pairs" and metric != "uniformity":
            return min(close, len(self._distinct) - close)
        return len(self._distinct)

    @property
    def unseen(self) -> float:
        """Two arms that agree on all of n items may still differ on 3 in n, and a bootstrap cannot show that."""
        return 0.0 if self.kind == "similarity" else 100 * 3 / len(self._distinct)

    def _of_each(self, value: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return np.concatenate([value(counts.astype(float)) for counts in self._blocks])

    @cached_property
    def _gold_ranks(self) -> list[np.ndarray]:
        """They are halves of whole numbers, which float32 holds exactly."""
        return [bootstrap.centred_ranks(self.gold, counts.astype(float)).astype(np.float32) for counts in self._blocks]

    def score(self, predictions: np.ndarray) -> np.ndarray:
        if self.kind == "similarity":
            ranks = (block.astype(float) for block in self._gold_ranks)
            return self._of_each(lambda counts: bootstrap.resampled_spearman(predictions, next(ranks), counts))
        if self.kind == "pairs":
            return self._of_each(lambda counts: bootstrap.resampled_average_precision(predictions, self.gold, counts))
        return self._of_each(lambda counts: bootstrap.resampled_mean(predictions, counts))

    def alignment(self, cosines: np.ndarray) -> np.ndarray:
        return self._of_each(lambda counts: bootstrap.resampled_alignment(cosines, self.gold > self.threshold, counts))

    def uniformity(self, closeness: np.ndarray) -> np.ndarray:
        return self._of_each(lambda counts: bootstrap.resampled_uniformity(closeness, counts))
