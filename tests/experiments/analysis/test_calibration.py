"""Simulated studies with a known truth. With -s, the slow tests print the figures behind docs/statistics.md."""

from dataclasses import replace

import numpy as np
import pytest
from noise import CASES, EQUAL, TABLE_3, Case, claims_of, studies

from experiments.analysis import decisions
from experiments.analysis.stats import ALPHA, Difference, SeedNoise


def separate(scores, case):
    def difference(a, b):
        by_seed = scores[a] - scores[b]
        return Difference(by_seed.mean(), len(by_seed), by_seed.var(ddof=1), 2 * case.items**2, 0)

    return difference


def moderated(scores, case):
    """The product's rule."""
    noise, own = SeedNoise(scores), separate(scores, case)
    return lambda a, b: own(a, b).moderated(*noise.borrowed(a, b))


def pooled(scores, case):
    """The residual variance of a two-way analysis of variance."""
    (arms, seeds), own = scores.shape, separate(scores, case)
    variance = 2 * (scores - scores.mean(0)).var(1, ddof=1).sum() / (arms - 1)
    return lambda a, b: replace(
        own(a, b), seed_variance=variance, borrowed_variance=variance, borrowed_df=(arms - 2) * (seeds - 1)
    )


def worst_coverage(rule, case, seeds, count):
    """Of two comparisons: one with the noisiest arm, and one of the two steadiest."""
    found = (rule(scores, case) for scores in studies(case, seeds, count))
    return np.mean([[of(0, 1).p_value() > ALPHA, of(-2, -1).p_value() > ALPHA] for of in found], 0).min()


def decided(difference, claims):
    """For each claim, whether it holds and whether it reverses."""
    found = [[difference(*pair) for pair in claim] for claim in claims]
    for claim, p_values in zip(found, decisions.adjusted_p_values(found), strict=True):
        signs = [np.sign(one.mean) * (p <= ALPHA) for one, p in zip(claim, p_values, strict=True)]
        yield min(signs) > 0, min(signs) < 0


def false_verdicts(case, seeds, count):
    """The share of studies in which any claim holds or reverses."""
    claims = claims_of(case)
    return np.mean([np.any(list(decided(moderated(scores, case), claims))) for scores in studies(case, seeds, count)])


def powers(case, seeds, count):
    """How often a gap of 3 sd is found, as the first claim of Table 3 and as a claim alone.

    Each is by our rule, and then by separate variances with Holm's correction over every comparison.
    """
    found, pairs = [], list(dict.fromkeys(pair for claim in TABLE_3 for pair in claim))
    for scores in studies(case, seeds, count):
        scores[0] -= 3 * np.sqrt((case.sds[0] ** 2 + case.sds[3] ** 2) / 2)
        ours, plain = moderated(scores, case), separate(scores, case)
        every = decisions.holm([plain(*pair).p_value() for pair in pairs])
        in_table = next(decided(ours, TABLE_3))[0], every[0] <= ALPHA
        found.append([*in_table, ours(3, 0).p_value() <= ALPHA, plain(3, 0).p_value() <= ALPHA])
    return np.mean(found, 0)


def test_borrowing_keeps_a_noisy_arms_interval_where_pooling_does_not():
    case = CASES["one 5 times"]
    assert worst_coverage(moderated, case, 3, 2000) >= 0.935 and worst_coverage(pooled, case, 3, 2000) < 0.8


@pytest.mark.parametrize("name", [name for name in CASES if "10 times" in name])
def test_noisy_arms_cost_two_steady_ones_neither_their_interval_nor_many_seeds(name):
    case, widths, seeds = CASES[name], [], []
    for scores in studies(case, 3, 200):
        scores[-2] += 3
        ours, alone = (rule(scores, case)(-2, -1) for rule in (moderated, separate))
        widths.append(np.ptp(ours.interval) / np.ptp(alone.interval))
        seeds.append(min(ours.seeds_to_settle(ALPHA), 1000) / min(alone.seeds_to_settle(ALPHA), 1000))
    assert max(widths) < 1.4 and max(seeds) <= 1.75


def test_equal_arms_seldom_get_a_verdict_and_a_gap_is_found_more_often():
    ours, plain, *_ = powers(CASES["equal"], 3, 400)
    assert false_verdicts(CASES["equal"], 3, 500) <= 0.06 and ours >= 1.5 * plain


@pytest.mark.parametrize("sds", [EQUAL, (3, *EQUAL[1:])])
def test_the_truly_best_arm_is_seldom_judged_worse_than_the_one_that_won(sds):
    ruled_out = []
    for scores in studies(case := Case(sds), 3, 1000):
        lead = moderated(scores, case)(int(scores.mean(1).argmax()), 0)
        ruled_out.append(lead.mean > 0 and decisions.is_significantly_below_best(lead, len(sds)))
    assert np.mean(ruled_out) <= 0.06


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [3, 5])
@pytest.mark.parametrize("name", CASES)
def test_coverage_and_false_verdicts(name, seeds):
    others = [worst_coverage(rule, CASES[name], seeds, 5000) for rule in (separate, pooled)]
    covered, false = worst_coverage(moderated, CASES[name], seeds, 20_000), false_verdicts(CASES[name], seeds, 4000)
    print(f"{name}, {seeds} seeds: separate {others[0]:.1%}, pooled {others[1]:.1%}, ours {covered:.1%}; {false:.1%}")
    assert covered >= 0.94 and false <= 0.06


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [3, 5])
@pytest.mark.parametrize("name", ["equal", "from 0.18 to 3.2", "heavy tails"])
def test_power(name, seeds):
    ours, plain, alone, plain_alone = powers(CASES[name], seeds, 2000)
    print(f"{name}, {seeds} seeds: in Table 3 {ours:.0%} and {plain:.0%}; alone {alone:.0%} and {plain_alone:.0%}")
    assert ours >= (1.5 if seeds == 3 else 1) * plain
