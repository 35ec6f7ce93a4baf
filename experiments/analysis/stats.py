"""Paired differences whose uncertainty covers both the seeds and the sample of items. Pure functions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # its parts load on first use, which spares most commands a second

ALPHA = 0.05
RESAMPLES = 500
MOST_SEEDS = 1000


def resample_counts(pairs: int, rng: np.random.Generator, resamples: int = RESAMPLES) -> np.ndarray:
    """[resamples, pairs]: how often each bootstrap resample holds each pair."""
    draws = rng.integers(pairs, size=(resamples, pairs))
    return np.stack([np.bincount(row, minlength=pairs) for row in draws]).astype(float)


def centred_ranks(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each pair's mid-rank within each resample, less the mean rank. One sort serves all the resamples."""
    order = values.argsort()
    _, starts, group = np.unique(values[order], return_index=True, return_inverse=True)
    tied = np.add.reduceat(counts[:, order], starts, axis=1)
    return (tied.cumsum(1) - tied / 2 - len(values) / 2)[:, group[order.argsort()]]


def resampled_spearman(predictions: np.ndarray, gold_ranks: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Spearman x 100 in each resample. `gold_ranks` is `centred_ranks(gold, counts)`."""

    def inner(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.einsum("bi,bi,bi->b", counts, a, b)

    ranks = centred_ranks(predictions, counts)
    return 100 * inner(ranks, gold_ranks) / np.sqrt(inner(ranks, ranks) * inner(gold_ranks, gold_ranks)).clip(1e-30)


def resampled_average_precision(predictions: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """x 100, in each resample. Equal predictions pass a threshold together."""
    order = (-predictions).argsort()
    starts = np.unique(-predictions[order], return_index=True)[1]
    passing = np.add.reduceat(counts[:, order], starts, axis=1)  # at each level, highest first
    matches = np.add.reduceat(counts[:, order] * labels[order], starts, axis=1)
    precision = matches.cumsum(1) / passing.cumsum(1).clip(1)
    return 100 * (matches * precision).sum(1) / matches.sum(1).clip(1)


def resampled_mean(by_item: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """x 100, in each resample: for accuracy and nDCG, which are means over their items."""
    return 100 * counts @ by_item.astype(float) / len(by_item)


def resampled_alignment(cosines: np.ndarray, close: np.ndarray, counts: np.ndarray) -> np.ndarray:
    weights = counts[:, close]
    weights = np.where(weights.any(1, keepdims=True), weights, 1)  # a resample may miss every close pair
    return weights @ (2 - 2 * cosines[close].astype(float)) / weights.sum(1)


def resampled_uniformity(closeness: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """To first order. Uniformity averages over two sentences at a time, so each pair's weight counts twice."""
    mean = closeness.mean(dtype=float)
    return np.log(mean) + 2 * (counts @ closeness / len(closeness) / mean - 1)


@dataclass(frozen=True)
class Difference:
    mean: float
    seeds: int
    seed_variance: float  # of one seed's difference
    shared_variance: float  # from the sample of pairs, in the part that all seeds share
    own_variance: float  # from the sample of pairs, in the part that averages out over seeds

    def _error_and_df(self, seeds: int) -> tuple[float, float]:
        between, pairs = self.seed_variance / seeds, self.shared_variance + self.own_variance / seeds
        # Satterthwaite's degrees of freedom. Three seeds that happen to agree would claim too many, and the interval
        # would cover 92%; so here the seed variance stands at its upper 75% confidence limit.
        cautious = between * (seeds - 1) / scipy.stats.chi2.ppf(0.25, seeds - 1) if between else 0.0
        spread = cautious**2 / max(1, seeds - 1) + pairs**2 / (RESAMPLES - 1)
        return float(np.sqrt(between + pairs)), (cautious + pairs) ** 2 / spread if spread else np.inf

    @property
    def interval(self) -> tuple[float, float]:
        error, df = self._error_and_df(self.seeds)
        margin = float(scipy.stats.t.ppf(1 - ALPHA / 2, df)) * error
        return self.mean - margin, self.mean + margin

    def p_value(self, seeds: int | None = None) -> float:
        """Two-sided. With `seeds`, what it would be if that many seeds gave the same mean and variances."""
        error, df = self._error_and_df(seeds or self.seeds)
        return float(2 * scipy.stats.t.sf(abs(self.mean) / error, df)) if error else float(self.mean == 0)

    def seeds_to_settle(self, alpha: float) -> int | None:
        """None if no number of seeds would do, because the gap is within the noise of the sample of pairs."""
        if self.p_value(MOST_SEEDS) > alpha:
            return None
        return next(n for n in range(min(self.seeds + 1, MOST_SEEDS), MOST_SEEDS + 1) if self.p_value(n) <= alpha)


def difference(by_seed: np.ndarray, resampled: np.ndarray) -> Difference:
    """`by_seed` is [seeds]. `resampled` is [seeds, resamples], the same resamples for every seed and both arms."""
    seeds, of_mean = len(by_seed), float(resampled.mean(0).var(ddof=1))
    if seeds == 1:  # this is right only for two arms in which nothing is random
        return Difference(float(by_seed[0]), 1, 0.0, of_mean, 0.0)
    # One seed's variance over resamples is shared + own, and their mean's is shared + own / seeds. Solve for own.
    own = max(0.0, (float(resampled.var(1, ddof=1).mean()) - of_mean) * seeds / (seeds - 1))
    own = min(own, of_mean * seeds)
    return Difference(float(by_seed.mean()), seeds, float(by_seed.var(ddof=1)), of_mean - own / seeds, own)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that, at `ALPHA`, the chance of any false verdict among them is at most `ALPHA`."""
    p = np.array(p_values, float)
    order = p.argsort()
    adjusted = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted[order.argsort()].tolist()


def verdict(found: Difference, adjusted_p: float) -> str:
    if adjusted_p > ALPHA:
        return "inconclusive"
    return "holds" if found.mean > 0 else "reverses"


def rank_correlation(ours: Sequence[float], papers: Sequence[float]) -> float | None:
    if len(ours) < 3 or len(set(ours)) == 1 or len(set(papers)) == 1:
        return None
    return float(scipy.stats.spearmanr(ours, papers).statistic)
