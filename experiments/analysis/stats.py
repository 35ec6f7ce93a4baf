"""A paired difference, with an uncertainty that covers both the seeds and the sample of items. Pure functions."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy  # its parts load on first use, which spares most commands a second

from experiments.analysis.bootstrap import RESAMPLES
from experiments.analysis.looks import ONE_LOOK, Looks

ALPHA = 0.05
MOST_SEEDS = 1000
MOST_BORROWED_VARIANCE = 8  # times a comparison's own; at 6, equal arms can get a verdict over 5% of the time
MOST_BORROWED_DF = 2  # with 3, the interval of an arm that is far noisier than the rest covers under 94%
FEWEST_ITEMS = 30  # distinct ones; a bootstrap of a handful gives intervals that are far too narrow


@dataclass(frozen=True)
class Difference:
    mean: float
    seeds: int
    seed_variance: float  # of one seed's difference
    shared_variance: float  # from the sample of items, in the part that all seeds share
    own_variance: float  # from the sample of items, in the part that averages out over seeds
    borrowed_variance: float = 0.0  # what the study's other arms suggest for `seed_variance`
    borrowed_df: float = 0.0  # the degrees of freedom that their suggestion is worth
    unseen: float = 0.0  # a gap of this size can lie in items that the sample happens to lack
    looks: Looks = ONE_LOOK  # the times that it was judged before, on fewer seeds

    @property
    def _df_of_seeds(self) -> float:
        return max(1, self.seeds - 1 + self.borrowed_df)

    @property
    def error_from_seeds(self) -> float:
        """The standard error of the mean, without the part that is due to the sample of items."""
        weighted = (self.seeds - 1) * self.seed_variance + self.borrowed_df * self.borrowed_variance
        return math.sqrt(weighted / self._df_of_seeds / self.seeds)

    @property
    def _cautious_variance(self) -> float:
        """The square of `error_from_seeds`, at its upper 75% confidence limit."""
        own_df, variance = self.seeds - 1, self.error_from_seeds**2
        return variance * own_df / float(scipy.special.chdtri(own_df, 0.75)) if variance else 0.0

    @property
    def _item_share(self) -> float:
        """The variance that no seed removes, over that of one seed. The larger it is, the more looks agree."""
        of_a_seed = self._cautious_variance * self.seeds + self.own_variance
        return self.shared_variance / of_a_seed if of_a_seed else 0.0

    def _error_and_df(self) -> tuple[float, float]:
        items = self.shared_variance + self.own_variance / self.seeds
        # Satterthwaite's degrees of freedom. Three seeds that happen to agree would claim too many, and the interval
        # would cover 92%; so here the seed variance stands at its upper 75% confidence limit.
        cautious = self._cautious_variance
        spread = cautious**2 / self._df_of_seeds + items**2 / (RESAMPLES - 1)
        return math.sqrt(self.error_from_seeds**2 + items), (cautious + items) ** 2 / spread if spread else np.inf

    @property
    def interval(self) -> tuple[float, float]:
        half_width = self.half_width(ALPHA)
        return self.mean - half_width, self.mean + half_width

    def half_width(self, alpha: float) -> float:
        error, df = self._error_and_df()
        return float(scipy.special.stdtrit(df, 1 - self.looks.level(alpha, self.seeds, self._item_share) / 2)) * error

    def p_value(self) -> float:
        """Return the two-sided p-value, with any other looks counted."""
        error, df = self._error_and_df()
        nominal = float(2 * scipy.special.stdtr(df, -abs(self.mean) / error)) if error else float(self.mean == 0)
        return self.looks.p_value(nominal, self.seeds, self._item_share)

    def with_seeds(self, count: int) -> "Difference":
        """Return what a later look at this many seeds would see, if the mean and the variances stayed the same."""
        if count == self.seeds:
            return self
        looks = Looks((*self.looks.earlier, self.seeds), self.looks.planned or self.seeds)
        return replace(self, seeds=count, looks=looks)

    def is_within(self, margin: float | None, alpha: float = ALPHA) -> bool:
        """Test for equivalence: whether the whole interval is closer to zero than the margin."""
        return margin is not None and max(abs(self.mean) + self.half_width(alpha), self.unseen) < margin

    def moderated(self, variance: float, df: float) -> "Difference":
        """Average the seed variance with another estimate, each weighted by its degrees of freedom.

        An estimate that is far above this difference's own comes from noisier arms, so it is capped and counts less.
        """
        share = min(1.0, MOST_BORROWED_VARIANCE * self.seed_variance / variance) if variance else 1.0
        return replace(self, borrowed_variance=share * variance, borrowed_df=share * df)

    def minus(self, value: float, variance: float) -> "Difference":
        """Subtract a value whose own variance is known."""
        return replace(self, mean=self.mean - value, shared_variance=self.shared_variance + variance)

    def seeds_to_settle(self, alpha: float) -> float:
        """Estimate how many seeds would make this difference significant. Infinite if the items' noise is too large."""
        return self._seeds_until(lambda then: then.p_value() <= alpha)

    def seeds_to_be_within(self, margin: float | None, alpha: float) -> float:
        return self._seeds_until(lambda then: then.is_within(margin, alpha))

    def _seeds_until(self, is_settled: Callable[["Difference"], bool]) -> float:
        seeds = range(self.seeds, MOST_SEEDS + 1)
        first = bisect_left(seeds, True, key=lambda count: is_settled(self.with_seeds(count)))
        return seeds[first] if first < len(seeds) else math.inf


