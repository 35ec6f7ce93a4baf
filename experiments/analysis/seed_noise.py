"""What a study's other arms say about the seed noise of one comparison. docs/statistics.md has the simulation."""

import numpy as np

MOST_BORROWED_DF = 2  # with 3, the interval of an arm that is far noisier than the rest covers under 94%


class SeedNoise:
    def __init__(self, scores: np.ndarray) -> None:
        """`scores` is [arms, seeds], with at least two of each."""
        self.arms = len(scores)
        self.whole = scores.var(1, ddof=1)  # of each arm
        # The same, without what a seed does to all arms alike, which a paired difference does not have either.
        self.unshared = (scores - scores.mean(0)).var(1, ddof=1) * self.arms / (self.arms - 1)
        self.median_whole, self.median_unshared = float(np.median(self.whole)), float(np.median(self.unshared))

    def borrowed(self, first: int, second: int) -> tuple[float, float]:
        """A variance for one seed's difference between these two arms, and how many degrees of freedom it is worth."""
        if not (self.median_whole and self.median_unshared):
            return 0.0, 0.0
        pair = [first, second]
        # An arm that is noisier than the median one raises the variance, and makes the others worth less.
        excess = max(1.0, max(self.whole[pair]) / self.median_whole, max(self.unshared[pair]) / self.median_unshared)
        return float(2 * self.median_unshared * excess), float(min(MOST_BORROWED_DF, self.arms - 2) / excess)
