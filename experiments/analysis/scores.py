"""One quantity over an arm's finished seeds."""

from dataclasses import dataclass
from statistics import mean, stdev


@dataclass(frozen=True)
class Spread:
    """A seed whose embeddings collapsed has None for a score, and leaves the arm without a mean."""

    values: list[float | None]

    @property
    def numbers(self) -> list[float]:
        return [value for value in self.values if value is not None]

    @property
    def mean(self) -> float | None:
        return mean(self.numbers) if self.values and None not in self.values else None

    @property
    def sd(self) -> float | None:
        return stdev(self.numbers) if self.mean is not None and len(self.values) > 1 else None

    def text(self, digits: int = 1, with_sd: bool = True) -> str:
        if not self.values:
            return "-"
        if self.mean is None:
            return f"collapsed ({self.values.count(None)}/{len(self.values)})"
        if with_sd and self.sd is not None:
            return f"{self.mean:.{digits}f} ± {self.sd:.{digits}f}"
        return f"{self.mean:.{digits}f}"


def score_text(score: float | None) -> str:
    """Of one run."""
    return "collapsed" if score is None else f"{score:.2f}"
