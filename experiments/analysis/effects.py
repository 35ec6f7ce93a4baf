"""What mattered in a sweep: the effects of a grid's keys and of their pairs, or the importance of a search's keys."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import scipy

from experiments.analysis.stats import ALPHA
from experiments.analysis.studies import StudyResults

Value = float | str
ROUNDING = 1e-9
FEWEST_POINTS = 8  # for an importance


@dataclass(frozen=True)
class ScoredPoint:
    """One arm of a sweep."""

    label: str
    values: tuple[Value, ...]  # of the keys that were swept
    scores: dict[int, float]  # on dev, by seed


@dataclass(frozen=True)
class Sweep:
    """The points of a sweep that have a score at every seed of `seeds`."""

    keys: list[str]  # that took more than one value
    points: list[ScoredPoint]
    seeds: list[int]
    early_steps: list[int]  # if it was pruned: the steps at which these scores were taken, before any point stopped
    is_grid: bool  # whether every combination of the keys' values is a point

    def levels(self, i: int) -> list[Value]:
        return list(dict.fromkeys(point.values[i] for point in self.points))

    def mean(self, point: ScoredPoint) -> float:
        return float(np.mean([point.scores[seed] for seed in self.seeds]))


@dataclass(frozen=True)
class Effect:
    """The effect of one key, or the interaction of two. For a search only `share` is known."""

    keys: tuple[str, ...]
    share: float  # of the variance among the points' scores
    size: float | None = None  # of the largest contrast
    contrast: tuple[tuple[Value, Value], ...] = ()  # for each key: this value, less that one
    interval: tuple[float, float] | None = None  # 95%, over seeds; None if they show no noise
    p: float | None = None  # like the interval, corrected for the number of contrasts that could have been largest


def sweep_of(study: StudyResults) -> Sweep | None:
    """Gather a sweep's points. Return None for any other study, and while the sweep has too few scores."""
    arms = [arm for arm in study.arms if arm.cells]
    keys = [key for key in study.record.swept_keys if len({arm.swept_value(key) for arm in arms}) > 1]
    is_pruned = any(arm.stopped_at for arm in arms)
    points, early_steps = [], set()
    for arm in arms:
        scores = {result.config.seed: result.best.dev for result in arm.results}
        if is_pruned:  # final scores would be those of the survivors alone
            pruning = arm.record.pruning
            scores = pruning.first_scores if pruning else {}
            early_steps |= {pruning.first_step} if pruning else set()
        known = {seed: score for seed, score in scores.items() if score is not None}
        # The seeds that survive a failure or a collapse would flatter their point.
        if known and len(known) == len(scores) and (is_pruned or not arm.has_failed_seeds):
            if arm.record.deterministic:
                known = dict.fromkeys(study.record.seeds, *known.values())
            points.append(ScoredPoint(arm.label, tuple(map(arm.swept_value, keys)), known))
    seeds = [seed for seed in study.record.seeds if all(seed in point.scores for point in points)]
    if all(arm.record.deterministic for arm in arms):
        seeds = seeds[:1]
    if not (keys and len(points) > 1 and seeds):
        return None
    combinations_tried = math.prod(len({arm.swept_value(key) for arm in arms}) for key in keys)
    return Sweep(
        keys, points, seeds, sorted(early_steps), len(points) == combinations_tried and not study.record.is_search
    )


def effects_of(sweep: Sweep) -> list[Effect]:
    """Return the keys' effects, largest first, and then the pairs'."""
    if not sweep.is_grid:
        return _importances(sweep)
    levels = [sweep.levels(i) for i in range(len(sweep.keys))]
    scores = np.empty([len(sweep.seeds), *map(len, levels)])
    for point in sweep.points:
        place = tuple(own.index(value) for own, value in zip(levels, point.values, strict=True))
        np.moveaxis(scores, 0, -1)[place] = [point.scores[seed] for seed in sweep.seeds]
    chosen = [axes for count in (1, 2) for axes in combinations(range(len(levels)), count)]
    effects = [grid_effect(scores, axes, sweep.keys, levels) for axes in chosen]
    return sorted(effects, key=lambda effect: (len(effect.keys), -effect.share))


def grid_effect(scores: np.ndarray, axes: Sequence[int], keys: list[str], levels: list[list[Value]]) -> Effect:
    """`scores` is [seeds, the values of the first key, ...]. `axes` has the number of one key, or of two.

    A key's size is its best value's mean less its worst one's. A pair's is the most by which the difference between two
    values of one key changes between two values of the other. Each seed gives one such number, and the interval is
    Student's, over those.
    """
    others = tuple(1 + axis for axis in range(len(keys)) if axis not in axes)
    by_seed = scores.mean(others)  # [seeds, values] or [seeds, values, values]
    centred = by_seed.mean(0)
    for axis in range(len(axes)):
        centred = centred - centred.mean(axis, keepdims=True)
    total = float(scores.mean(0).var())
    share = float(np.mean(centred**2)) / total if total else 0.0

    places = []
    if len(axes) == 2:  # the two values of the first key whose difference depends most on the second key
        low, high = max(combinations(range(len(centred)), 2), key=lambda ij: np.ptp(centred[ij[1]] - centred[ij[0]]))
        by_seed, places = by_seed[:, high] - by_seed[:, low], [(high, low)]
    worst, *_, best = map(int, by_seed.mean(0).argsort(kind="stable"))
    sizes, places = by_seed[:, best] - by_seed[:, worst], [*places, (best, worst)]

    contrast = tuple((levels[axis][i], levels[axis][j]) for axis, (i, j) in zip(axes, places, strict=True))
    size, seeds, interval, p = float(sizes.mean()), len(sizes), None, None
    if np.ptp(sizes) > ROUNDING:  # otherwise there is one seed, or the seeds do not matter and so show no noise
        contrasts = math.prod(math.comb(len(levels[axis]), 2) for axis in axes)
        error = float(sizes.std(ddof=1)) / math.sqrt(seeds)
        half_width = float(scipy.special.stdtrit(seeds - 1, 1 - ALPHA / contrasts / 2)) * error
        interval = size - half_width, size + half_width
        p = min(1.0, contrasts * 2 * float(scipy.special.stdtr(seeds - 1, -size / error)))
    return Effect(tuple(keys[axis] for axis in axes), share, size, contrast, interval, p)


def _importances(sweep: Sweep) -> list[Effect]:
    """Fit a random forest to the points, and measure how much of the variance its splits on each key remove.

    Splits depend only on the order of a key's values, so it does not matter whether a range was logarithmic.
    """
    if len(sweep.keys) < 2 or len(sweep.points) < FEWEST_POINTS:
        return []
    from sklearn.ensemble import RandomForestRegressor  # which takes a second to import

    columns, key_of_column = [], []
    for i in range(len(sweep.keys)):
        values = [point.values[i] for point in sweep.points]
        if all(isinstance(value, float) for value in values):
            of_key = [scipy.stats.rankdata(values)]  # the forest's float32 could not tell tiny values apart
        else:
            of_key = [[value == level for value in values] for level in sweep.levels(i)]
        columns += of_key
        key_of_column += [i] * len(of_key)
    forest = RandomForestRegressor(random_state=0).fit(np.array(columns, float).T, list(map(sweep.mean, sweep.points)))
    shares = np.bincount(key_of_column, forest.feature_importances_)
    effects = [Effect((key,), float(share)) for key, share in zip(sweep.keys, shares, strict=True)]
    return sorted(effects, key=lambda effect: -effect.share)
