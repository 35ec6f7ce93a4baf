"""For seeds=auto: find the comparisons that are still open, and that more seeds could settle."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from experiments.analysis import decisions
from experiments.analysis.claims import judge_study
from experiments.analysis.comparing import Comparer
from experiments.analysis.looks import schedule
from experiments.analysis.stats import ALPHA, Difference
from experiments.analysis.studies import StudyResults
from experiments.analysis.verdicts import JudgedClaim

OpenComparison = tuple[tuple[str, str], Difference]  # the names of its two arms, and what is known so far


def seeds_wanted(study: StudyResults, max_seeds: int) -> list[tuple[tuple[str, str], int]]:
    """List the pairs of arms that need more seeds, each with its next count. With no claims, arms race the best one."""
    comparer = Comparer(study)
    judged = judge_study(comparer, study.record.baseline)
    found = of_claims(judged, max_seeds) if judged else _against_the_best(comparer, max_seeds)
    return [(arms, next_count(difference.seeds, max_seeds)) for arms, difference in found]


def next_count(seeds: int, max_seeds: int) -> int:
    return next(count for count in schedule(max_seeds) if count > seeds)


def of_claims(claims: Sequence[JudgedClaim], max_seeds: int) -> Iterator[OpenComparison]:
    """Yield the comparisons through which an inconclusive claim could still hold, reverse or tie."""
    open_claims = [claim for claim in claims if claim.verdict == "inconclusive"]
    for claim in open_claims:
        alpha = ALPHA / len(open_claims)
        tested = sum(comparison.difference is not None for comparison in claim.comparisons)
        unsettled = [(c, c.difference) for c in claim.comparisons if c.difference and c.verdict != "holds"]
        could_hold = all(_could_be_significant(found, +1, alpha, max_seeds) for _, found in unsettled)
        for comparison, found in unsettled:
            could_reverse = _could_be_significant(found, -1, alpha / tested, max_seeds)
            could_tie = _could_be_within(found, comparison.margin, ALPHA / tested, max_seeds)
            if 1 < found.seeds < max_seeds and (could_hold or could_reverse or could_tie):
                yield comparison.arms, found


def _against_the_best(comparer: Comparer, max_seeds: int) -> Iterator[OpenComparison]:
    """Yield each arm that may yet be shown to be worse than the best so far, or better, or within the margin."""
    study, margin = comparer.study, comparer.study.record.margin
    arms = [arm for arm in study.arms if arm.dev.mean is not None and not arm.has_failed_seeds]
    best = max(arms, key=lambda arm: arm.dev.mean or 0, default=None)
    alpha = decisions.alpha_against_the_best(len(arms))
    for arm in arms:
        if best is None or arm is best or (lead := comparer.gap(best, arm, "dev", "best").difference) is None:
            continue
        is_settled = lead.p_value() <= alpha or lead.is_within(margin)
        could_differ = any(_could_be_significant(lead, sign, alpha, max_seeds) for sign in (+1, -1))
        could_be_settled = could_differ or _could_be_within(lead, margin, ALPHA, max_seeds)
        if 1 < lead.seeds < max_seeds and not is_settled and could_be_settled:
            yield (best.name, arm.name), lead


def _could_be_significant(found: Difference, sign: int, alpha: float, max_seeds: int) -> bool:
    """Whether it would be at `max_seeds`, if the seeds so far had understated it by one standard error."""
    hoped = replace(found.with_seeds(max_seeds), mean=found.mean + sign * found.error_from_seeds)
    return hoped.mean * sign > 0 and hoped.p_value() <= alpha


def _could_be_within(found: Difference, margin: float | None, alpha: float, max_seeds: int) -> bool:
    """Whether it would be at `max_seeds`, if the seeds so far had overstated it by one standard error."""
    hoped = replace(found.with_seeds(max_seeds), mean=max(0.0, abs(found.mean) - found.error_from_seeds))
    return hoped.is_within(margin, alpha)
