"""The best score to expect from a search, by its number of trials, with a band (Lourie, Cho and He 2024).

If a trial's score has the distribution F, the best of k independent trials has F^k. So a band around F gives a band
around the median of that best score, for every k at once.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from experiments.analysis.studies import StudyResults

CONFIDENCE = 0.8  # as in that paper; a 95% band is unbounded for all but the first few k
SIMULATIONS = 4000


@dataclass(frozen=True)
class BestOf:
    """The median of the best score among this many trials. A value is None where the trials do not bound it."""

    trials: int
    median: float | None
    low: float | None
    high: float | None


def tuning_curve_of(study: StudyResults) -> list[BestOf]:
    """Return the curve of an Optuna search. A trial that failed or collapsed ranks below all others.

    A pruned search has none, since the final scores of most of its trials are unknown.
    """
    ended = [arm for arm in study.arms if arm.cells and not any(c.state in ("running", "missing") for c in arm.cells)]
    scores = [arm.final_dev for arm in ended for _ in range(1 + arm.record.repeats)]
    if (
        not study.record.is_search
        or study.record.is_pruned
        or len(scores) < 2
        or not any(score is not None for score in scores)
    ):
        return []
    return tuning_curve([-math.inf if score is None else score for score in scores])


def tuning_curve(scores: Sequence[float]) -> list[BestOf]:
    n, ordered = len(scores), [-math.inf, *sorted(scores), math.inf]
    lower, upper = band(n)
    # F, and the most and the least that it can be, from each of `ordered` up to the next.
    estimate, most, least = np.arange(n + 1) / n, np.append(upper, 1), np.append(0, lower)

    def quantile(cdf: np.ndarray, trials: int) -> float | None:
        score = ordered[int(np.searchsorted(cdf, 0.5 ** (1 / trials)))]
        return score if math.isfinite(score) else None

    return [BestOf(k, quantile(estimate, k), quantile(most, k), quantile(least, k)) for k in range(1, n + 1)]


def band(n: int) -> tuple[np.ndarray, np.ndarray]:
    """Bound F at each of n sorted scores, all at once (Learned-Miller and DeStefano 2008, with equal tails).

    F at the i-th score has a beta distribution. Simulation finds how far into those tails the bounds must lie.
    """
    a, b = np.arange(1, n + 1), np.arange(n, 0, -1)
    below = scipy.special.betainc(a, b, np.sort(np.random.default_rng(0).random((SIMULATIONS, n))))
    tail = np.quantile(np.minimum(below, 1 - below).min(1), 1 - CONFIDENCE)
    return scipy.special.betaincinv(a, b, tail), scipy.special.betaincinv(a, b, 1 - tail)
