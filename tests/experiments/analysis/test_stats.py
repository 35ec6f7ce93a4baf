import numpy as np
import pytest
from scipy import stats as scipy_stats

from experiments.analysis import bootstrap, stats
from experiments.analysis.bootstrap import Resamples
from experiments.records.data import Gold
from simcse_core.evaluation import metrics


@pytest.mark.parametrize("seed", range(5))
def test_resampled_metrics_are_those_of_the_explicit_resample(seed):
    rng = np.random.default_rng(seed)
    gold = rng.integers(0, 6, 60).astype(float)
    cosines, counts = ((gold + rng.normal(size=60)) / 10).round(1), bootstrap.resample_counts(60, rng, 10)  # many ties
    rows = [np.repeat(np.arange(60), row.astype(int)) for row in counts]
    spearman = bootstrap.resampled_spearman(cosines, bootstrap.centred_ranks(gold, counts), counts)
    assert spearman == pytest.approx([100 * scipy_stats.spearmanr(cosines[i], gold[i]).statistic for i in rows])
    alignment = bootstrap.resampled_alignment(cosines, gold > 3, counts)
    assert alignment == pytest.approx([np.mean(2 - 2 * cosines[i][gold[i] > 3]) for i in rows])


@pytest.mark.parametrize("kind", ["similarity", "pairs", "classification"])
def test_an_item_that_is_repeated_is_resampled_as_one(kind):
    rng = np.random.default_rng(0)
    gold, predictions = rng.integers(0, 2, 40).astype(float), rng.random(40)

    def resampled(times):
        repeats = {i: i % 40 for i in range(40, 40 * times)}
        stored = Gold(name="", credit="", threshold=0.5, gold=list(np.tile(gold, times)), repeats=repeats)
        return Resamples(stored, kind, np.random.default_rng(1)).score(np.tile(predictions, times))

    assert resampled(times=10) == pytest.approx(resampled(times=1))


@pytest.mark.slow
def test_the_fewest_items_that_get_a_verdict_are_enough_for_the_interval():
    def covered(pairs):
        truth, found = simulate(1000, 3, 0.01, 0.1, np.random.default_rng(0), pairs)
        return np.mean([d.interval[0] <= truth <= d.interval[1] for d in found])

    assert covered(stats.FEWEST_ITEMS) >= 0.94


def test_uniformitys_error_is_its_spread_over_fresh_samples():
    rng = np.random.default_rng(0)
    samples = [rng.normal(1, size=(200, 6)) for _ in range(400)]
    counts = bootstrap.resample_counts(200, rng)
    estimated = np.mean([bootstrap.resampled_uniformity(metrics.closeness(x), counts).std() for x in samples[:20]])
    assert estimated == pytest.approx(np.std([metrics.uniformity(x) for x in samples]), rel=0.12)


def test_with_no_sampling_noise_it_is_the_paired_t_test():
    by_seed = np.array([1.0, 2.5, 1.8, 0.4])
    found, expected = stats.difference(by_seed, np.zeros((4, 100))), scipy_stats.ttest_1samp(by_seed, 0)
    assert (found.p_value(), *found.interval) == pytest.approx((expected.pvalue, *expected.confidence_interval()))


def test_seeds_that_agree_leave_the_sampling_noise():
    draws = np.random.default_rng(0).normal(size=500)
    found = stats.difference(np.ones(3), np.tile(draws / draws.std(ddof=1), (3, 1)))
    assert found.interval == pytest.approx((1 - 1.965, 1 + 1.965), abs=1e-3)
    assert found.seeds_to_settle(0.05) == np.inf


def test_seeds_to_settle_by_hand():
    # The second look may spend 0.005 (1 - 3 / n), about 0.0046, and so tests at about 0.005. With a mean of half a
    # standard deviation, t = sqrt(n) / 2 passes t(0.9975, n - 1) at n = 36 (3 > 2.996).
    assert stats.Difference(0.5, 3, 1.0, 0.0, 0.0).seeds_to_settle(0.05) == 36


def simulate(studies, seeds, seed_noise, advantage, rng, pairs=120):
    """Two arms score fresh pairs. Each has errors that all its seeds share, errors of each seed's own, and a quality
    that varies by seed. Everything is jointly normal, so the true Spearman is known: 6 / pi * asin(r / 2)."""

    def true_score(quality):
        return 600 / np.pi * np.arcsin(np.tanh(quality) / 2)

    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    truth = np.subtract(*(true_score(q + seed_noise * nodes) @ weights / weights.sum() for q in (1 + advantage, 1)))
    counts, found = bootstrap.resample_counts(pairs, rng, 100), []
    for _ in range(studies):
        gold, common = rng.normal(size=(2, pairs))
        ranks, arms = bootstrap.centred_ranks(gold, counts := counts[:, rng.permutation(pairs)]), []
        for quality in (1 + advantage, 1):
            r = np.tanh(quality + seed_noise * rng.normal(size=(seeds, 1)))
            errors = (
                0.9**0.5 * common + 0.08**0.5 * rng.normal(size=pairs) + 0.02**0.5 * rng.normal(size=(seeds, pairs))
            )
            runs = r * gold + np.sqrt(1 - r**2) * errors
            scores = 100 * np.corrcoef(scipy_stats.rankdata([gold, *runs], axis=1))[0, 1:]
            arms.append((scores, np.array([bootstrap.resampled_spearman(run, ranks, counts) for run in runs])))
        found.append(stats.difference(arms[0][0] - arms[1][0], arms[0][1] - arms[1][1]))
    return truth, found


def verdicts(found):
    return np.array([np.sign(d.mean) * (d.p_value() <= stats.ALPHA) for d in found])


@pytest.mark.slow
@pytest.mark.parametrize("seed_noise", [0.01, 0.06, 0.15, 0.4])
@pytest.mark.parametrize("seeds", [3, 5])
def test_coverage_and_false_verdicts_over_2000_simulated_studies(seeds, seed_noise):
    rng = np.random.default_rng(seeds)
    truth, unequal = simulate(2000, seeds, seed_noise, 0.1, rng)
    covered = np.mean([d.interval[0] <= truth <= d.interval[1] for d in unequal])
    false = np.mean(verdicts(simulate(2000, seeds, seed_noise, 0, rng)[1]) != 0)
    print(f"seeds {seeds}, noise {seed_noise}: covered {covered:.3f}, false verdicts {false:.3f}")
    assert covered >= 0.94 and false <= 0.06


@pytest.mark.slow
@pytest.mark.parametrize(("seed_noise", "advantage"), [(0.01, 0.2), (0.06, 0.52)])
def test_a_gap_of_five_standard_deviations_is_found(seed_noise, advantage):
    truth, found = simulate(2000, 5, seed_noise, advantage, np.random.default_rng(0))
    one_seeds_sd = np.sqrt(np.var([d.mean for d in found]) + 0.8 * np.mean([d.seed_variance for d in found]))
    power = np.mean(verdicts(found) == 1)
    print(f"noise {seed_noise}: a gap of {truth / one_seeds_sd:.1f} sd, found {power:.3f}")
    assert truth <= 5 * one_seeds_sd and power >= 0.8
