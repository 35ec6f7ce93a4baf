"""A claim once it is judged: its comparisons, its verdict, and a summary in words."""

from collections import Counter
from dataclasses import dataclass, field

from experiments.analysis import stats

NO_VERDICT = "no verdict"
IF_THEY_STAND = "if the estimates stand"


@dataclass
class Comparison:
    """Is the arm labelled `higher` above the one labelled `lower`?"""

    higher: str
    lower: str
    mean: float | None = None  # of the differences, seed by seed
    difference: stats.Difference | None = None  # None if it cannot be tested; `remark` says why
    adjusted_p: float | None = None
    verdict: str = NO_VERDICT
    seeds_needed: int | None = None
    remark: str = ""

    @property
    def seeds_text(self) -> str:
        return str(self.difference.seeds) if self.difference else "-"

    @property
    def p_text(self) -> str:
        if self.adjusted_p is None:
            return "-"
        return "<0.001" if self.adjusted_p < 0.001 else f"{self.adjusted_p:.3f}"


def seeds_to_settle_text(seeds: int | None, what: str) -> str:
    return f"about {seeds} seeds would settle {what}" if seeds else f"more seeds would not settle {what}"


@dataclass
class Judged:
    text: str
    basis: str  # the metric, split and checkpoint
    digits: int
    comparisons: list[Comparison] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        """A claim holds if all its comparisons do, and reverses if any does."""
        verdicts = {comparison.verdict for comparison in self.comparisons}
        if len(verdicts) == 1:
            return verdicts.pop()
        if verdicts == {"holds", NO_VERDICT}:
            return "holds where judged"
        return "reverses" if "reverses" in verdicts else "inconclusive"

    @property
    def summary(self) -> str:
        first, count = self.comparisons[0], len(self.comparisons)
        if self.verdict == NO_VERDICT:
            return first.remark
        if count == 1:
            tested = f"{self.estimate(first)}; p (Holm) {first.p_text}"
            return f"{tested}; {IF_THEY_STAND}, {first.remark}" if first.remark else tested
        verdicts = Counter(comparison.verdict for comparison in self.comparisons)
        counted = f"of {count} comparisons, " + ", ".join(f"{verdict}: {n}" for verdict, n in sorted(verdicts.items()))
        if self.verdict != "inconclusive":
            return counted
        needed = [c.seeds_needed or 0 for c in self.comparisons if c.verdict == "inconclusive"]
        outlook = seeds_to_settle_text(max(needed) if all(needed) else None, "them all")
        return f"{counted}; {IF_THEY_STAND}, {outlook}"

    def estimate(self, comparison: Comparison) -> str:
        """The difference and its 95% interval, such as "+3.26 [+2.05, +4.48]"."""
        signed = f"+.{self.digits}f"
        if comparison.mean is None:
            return "-"
        if comparison.difference is None:
            return f"{comparison.mean:{signed}}"
        low, high = comparison.difference.interval
        return f"{comparison.mean:{signed}} [{low:{signed}}, {high:{signed}}]"
