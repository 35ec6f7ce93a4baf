"""Verdicts on seeds that grow. With -s, the slow tests print the figures behind docs/statistics.md."""

from itertools import chain

import numpy as np
import pytest
from noise import CASES, claims_of, studies
from scipy.stats import multivariate_normal

from experiments.analysis import more_seeds
from experiments.analysis.claims import OF_A_CLAIM, give_verdicts
from experiments.analysis.looks import ONE_LOOK, Looks, boundary, schedule, share_spent
from experiments.analysis.stats import ALPHA, Difference, SeedNoise
from experiments.analysis.verdicts import Comparison, JudgedClaim

MAX_SEEDS, MARGIN = 20, 0.5


def boundaries(variances, spent, alpha):
    return [boundary(tuple(variances[:looks]), tuple(spent[:looks]), alpha) for looks in range(1, len(spent) + 1)]


def test_the_boundaries_are_the_known_ones_for_pococks_spending_over_five_equal_looks():
    spent = [ALPHA * share_spent(look, 5) for look in range(1, 6)]
    found = boundaries([1 / look for look in range(1, 6)], spent, ALPHA)
    assert found == pytest.approx([2.44, 2.43, 2.41, 2.40, 2.39], abs=0.005)


@pytest.mark.parametrize(
    ("counts", "planned", "items"), [((3, 5, 7, 10), 10, 0), ((3, 5, 20), 20, 0.5), ((3, 9), 3, 0)]
)
def test_the_chance_of_any_crossing_is_what_was_spent(counts, planned, items):
    variances = np.array([items + 1 / count for count in counts])
    spent = [ALPHA * share_spent(count, planned) for count in counts]
    bounds = np.array(boundaries(list(variances), spent, ALPHA))
    correlation = np.sqrt(np.minimum.outer(variances, variances) / np.maximum.outer(variances, variances))
    assert 1 - multivariate_normal.cdf(bounds, cov=correlation, lower_limit=-bounds) == pytest.approx(
        spent[-1], abs=2e-4
    )


def test_an_interval_excludes_zero_just_when_p_is_small_and_one_look_is_left_as_it_was():
    rng = np.random.default_rng(0)
    for looks in (Looks((3,), 3), Looks((3, 5), 20), Looks((), 20)):
        for mean, items in zip(rng.uniform(0, 3, 50), rng.choice([0, 0.2], 50), strict=True):
            once, again = (Difference(mean, 7, 1.0, items, 0.0, looks=own) for own in (ONE_LOOK, looks))
            assert (again.interval[0] > 0) == (again.p_value() < ALPHA) and again.p_value() >= once.p_value()
    assert Difference(1.0, 7, 1.0, 0, 0, looks=Looks((), 7)).p_value() == Difference(1.0, 7, 1.0, 0, 0).p_value()


def test_the_advice_on_seeds_counts_the_look_that_gave_it():
    found = Difference(1.0, 3, 1.0, 0.0, 0.0)
    seeds = found.seeds_to_settle(ALPHA)
    later, sooner = (Difference(1.0, count, 1.0, 0, 0, looks=Looks((3,), 3)) for count in (seeds, seeds - 1))
    assert later.p_value() <= ALPHA < sooner.p_value() and Difference(1.0, seeds - 1, 1.0, 0, 0).p_value() <= ALPHA


def judged(scores, case, counts, looks_at):
    """Judge the case's claims as a report would. `counts` has each arm's seeds, and `looks_at` takes a pair's."""
    noise = {count: SeedNoise(scores[counts >= count, :count]) for count in set(counts) if sum(counts >= count) > 1}
    claims = []
    for pairs in claims_of(case):
        claims.append(JudgedClaim("", "", 2))
        for a, b in pairs:
            seeds = int(min(counts[a], counts[b]))
            by_seed, place = scores[a, :seeds] - scores[b, :seeds], np.cumsum(counts >= seeds) - 1
            found = Difference(by_seed.mean(), seeds, by_seed.var(ddof=1), 2 * case.items**2, 0, looks=looks_at(seeds))
            found = found.moderated(*noise[seeds].borrowed(place[a], place[b]))
            claims[-1].comparisons.append(Comparison("", "", found.mean, found, margin=MARGIN, arms=(a, b)))
    give_verdicts(claims, OF_A_CLAIM)
    return claims


