"""STS correlation and embedding geometry, as pure functions. Each normalises its input, and works in float64."""

from collections.abc import Iterator

import numpy as np
import scipy  # its parts load on first use

BLOCK = 128  # rows of the distance matrix that are held at once: few enough to stay in the processor's cache
# Up to this many rows, uniformity takes every pair of them. Past it, the pairs within random groups of about GROUP.
EXACT_UP_TO, GROUP = 10_000, 2000

# Below this mean squared distance from the centre, cosines differ by about as much as float32 rounds them.
COLLAPSED_BELOW = 1e-7


def unit(x: np.ndarray) -> np.ndarray:
    x = np.asarray(x, np.float64)
    return x / np.linalg.norm(x, axis=1, keepdims=True).clip(1e-30)


def _units(x: np.ndarray) -> Iterator[np.ndarray]:
    """Normalise in chunks, so that a large set is never held whole in float64."""
    return (unit(x[start : start + EXACT_UP_TO]) for start in range(0, len(x) or 1, EXACT_UP_TO))


def cosines(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the cosine of each two rows, rounded to float32 as it is stored, so that equal pairs tie exactly."""
    return np.concatenate([(u * v).sum(1) for u, v in zip(_units(a), _units(b), strict=True)]).astype(np.float32)


def spearman(predictions: np.ndarray, gold: np.ndarray) -> float:
    """Return Spearman's correlation x 100."""
    return float(scipy.stats.spearmanr(predictions, gold).statistic) * 100


def alignment(a: np.ndarray, b: np.ndarray) -> float:
    """Return the mean squared distance between unit-length embeddings of positive pairs."""
    return float(((unit(a) - unit(b)) ** 2).sum(1).mean())


def closeness(x: np.ndarray) -> np.ndarray:
    """For each row at unit length, return the mean of exp(-2 d^2) over the other rows, or over those of its group.

    Every row is in one group, so this estimate is far more precise than one from a sample of the rows.
    """
    if len(x) <= EXACT_UP_TO:
        return _exact_closeness(x)
    found = np.zeros(len(x))
    for rows in np.array_split(np.random.default_rng(0).permutation(len(x)), len(x) // GROUP):
        found[rows] = _exact_closeness(x[rows])
    return found


def _exact_closeness(x: np.ndarray) -> np.ndarray:
    x, sums = unit(x), np.zeros(len(x))
    for start in range(0, len(x), BLOCK):
        kernel = np.exp(4 * (x[start : start + BLOCK] @ x[start:].T) - 4)  # d^2 = 2 - 2 cos
        kernel[:, :BLOCK] = np.triu(kernel[:, :BLOCK], 1)  # among the block's own rows, each pair counts once
        sums[start : start + BLOCK] += kernel.sum(1)
        sums[start:] += kernel.sum(0)
    return sums / (len(x) - 1)


def uniformity(x: np.ndarray) -> float:
    """Return log mean exp(-2 d^2) over pairs of distinct rows at unit length. It is exact up to `EXACT_UP_TO` rows."""
    return float(np.log(closeness(x).mean()))


def singular_values(x: np.ndarray) -> np.ndarray:
    """Return the singular values of the matrix of unit-length embeddings, largest first."""
    squares = np.linalg.eigvalsh(sum(part.T @ part for part in _units(x)))[::-1][: len(x)]
    return np.sqrt(squares.clip(0)).astype(np.float32)


def is_collapsed(x: np.ndarray) -> bool:
    """Tell whether all rows point one way, so that a ranking of their cosines would rank rounding noise."""
    centre = sum(part.sum(0) for part in _units(x)) / len(x)
    return bool(sum(((part - centre) ** 2).sum() for part in _units(x)) / len(x) < COLLAPSED_BELOW)
