"""Patterns of seed noise, for simulated studies with a known truth."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np


@dataclass(frozen=True)
class Case:
    sds: tuple[float, ...]  # of each arm over seeds, the noisiest first
    shared: float = 0  # the sd of what a seed does to all arms alike
    heavy_tails: bool = False
    items: float = 0  # the sd of each arm's error from the sample of items


EQUAL, ONE_NOISY = (1,) * 9, (5, *(1,) * 8)
CASES = {
    "equal": Case(EQUAL),
    "equal, four arms": Case(EQUAL[:4]),
    "equal, seeds move all arms": Case(EQUAL, shared=1.5),
    "one arm 3 times as noisy": Case((3, *EQUAL[1:])),
    "one 5 times": Case(ONE_NOISY),
    "one 5 times, of three": Case(ONE_NOISY[:3]),
    "one 5 times, seeds move all": Case(ONE_NOISY, shared=3),
    "one 5 times, noisy items": Case(ONE_NOISY, items=2),
    "from 0.18 to 3.2": Case(tuple(np.geomspace(3.2, 0.18, 9))),
    "two of four 10 times": Case((10, 10, 1, 1)),
    "two of four 10 times, seeds move all": Case((10, 10, 1, 1), shared=3),
    "seven of nine 10 times, seeds move all": Case((*(10,) * 7, 1, 1), shared=3),
    "heavy tails": Case(EQUAL, heavy_tails=True),
    "heavy tails, one 5 times": Case(ONE_NOISY, heavy_tails=True),
}
# The claims of study=dropout, as pairs of arms: p0, p0.01, p0.05, p0.1, p0.15, p0.2, p0.3, p0.5, fixed.
TABLE_3 = [[(3, 0)], [(3, i) for i in (0, 1, 2, 4, 5, 7)], [(i, 8) for i in range(8)], [(0, 3), (8, 3)]]


def studies(case, seeds, count):
    """Each is [arms, seeds], of arms that are truly equal."""
    rng, shape = np.random.default_rng(seeds), (count, len(case.sds), seeds)
    noise = rng.standard_t(3, shape) / 3**0.5 if case.heavy_tails else rng.normal(size=shape)
    of_seeds, of_items = rng.normal(size=(count, 1, seeds)), rng.normal(size=(*shape[:2], 1))
    return noise * np.array(case.sds)[:, None] + case.shared * of_seeds + case.items * of_items


def claims_of(case):
    return TABLE_3 if len(case.sds) == 9 else [[pair] for pair in combinations(range(len(case.sds)), 2)]