def has_a_verdict(claims):
    return any(claim.verdict in OF_A_CLAIM for claim in claims)


def by_auto(scores, case):
    """Return the claims as seeds=auto leaves them, and each arm's count of seeds."""
    counts = np.full(len(scores), 3)

    def looks_at(seeds):
        return Looks(tuple(count for count in schedule(MAX_SEEDS) if count < seeds), MAX_SEEDS)

    while True:
        claims = judged(scores, case, counts, looks_at)
        if not (still_open := list(more_seeds.of_claims(claims, MAX_SEEDS))):
            return claims, counts
        for arms, found in still_open:
            counts[list(arms)] = np.maximum(counts[list(arms)], more_seeds.next_count(found.seeds, MAX_SEEDS))


def first_verdict_by_hand(scores, case, counts, counts_looks=True):
    """Return the count of seeds at which a user who stops at the first verdict gets one, or None."""
    a, b = np.array(list(chain(*claims_of(case)))).T
    for i, seeds in enumerate(counts):
        by_seed = scores[a, :seeds] - scores[b, :seeds]
        least_variance = by_seed.var(1, ddof=1) * (seeds - 1) / (seeds + 1) / seeds + 2 * case.items**2
        if (by_seed.mean(1) ** 2 / least_variance).max() < 2.39**2:  # no verdict is possible, among 3 claims or more
            continue
        looks = Looks(tuple(counts[:i]), counts[0]) if counts_looks else ONE_LOOK
        if has_a_verdict(judged(scores, case, np.full(len(scores), seeds), lambda _, looks=looks: looks)):
            return seeds
    return None


def test_adding_a_seed_at_a_time_gives_few_false_verdicts_only_if_the_looks_are_counted():
    case, counts = CASES["equal, four arms"], list(range(3, MAX_SEEDS + 1))
    counted, ignored = (
        np.mean([bool(first_verdict_by_hand(one, case, counts, is_counted)) for one in studies(case, MAX_SEEDS, 300)])
        for is_counted in (True, False)
    )
    assert counted <= 0.06 < 0.12 < ignored


def test_auto_gives_seeds_only_to_the_arms_of_open_claims():
    case = CASES["equal, four arms"]
    for scores in studies(case, MAX_SEEDS, 10):
        claims, counts = by_auto(scores + np.array([[60], [30], [1], [0]]), case)
        assert list(counts[:2]) == [3, 3] and all(claim.verdict == "holds" for claim in claims[:-1])
    assert counts[2] == counts[3] > 3


def test_a_claim_that_the_items_keep_open_gets_no_more_seeds():
    def still_open(items):
        found = Difference(1.0, 3, 0.5, items, 0.0, looks=Looks((), MAX_SEEDS))
        claims = [JudgedClaim("", "", 2, [Comparison("a", "b", found.mean, found, margin=MARGIN)])]
        give_verdicts(claims, OF_A_CLAIM)
        assert claims[0].verdict == "inconclusive"
        return list(more_seeds.of_claims(claims, MAX_SEEDS))

    assert still_open(items=0.01) and not still_open(items=4.0)


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_false_verdicts_when_seeds_are_added_by_hand(name):
    case, simulated = CASES[name], studies(CASES[name], MAX_SEEDS, 2000)
    ways = [list(range(3, MAX_SEEDS + 1)), [3, 7, 14]]
    ends = [[first_verdict_by_hand(scores, case, counts) for scores in simulated] for counts in ways]
    at_first, singly, in_steps = ends[0].count(3) / 2000, *(1 - own.count(None) / 2000 for own in ends)
    print(f"{name}: at 3 seeds {at_first:.1%}; one seed at a time {singly:.1%}; 3, 7 and 14 seeds {in_steps:.1%}")
    assert max(singly, in_steps) <= min(0.065, at_first + 0.005)


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_false_verdicts_and_coverage_under_auto(name):
    ends = [by_auto(scores, CASES[name])[0] for scores in studies(CASES[name], MAX_SEEDS, 600)]
    found = [[c.difference.p_value() > ALPHA for claim in claims for c in claim.comparisons] for claims in ends]
    false, covered = np.mean(list(map(has_a_verdict, ends))), np.mean(found, 0)
    print(f"{name}: false verdicts {false:.1%}; coverage {covered.mean():.1%}, and at worst {covered.min():.1%}")
    assert false <= 0.06 and covered.mean() >= 0.94
