"""Read the numbers of one run, and summarise one of them over seeds."""

from dataclasses import dataclass
from statistics import mean, stdev

from experiments.records.run import Moment, Result
from simcse_core.data.task_catalog import AVERAGES, averages_of

GEOMETRY = ("alignment", "uniformity")  # lower is better
ON_DEV = ("dev", *GEOMETRY)  # the metrics that each stored checkpoint has


def scores_of(result: Result, dev_set: str, at: Moment = "best") -> dict[str, float | None]:
    """Return every metric of a run, by name. Tables, DataFrames and verdicts all read a run through this function.

    - `dev_set` is the study's name for the dev set. A reused run may know the same items by another file's name.
    - `at` chooses the checkpoint for the metrics in `ON_DEV`, and for "step".
    - A score is None if the embeddings collapsed.
    """
    checkpoint, tests = result.at(at), result.data.tests
    tasks = {dev_set: result.best.dev} | {task: score for task, score in result.scores.items() if task in tests}
    scores = {"dev": checkpoint.dev, "alignment": checkpoint.alignment, "uniformity": checkpoint.uniformity} | tasks
    scores |= {name: Spread([tasks[task] for task in AVERAGES[name]]).mean for name in averages_of(tasks)}
    # A task may have secondary metrics, which are named like "faq/AUC".
    secondary = result.beside | {dev_set: result.best.beside}
    for task, facts in ({dev_set: result.data.dev} | tests).items():
        scores |= {f"{task}/{metric}": secondary.get(task, {}).get(metric) for metric in facts.scored_by.beside}
    scores |= {"step": checkpoint.step, "last": result.last.dev, "untrained": result.start.dev}
    return scores | {"seconds": result.seconds}


def score_text(score: float | None) -> str:
    """Write the score of one run."""
    return "collapsed" if score is None else f"{score:.2f}"


@dataclass(frozen=True)
class Spread:
    """One metric over an arm's finished seeds. If any seed's embeddings collapsed, the arm has no mean."""

    values: list[float | None]  # None for a seed that collapsed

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
