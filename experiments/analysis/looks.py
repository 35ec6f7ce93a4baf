"""Keep a test's error rate while its seeds grow: a group-sequential design, by alpha spending (Lan and DeMets 1983).

A *look* is a judgement of a comparison on the seeds that it has so far. Each look is another chance of a false verdict,
so each must pass a stricter level than one look alone would. Pure functions.
"""

import math
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
import scipy

from experiments.records.study import FIRST_AUTO_SEEDS

GROWTH = 1.4  # of the count of seeds, from one look of seeds=auto to the next
# A command with fixed seeds spends all of alpha, since nobody knows that more will follow. If more do follow, all the
# later looks together may spend this share of alpha again.
OVERDRAFT = 0.1
ALPHAS = np.array([1e-6, 1e-4, 0.005, 0.05, 0.3])  # at which levels are computed; those between are interpolated
CELLS = 200  # of the numerical integration


def schedule(max_seeds: int) -> list[int]:
    """List the counts of seeds at which seeds=auto looks: 3, 5, 7, 10, 14 and 20, if it may go up to 20."""
    counts = [FIRST_AUTO_SEEDS]
    while counts[-1] < max_seeds:
        counts.append(min(math.ceil(counts[-1] * GROWTH), max_seeds))
    return counts


@dataclass(frozen=True)
class Looks:
    """The looks that came before the present one."""

    earlier: tuple[int, ...] = ()  # the count of seeds at each
    planned: int = 0  # the most seeds that the first command could reach; 0 stands for the present count

    def level(self, alpha: float, seeds: int, item_share: float) -> float:
        """Return the p-value that a look at this many seeds must reach, for a test at `alpha` over all the looks."""
        if self._is_the_only_one(seeds):
            return alpha
        return alpha * float(np.exp(np.interp(np.log(alpha), np.log(ALPHAS), self._log_ratios(seeds, item_share))))

    def p_value(self, nominal: float, seeds: int, item_share: float) -> float:
        """Return the lowest alpha at which this look is significant. It is the inverse of `level`."""
        if self._is_the_only_one(seeds):
            return nominal
        log_ratios = self._log_ratios(seeds, item_share)
        log_ratio = np.interp(np.log(max(nominal, 1e-300)), np.log(ALPHAS) + log_ratios, log_ratios)
        return min(1.0, nominal / float(np.exp(log_ratio)))

    def _is_the_only_one(self, seeds: int) -> bool:
        return not self.earlier and seeds >= self.planned

    def _log_ratios(self, seeds: int, item_share: float) -> np.ndarray:
        # Rounded down to a power of two, which errs on the strict side and lets comparisons share the work.
        rounded = min(1.0, 2.0 ** math.floor(math.log2(item_share))) if item_share >= 1 / 16 else 0.0
        return _log_ratios((*self.earlier, seeds), self.planned, rounded)


ONE_LOOK = Looks()


@cache
def _log_ratios(counts: tuple[int, ...], planned: int, item_share: float) -> np.ndarray:
    """`item_share` is the variance from the sample of items, which no seed removes, over the variance of one seed."""
    variances = tuple(item_share + 1 / count for count in counts)
    shares = [share_spent(count, planned) for count in counts]
    bounds = [boundary(variances, tuple(alpha * share for share in shares), alpha) for alpha in ALPHAS]
    return np.log(2 * scipy.special.ndtr(-np.array(bounds)) / ALPHAS)


def share_spent(seeds: int, planned: int) -> float:
    """Return the share of alpha that may be spent up to this many seeds. Up to `planned`, it is Pocock's function."""
    if seeds <= planned:
        return math.log(1 + (math.e - 1) * seeds / planned)
    return 1 + OVERDRAFT * (1 - planned / seeds)


@lru_cache(4096)
def boundary(variances: tuple[float, ...], spent: tuple[float, ...], alpha: float) -> float:
    """Return the |z| that the last look must pass, so that equal arms pass by look k with the chance `spent[k]`.

    `variances` are those of the estimate at each look. No boundary is below that of a single test at `alpha`.
    """
    step = (*_paths_into_last_look(variances, spent, alpha), spent[-1] - (spent[-2] if len(spent) > 1 else 0.0))
    lowest = -float(scipy.special.ndtri(alpha / 2))
    return lowest if _overspent(lowest, *step) <= 0 else scipy.optimize.brentq(_overspent, lowest, 40, step)


def _paths_into_last_look(
    variances: tuple[float, ...], spent: tuple[float, ...], alpha: float
) -> tuple[np.ndarray, float, np.ndarray]:
    """Describe the last look's z as a mixture of normals: their means, their one sd, and their probabilities."""
    if len(variances) == 1:
        return np.zeros(1), 1.0, np.ones(1)
    middles, mass = _not_yet_passed(variances[:-1], spent[:-1], alpha)
    correlation = math.sqrt(variances[-1] / variances[-2])
    return correlation * middles, math.sqrt(1 - correlation**2), mass


@lru_cache(4096)
def _not_yet_passed(variances: tuple[float, ...], spent: tuple[float, ...], alpha: float) -> tuple[np.ndarray, ...]:
    """Return the distribution of z over the paths that have passed no boundary: each cell's middle and probability."""
    means, sd, mass = _paths_into_last_look(variances, spent, alpha)
    edges = np.linspace(-1, 1, CELLS + 1) * boundary(variances, spent, alpha)
    return (edges[1:] + edges[:-1]) / 2, mass @ np.diff(scipy.special.ndtr((edges - means[:, None]) / sd))


def _overspent(bound: float, means: np.ndarray, sd: float, mass: np.ndarray, allowed: float) -> float:
    return float(2 * mass @ scipy.special.ndtr((means - bound) / sd)) - allowed
