"""The rules behind a verdict, on cases worked by hand."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from experiments.analysis import claims, decisions
from experiments.analysis.stats import Difference, SeedNoise
from experiments.analysis.verdicts import Comparison, JudgedClaim


def with_p(p, sign=1):
    """A difference over ten seeds, with a standard error of 1."""
    return Difference(sign * stats.t.isf(p / 2, 9), 10, 10.0, 0, 0)


def around(mean, half_width):
    return Difference(mean, 10, 10 * (half_width / stats.t.isf(0.025, 9)) ** 2, 0, 0)


def judged(*differences):
    comparisons = [Comparison("top", f"arm {i}", one.mean, one, margin=1) for i, one in enumerate(differences)]
    claims.give_verdicts([claim := JudgedClaim("Top is best", "dev", 2, comparisons)], claims.OF_A_CLAIM)
    claims.advise_on_seeds([claim])
    return claim


def test_holm_by_hand():
    assert decisions.holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    assert decisions.holm([]) == []


def test_comparisons_that_must_all_hold_are_not_corrected_and_one_that_reverses_is():
    assert judged(with_p(0.04), with_p(0.04), with_p(0.04)).verdict == "holds"
    assert judged(with_p(0.04), with_p(0.04), with_p(0.02, -1)).verdict == "inconclusive"
    reversing = judged(with_p(0.04), with_p(0.5), with_p(0.01, -1))
    assert (reversing.verdict, reversing.comparisons[2].adjusted_p) == ("reverses", pytest.approx(0.03))
    assert all(fact in reversing.summary for fact in ("1 of 3", "inconclusive: “arm 1”", "reverses: “arm 2”"))
    assert reversing.deciding is reversing.comparisons[2]


def test_more_seeds_are_not_said_to_settle_a_claim_with_an_arm_that_was_not_run():
    claim = judged(with_p(0.01), with_p(0.2))
    assert claim.summary.endswith("seeds would settle the claim")
    claim.comparisons.append(Comparison("top", "not run"))
    assert "seeds" in claim.summary and "part that was judged" in claim.summary


def test_claims_are_corrected_among_themselves_each_by_its_weakest_comparison():
    found = decisions.adjusted_p_values([[with_p(0.001), with_p(0.02)], [with_p(0.03)], [with_p(0.6)]])
    assert found == [pytest.approx([0.003, 0.06]), pytest.approx([0.06]), pytest.approx([0.6])]


def test_no_difference_needs_the_whole_interval_within_the_margin():
    assert judged(around(0.3, 0.69)).verdict == "no difference that matters"
    assert judged(around(-0.3, 0.71)).verdict == "inconclusive"
    assert judged(around(0.5, 0.4)).verdict == "holds"  # a small gap can be a sure one


def test_one_tie_settles_a_claim_only_if_it_survives_the_correction():
    widening = stats.t.isf(0.0125, 9) / stats.t.isf(0.025, 9)
    assert judged(around(5, 1), around(0, 0.99 / widening)).verdict == "tied in part"
    near = judged(around(5, 1), around(0, 1.01 / widening))
    assert near.verdict == "inconclusive" and 11 < near.seeds_needed < 30  # 11, if another look cost nothing


@pytest.mark.parametrize(
    ("ours", "papers", "random_arms", "size"),
    [
        (0.8, 18.9, 2, "smaller"),
        (-4, 1, 2, "smaller"),
        (5 - 2.2, 5, 2, "as in the paper"),  # 1.96 x 0.8 x sqrt(2) is 2.22
        (5 + 2.25, 5, 2, "larger"),
        (-5 - 2.25, -5, 2, "larger"),
        (5 - 1.6, 5, 1, "smaller"),  # 1.96 x 0.8 is 1.57
    ],
)
def test_size_allows_for_the_papers_one_seed(ours, papers, random_arms, size):
    assert decisions.size(Difference(ours, 5, 0, 0, 0), papers, random_arms) == size


@pytest.mark.parametrize("ours", [around(-0.5, 3), around(0.5, 3), around(-0.5, 0.1)])
def test_a_gap_is_as_in_the_paper_only_if_its_interval_excludes_zero_on_the_papers_side(ours):
    assert decisions.size(ours, 1, 2) == "cannot tell" and decisions.size(around(0.5, 0.4), 1, 2) == "as in the paper"


def test_arms_that_agree_on_a_few_items_are_not_said_to_be_equal():
    assert judged(replace(around(0, 0.1), unseen=3.0)).verdict == "inconclusive"


def test_borrowing_by_hand():
    # Each arm has a variance of 1, and the seeds' means are equal. So an arm's unshared variance is 4 / 3.
    noise = SeedNoise(np.array([[-1, 0, 1], [1, 0, -1], [0, 1, -1], [0, -1, 1]], float))
    assert noise.borrowed(0, 1) == pytest.approx((8 / 3, 2))
    found = Difference(1.0, 3, 4.0, 0, 0).moderated(*noise.borrowed(0, 1))
    assert found.interval == pytest.approx(stats.t.interval(0.95, 4, 1, np.sqrt((4 + 8 / 3) / 2 / 3)))


@pytest.mark.parametrize("seed", range(5))
def test_two_arms_borrow_nothing_and_noisy_arms_cost_two_steady_ones_little(seed):
    scores = np.random.default_rng(seed).normal(size=(9, 3)) * np.array([0.01] * 2 + [10] * 7)[:, None]
    assert SeedNoise(scores[:2]).borrowed(0, 1)[1] == 0
    alone = Difference(0, 3, np.var(scores[0] - scores[1], ddof=1), 0, 0)
    assert alone.moderated(*SeedNoise(scores).borrowed(0, 1)).interval[1] < 1.4 * alone.interval[1]
