"""STS correlation and embedding geometry, as pure functions. Each normalises its input, and works in float64."""

import numpy as np
from scipy import stats

BLOCK = 1024  # rows of the distance matrix that are held at once

# Below this mean squared distance from the centre, cosines differ by about as much as float32 rounds them.
COLLAPSED_BELOW = 1e-7


def unit(x: np.ndarray) -> np.ndarray:
    x = np.asarray(x, np.float64)
    return x / np.linalg.norm(x, axis=1, keepdims=True).clip(1e-30)


def cosines(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Row by row, rounded to float32 as they are stored, so that pairs of equal sentences tie exactly."""
    return (unit(a) * unit(b)).sum(1).astype(np.float32)


def spearman(predictions: np.ndarray, gold: np.ndarray) -> float:
    """Spearman's correlation x 100."""
    return float(stats.spearmanr(predictions, gold).statistic) * 100


def alignment(a: np.ndarray, b: np.ndarray) -> float:
    """The mean squared distance between unit-length embeddings of positive pairs."""
    return float(((unit(a) - unit(b)) ** 2).sum(1).mean())


def closeness(x: np.ndarray) -> np.ndarray:
    """For each row at unit length, the mean of exp(-2 d^2) over all the other rows."""
    x, sums = unit(x), np.zeros(len(x))
    for start in range(0, len(x), BLOCK):
        kernel = np.triu(np.exp(4 * (x[start : start + BLOCK] @ x[start:].T) - 4), 1)  # d^2 = 2 - 2 cos
        sums[start : start + BLOCK] += kernel.sum(1)
        sums[start:] += kernel.sum(0)
    return sums / (len(x) - 1)


def uniformity(x: np.ndarray) -> float:
    """log mean exp(-2 d^2), over all pairs of distinct rows at unit length."""
    return float(np.log(closeness(x).mean()))


def singular_values(x: np.ndarray) -> np.ndarray:
    """Of the matrix of unit-length embeddings, largest first."""
    x = unit(x)
    squares = np.linalg.eigvalsh(x.T @ x)[::-1][: len(x)]
    return np.sqrt(squares.clip(0)).astype(np.float32)


def is_collapsed(x: np.ndarray) -> bool:
    """Whether all rows point one way, so that a ranking of their cosines would rank rounding noise."""
    return bool(unit(x).var(0).sum() < COLLAPSED_BELOW)
