"""A claim once it is judged: its comparisons, its verdict, and a summary in words."""

from collections import defaultdict
from dataclasses import dataclass, field

from experiments.analysis import stats
from experiments.records.run import Moment

NO_VERDICT = "no verdict"
NO_DIFFERENCE = "no difference that matters"
TIED_IN_PART = "tied in part"
IF_UNCHANGED = "at the current estimates"


@dataclass
class Comparison:
    """Is the arm labelled `higher` above the one labelled `lower`?"""

    higher: str
    lower: str
    mean: float | None = None  # of the differences, seed by seed
    difference: stats.Difference | None = None  # None if it cannot be tested; `remark` says why
    adjusted_p: float | None = None
    verdict: str = NO_VERDICT
    remark: str = ""
    margin: float | None = None  # a difference below it does not matter
    paper_difference: float | None = None
    size: str = ""  # how ours compares with the paper's difference, such as "smaller"
    arms: tuple[str, str] = ("", "")  # the names of `higher` and `lower`
    sentence: str = ""  # ready to quote; empty if there is no mean

    @property
    def is_within_margin(self) -> bool:
        return self.difference is not None and self.difference.is_within(self.margin)

    @property
    def seeds_text(self) -> str:
        return str(self.difference.seeds) if self.difference else "-"

    @property
    def p_text(self) -> str:
        if self.adjusted_p is None:
            return "-"
        return "<0.001" if self.adjusted_p < 0.001 else f"{self.adjusted_p:.3f}"


def seeds_to_settle_text(seeds: int | None, what: str = "it") -> str:
    return f"about {seeds} seeds would settle {what}" if seeds else f"more seeds would not settle {what}"


@dataclass
class JudgedClaim:
    """A claim and its comparisons."""

    text: str
    basis: str  # the metric, split and checkpoint
    digits: int  # to show after the decimal point
    comparisons: list[Comparison] = field(default_factory=list)
    seeds_needed: int | None = None  # if it is inconclusive
    measured: tuple[str, Moment] = ("dev", "best")  # the metric and checkpoint that `basis` puts in words

    @property
    def verdict(self) -> str:
        """A claim holds if all its comparisons do, and reverses if any does."""
        verdicts = {comparison.verdict for comparison in self.comparisons}
        if len(verdicts) == 1:
            return verdicts.pop()
        if verdicts == {"holds", NO_VERDICT}:
            return "holds where judged"
        if "reverses" in verdicts:
            return "reverses"
        if all(comparison.is_within_margin for comparison in self.comparisons):
            return NO_DIFFERENCE
        return TIED_IN_PART if self._ties else "inconclusive"

    @property
    def _ties(self) -> list[Comparison]:
        """The comparisons within the margin, after a correction: any one of them keeps the claim from holding."""
        alpha = stats.ALPHA / sum(comparison.difference is not None for comparison in self.comparisons)
        close = (comparison for comparison in self.comparisons if comparison.verdict == NO_DIFFERENCE)
        return [c for c in close if c.difference and c.difference.is_within(c.margin, alpha)]

    @property
    def deciding(self) -> Comparison:
        """The clearest comparison against the claim, if there is one. Otherwise the weakest for it."""

        def support(comparison: Comparison) -> tuple[int, float]:
            if comparison.difference is None:
                return (2, 0) if comparison.mean is None else (1, comparison.mean)
            certainty = 1 - comparison.difference.p_value()
            return 0, certainty if comparison.difference.mean > 0 else -certainty

        return min(self._ties if self.verdict == TIED_IN_PART else self.comparisons, key=support)

    @property
    def sentence(self) -> str:
        return self.deciding.sentence

    @property
    def summary(self) -> str:
        first = self.comparisons[0]
        if self.verdict == NO_VERDICT:
            return first.remark
        if len(self.comparisons) == 1:
            tested = f"{self.estimate(first)}; p (Holm) {first.p_text}"
            if first.verdict == "inconclusive":
                return f"{tested}; {IF_UNCHANGED}, {first.remark}"
            return f"{tested}; {first.remark}" if first.remark else tested
        if self.verdict != "inconclusive":
            return self._count
        is_judged_whole = all(comparison.verdict != NO_VERDICT for comparison in self.comparisons)
        what = "the claim" if is_judged_whole else "the part that was judged"
        return f"{self._count}; {IF_UNCHANGED}, {seeds_to_settle_text(self.seeds_needed, what)}"

    @property
    def how_many_hold(self) -> str:
        held = sum(comparison.verdict == "holds" for comparison in self.comparisons)
        return f"{held} of {len(self.comparisons)} comparisons {'holds' if held == 1 else 'hold'}"

    @property
    def _count(self) -> str:
        """How many comparisons hold, and which do not."""
        by_verdict = defaultdict(list)
        for comparison in self.comparisons:
            by_verdict[comparison.verdict].append(self._name_of(comparison))
        by_verdict.pop("holds", None)
        others = (f"{verdict}: {', '.join(names)}" for verdict, names in sorted(by_verdict.items()))
        return "; ".join([self.how_many_hold, *others])

    def _name_of(self, comparison: Comparison) -> str:
        """Name a comparison by its arms, leaving out an arm that is in every comparison."""
        if len({c.higher for c in self.comparisons}) == 1:
            return quoted(comparison.lower)
        if len({c.lower for c in self.comparisons}) == 1:
            return quoted(comparison.higher)
        return f"{quoted(comparison.higher)} above {quoted(comparison.lower)}"

    def estimate(self, comparison: Comparison) -> str:
        """Write the difference and its 95% interval, such as "+3.26 [+2.05, +4.48]"."""
        signed = f"+.{self.digits}f"
        if comparison.mean is None:
            return "-"
        if comparison.difference is None:
            return f"{comparison.mean:{signed}}"
        low, high = comparison.difference.interval
        return f"{comparison.mean:{signed}} [{low:{signed}}, {high:{signed}}]"


def quoted(label: str) -> str:
    return f"\u201c{label}\u201d"