def difference(by_seed: np.ndarray, resampled: np.ndarray) -> Difference:
    """`by_seed` is [seeds]. `resampled` is [seeds, resamples], the same resamples for every seed and both arms."""
    seeds, of_mean = len(by_seed), float(resampled.mean(0).var(ddof=1))
    if seeds == 1:  # this is right only for two arms in which nothing is random
        return Difference(float(by_seed[0]), 1, 0.0, of_mean, 0.0)
    # One seed's variance over resamples is shared + own, and their mean's is shared + own / seeds. Solve for own.
    own = max(0.0, (float(resampled.var(1, ddof=1).mean()) - of_mean) * seeds / (seeds - 1))
    own = min(own, of_mean * seeds)
    return Difference(float(by_seed.mean()), seeds, float(by_seed.var(ddof=1)), of_mean - own / seeds, own)


class SeedNoise:
    """What a study's other arms say about the seed noise of one comparison. docs/statistics.md tests it."""

    def __init__(self, scores: np.ndarray) -> None:
        """`scores` is [arms, seeds], with at least two of each."""
        self.arms = len(scores)
        self.whole = scores.var(1, ddof=1)  # each arm's variance over seeds
        # The same without the effect that a seed has on all arms alike, which cancels in a paired difference.
        self.unshared = (scores - scores.mean(0)).var(1, ddof=1) * self.arms / (self.arms - 1)
        self.median_whole, self.median_unshared = float(np.median(self.whole)), float(np.median(self.unshared))

    def borrowed(self, first: int, second: int) -> tuple[float, float]:
        """Return a variance for one seed's difference between two arms, and the degrees of freedom it is worth."""
        if not (self.median_whole and self.median_unshared):
            return 0.0, 0.0
        pair = [first, second]
        # An arm that is noisier than the median one raises the variance, and makes the others worth less.
        excess = max(1.0, max(self.whole[pair]) / self.median_whole, max(self.unshared[pair]) / self.median_unshared)
        return float(2 * self.median_unshared * excess), float(min(MOST_BORROWED_DF, self.arms - 2) / excess)


def rank_correlation(ours: Sequence[float], papers: Sequence[float]) -> float | None:
    if len(ours) < 3 or len(set(ours)) == 1 or len(set(papers)) == 1:
        return None
    return float(scipy.stats.spearmanr(ours, papers).statistic)
