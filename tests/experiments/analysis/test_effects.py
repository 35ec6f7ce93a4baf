"""What mattered in a sweep, against statsmodels and cases worked by hand."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import ols
from statsmodels.stats.anova import AnovaRM, anova_lm
from statsmodels.stats.weightstats import DescrStatsW

from experiments.analysis.effects import ScoredPoint, Sweep, effects_of
from experiments.analysis.tuning_curve import CONFIDENCE, band, tuning_curve


def grid(sizes, seeds, rng):
    """Return the effects by their keys, and the same scores as a table."""
    keys, of_seeds = list("abc"[: len(sizes)]), rng.normal(0, 5, seeds)
    places = list(product(*(map(float, range(size)) for size in sizes)))
    points = [ScoredPoint("", at, dict(enumerate(at[0] * at[1] + of_seeds + rng.normal(size=seeds)))) for at in places]
    rng.shuffle(points)
    rows = [(*point.values, seed, score) for point in points for seed, score in point.scores.items()]
    effects = effects_of(Sweep(keys, points, list(range(seeds)), [], is_grid=True))
    return {effect.keys: effect for effect in effects}, pd.DataFrame(rows, columns=[*keys, "seed", "score"])


@pytest.mark.parametrize("seed", range(3))
def test_with_two_values_a_key_the_tests_are_those_of_a_repeated_measures_anova(seed):
    effects, table = grid([2, 2, 2], 4, np.random.default_rng(seed))
    anova = AnovaRM(table, "score", "seed", within=list("abc")).fit().anova_table
    assert len(effects) == 6
    for keys, effect in effects.items():
        assert effect.p == pytest.approx(anova.loc[":".join(keys), "Pr > F"])


@pytest.mark.parametrize("seed", range(3))
def test_sizes_intervals_and_shares_with_more_values(seed):
    effects, table = grid([4, 3, 2], 3, np.random.default_rng(seed))
    means = table.groupby(list("abc"), as_index=False)["score"].mean()
    squares = anova_lm(ols("score ~ (C(a) + C(b) + C(c)) ** 2", means).fit())["sum_sq"]
    for keys, effect in effects.items():
        assert effect.share == pytest.approx(squares[":".join(f"C({key})" for key in keys)] / squares.sum())

    by_a = table.pivot_table("score", "seed", "a")
    best, worst = by_a.mean().idxmax(), by_a.mean().idxmin()
    assert effects["a",].contrast == ((best, worst),)
    assert effects["a",].interval == pytest.approx(DescrStatsW(by_a[best] - by_a[worst]).tconfint_mean(0.05 / 6))

    by_ab = table.pivot_table("score", "seed", ["a", "b"])
    every = [by_ab[i, k] - by_ab[j, k] - by_ab[i, m] + by_ab[j, m] for i, j, k, m in product(*map(range, (4, 4, 3, 3)))]
    (i, j), (k, m) = effects["a", "b"].contrast
    largest = by_ab[i, k] - by_ab[j, k] - by_ab[i, m] + by_ab[j, m]
    assert effects["a", "b"].size == pytest.approx(largest.mean()) == max(one.mean() for one in every)
    assert effects["a", "b"].interval == pytest.approx(DescrStatsW(largest).tconfint_mean(0.05 / 18))


def test_one_seed_gives_effects_and_no_interval():
    effects, _ = grid([2, 2], 1, np.random.default_rng(0))
    assert all(effect.size >= 0 and effect.interval is None for effect in effects.values())


def test_a_search_finds_the_key_that_matters_however_small_its_values():
    rng = np.random.default_rng(0)
    drawn = zip(10 ** rng.uniform(-12, -8, 40), rng.random(40), rng.choice(["x", "y"], 40), strict=True)
    points = [ScoredPoint("", at, {0: -((np.log10(at[0]) + 10) ** 2) + 0.6 * (at[2] == "x")}) for at in drawn]
    effects = effects_of(Sweep(["eps", "idle", "word"], points, [0], [], is_grid=False))
    assert effects[0].keys == ("eps",) and effects[0].share > 0.8 and sum(e.share for e in effects) == pytest.approx(1)


def test_the_curve_of_four_trials_by_hand():
    """The best of k is at most the i-th score with chance (i / 4)^k, which reaches a half at i = 2, 3, 4 and 4."""
    assert [best.median for best in tuning_curve([30, 10, 40, 20])] == [20, 30, 40, 40]
    assert [best.median for best in tuning_curve([-np.inf, -np.inf, 40, -np.inf])] == [None, None, 40, 40]


def test_the_band_covers_the_true_curve_as_often_as_it_says():
    rng, n = np.random.default_rng(1), 24
    lower, upper = band(n)
    samples = np.sort(rng.random((5000, n)))
    assert ((lower <= samples) & (samples <= upper)).all(1).mean() == pytest.approx(CONFIDENCE, abs=0.025)
    for scores in samples[((lower <= samples) & (samples <= upper)).all(1)][:10]:
        for best in tuning_curve(scores):  # for uniform scores, the median of the best of k is 0.5^(1/k)
            assert (best.low or 0) <= 0.5 ** (1 / best.trials) <= (best.high or 1)
