"""A metric in each bootstrap resample of a task's items. Pure functions."""

import numpy as np

RESAMPLES = 500


def resample_counts(pairs: int, rng: np.random.Generator, resamples: int = RESAMPLES) -> np.ndarray:
    """[resamples, pairs]: how often each bootstrap resample holds each pair.

    A pair's counts lie together in memory, which makes it several times as quick to put the pairs in another order.
    """
    draws = rng.integers(pairs, size=(resamples, pairs))
    return np.stack([np.bincount(row, minlength=pairs) for row in draws]).astype(float, order="F")


def centred_ranks(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each pair's mid-rank within each resample, less the mean rank. One sort serves all the resamples."""
    order = values.argsort()
    _, starts, group = np.unique(values[order], return_index=True, return_inverse=True)
    below = np.zeros((len(counts), len(values) + 1), np.float32, order="F")  # whole numbers, which it holds exactly
    for place, pair in enumerate(order):  # a cumulative sum; NumPy's own is slower along this axis
        below[:, place + 1] = below[:, place] + counts[:, pair]
    own_group = group[order.argsort()]
    ends = np.append(starts[1:], len(values))
    return ((below[:, starts[own_group]] + below[:, ends[own_group]] - below[:, -1:]) / 2).astype(float)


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
    return 100 * counts @ by_item.astype(float) / counts.sum(1)


def resampled_alignment(cosines: np.ndarray, close: np.ndarray, counts: np.ndarray) -> np.ndarray:
    weights = counts[:, close]
    weights = np.where(weights.any(1, keepdims=True), weights, 1)  # a resample may miss every close pair
    return weights @ (2 - 2 * cosines[close].astype(float)) / weights.sum(1)


def resampled_uniformity(closeness: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """To first order. Uniformity averages over two sentences at a time, so each pair's weight counts twice."""
    mean = closeness.mean(dtype=float)
    return np.log(mean) + 2 * (counts @ closeness / counts.sum(1) / mean - 1)
