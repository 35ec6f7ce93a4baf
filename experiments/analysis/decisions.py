"""From differences to decisions: which claims stand, how a gap compares with the paper's, what ties with the best."""

import math
from collections.abc import Sequence

import numpy as np

from experiments.analysis.stats import ALPHA, Difference

AS_IN_THE_PAPER, CANNOT_TELL = "as in the paper", "cannot tell"
PAPERS_SEED_SD = 0.8  # of one score, over the 50 seeds of github.com/hppRC/simple-simcse


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values so that, at `ALPHA`, the chance of any false verdict among them is at most `ALPHA`."""
    p = np.array(p_values, float)
    order = p.argsort()
    adjusted = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted[order.argsort()].tolist()


def adjusted_p_values(claims: Sequence[Sequence[Difference]]) -> list[list[float]]:
    """Return, for each comparison of each claim, its p after Holm's correction over the claims.

    Each is computed as if that comparison decided its claim. So at `ALPHA`, the chance that any of the claims
    falsely holds or reverses is at most `ALPHA`.
    """
    within = [_corrected_within(claim) for claim in claims]
    of_claims = [_p_of_claim(claim, p_values) for claim, p_values in zip(claims, within, strict=True)]
    return [[holm([p, *of_claims[:i], *of_claims[i + 1 :]])[0] for p in p_values] for i, p_values in enumerate(within)]


def _corrected_within(claim: Sequence[Difference]) -> list[float]:
    """Correct the comparisons that go against a claim, since any one of them is enough to reverse it.

    Those in its favour need no correction, since the claim holds only if they all do.
    """
    against = holm([found.p_value() if found.mean < 0 else 1.0 for found in claim])
    return [p if found.mean < 0 else found.p_value() for found, p in zip(claim, against, strict=True)]


def _p_of_claim(claim: Sequence[Difference], p_values: Sequence[float]) -> float:
    against = [p for found, p in zip(claim, p_values, strict=True) if found.mean < 0]
    return min(against) if against else max(p_values)


def seeds_to_settle(claim: Sequence[Difference], claims: int, margin: float | None) -> int | None:
    """Estimate how many seeds would make the claim hold, reverse or tie. Return None if no number would."""
    alpha, count = ALPHA / claims, len(claim)
    ways = [found.seeds_to_be_within(margin, ALPHA / count) for found in claim]
    ways += [found.seeds_to_settle(alpha / count) for found in claim if found.mean < 0]
    if all(found.mean > 0 for found in claim):
        ways.append(max(found.seeds_to_settle(alpha) for found in claim))
    more = max(min(ways), max(found.seeds for found in claim) + 1)
    return int(more) if math.isfinite(more) else None


def size(found: Difference, papers: float, random_arms: int) -> str:
    """Say whether our difference is smaller or larger than the paper's, in the direction of the paper's.

    The paper has one seed of each random arm, whose noise is added to ours.
    """
    gap = found.minus(papers, random_arms * PAPERS_SEED_SD**2)
    if gap.p_value() > ALPHA:
        # Otherwise a wide interval would agree with any paper, even where our own gap points the other way.
        is_on_papers_side = found.p_value() <= ALPHA and found.mean * papers > 0
        return AS_IN_THE_PAPER if is_on_papers_side else CANNOT_TELL
    return "smaller" if gap.mean * papers < 0 else "larger"


def alpha_against_the_best(arms: int) -> float:
    """Return the two-sided level for testing an arm against the best, which is partly lucky: any could have won.

    So the test is one-sided, and corrected for the other arms. A truly best arm is ruled out 5% of the time at most.
    """
    return 2 * ALPHA / max(2, arms - 1)


def is_significantly_below_best(behind: Difference, arms: int) -> bool:
    return behind.p_value() <= alpha_against_the_best(arms)
