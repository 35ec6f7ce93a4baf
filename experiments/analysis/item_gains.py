"""Find the items on which one arm gained or lost most against another. Pure functions."""

from dataclasses import dataclass

import numpy as np

from experiments.analysis.bootstrap import centred_ranks
from experiments.records.data import Gold


@dataclass(frozen=True)
class ItemGains:
    """Each array has a value for each item, in points. An arm's value is its mean over the seeds.

    For a pair, that value is the percentile of its cosine among all pairs. For a query it is its nDCG, and for a row of
    classification its accuracy.
    """

    first: np.ndarray
    second: np.ndarray
    ideal: np.ndarray  # the value that a perfect model would give

    @property
    def gains(self) -> np.ndarray:
        """How much nearer to the ideal the first arm is than the second."""
        return abs(self.second - self.ideal) - abs(self.first - self.ideal)


def item_gains(stored: Gold, kind: str, first: list[np.ndarray], second: list[np.ndarray]) -> ItemGains:
    """`first` and `second` have the predictions of each seed."""
    gold, is_ranked = np.array(stored.gold), kind in ("similarity", "pairs")

    def mean_of(runs: list[np.ndarray]) -> np.ndarray:
        return np.mean([_percentiles(run) if is_ranked else 100 * run.astype(float) for run in runs], 0)

    if kind == "similarity":
        return ItemGains(mean_of(first), mean_of(second), _percentiles(gold))
    return ItemGains(mean_of(first), mean_of(second), 100 * gold if kind == "pairs" else np.full(len(gold), 100.0))


def _percentiles(values: np.ndarray) -> np.ndarray:
    return 50 + 100 * centred_ranks(values, np.ones((1, len(values))))[0] / len(values)


def extremes(stored: Gold, gains: np.ndarray, top: int) -> list[int]:
    """Return the indexes of the items that gained most, and then of those that lost most. A repeat is left out."""
    distinct = [item for item in range(len(gains)) if item not in stored.repeats]
    gained = sorted((item for item in distinct if gains[item] > 0), key=lambda item: -gains[item])
    lost = sorted((item for item in distinct if gains[item] < 0), key=lambda item: gains[item])
    return [*gained[:top], *lost[:top]]
