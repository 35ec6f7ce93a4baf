"""Compare two arms of a study on one metric, or say why that cannot be done."""

from dataclasses import dataclass, replace

import numpy as np

from experiments.analysis import stats
from experiments.analysis.arms import ArmResults
from experiments.analysis.measure import Measure
from experiments.analysis.seed_noise import SeedNoise
from experiments.analysis.studies import StudyResults
from experiments.records.run import Moment, Result
from simcse_core.errors import DamagedError

MOMENT_IN_WORDS = {"best": "selected checkpoint", "last": "last step"}
NOT_RUN = "not run, or no seed is finished in both arms"

Pairs = list[tuple[Result, Result]]


@dataclass(frozen=True)
class Gap:
    """The first arm's metric less the second's."""

    mean: float | None = None  # of the differences, seed by seed
    seeds: int = 0
    difference: stats.Difference | None = None
    why_untested: str = ""


class Comparer:
    """One serves all of a study's comparisons, so that each run is resampled once."""

    def __init__(self, study: StudyResults) -> None:
        self.study, self.measure = study, Measure(study)
        self._noise: dict[tuple[str, Moment, tuple[int, ...]], tuple[dict[str, int], SeedNoise]] = {}

    def gap(self, first: ArmResults, second: ArmResults, metric: str, at: Moment) -> Gap:
        measure, pairs = self.measure, _matched(first, second)
        runs = [result for pair in pairs for result in pair]
        if not pairs:
            return Gap(why_untested=NOT_RUN)
        if first.provisional or second.provisional:
            return Gap(why_untested="the tuning grid is not finished")
        if not all(measure.is_scored(result, metric) for result in runs):
            return Gap(why_untested="the test sets were not scored")
        values = np.array([[measure.value(result, metric, at) for result in pair] for pair in pairs], float)
        if np.isnan(values).any():
            return Gap(why_untested="the embeddings collapsed, so there is no score")
        by_seed = values[:, 0] - values[:, 1]
        mean, seeds = float(by_seed.mean()), len(pairs)
        if all(a.outcome == b.outcome for a, b in pairs):
            return Gap(why_untested="both arms gave the very same models, so what they differ in had no effect here")
        if first.has_failed_seeds or second.has_failed_seeds:
            return Gap(mean, seeds, why_untested="a seed failed, and the others alone could flatter its arm")
        if seeds == 1 and not (first.record.deterministic and second.record.deterministic):
            return Gap(mean, seeds, why_untested="one seed, so seed noise is unknown")
        if not all(measure.can_resample(result, metric, at) for result in runs):
            return Gap(mean, seeds, why_untested=f"a run has no stored predictions of the {MOMENT_IN_WORDS[at]}")
        try:
            resampled = [measure.resampled(a, metric, at) - measure.resampled(b, metric, at) for a, b in pairs]
        except DamagedError:
            return Gap(mean, seeds, why_untested="the stored gold scores are damaged or missing")
        if (items := measure.items_behind(runs[0], metric)) < stats.FEWEST_ITEMS:
            few = f"it rests on {items} distinct items, and an interval needs {stats.FEWEST_ITEMS}"
            return Gap(mean, seeds, why_untested=few)
        found = replace(stats.difference(by_seed, np.array(resampled)), unseen=measure.unseen(runs[0], metric))
        if not (first.record.deterministic or second.record.deterministic):
            found = found.moderated(*self._borrowed(pairs, metric, at))
        return Gap(mean, seeds, found)

    def _borrowed(self, pairs: Pairs, metric: str, at: Moment) -> tuple[float, float]:
        first, second = pairs[0]
        seeds = tuple(result.config.seed for result, _ in pairs)
        if (metric, at, seeds) not in self._noise:
            scores = self._scores_of_arms(metric, at, seeds)
            place = {cell: i for i, cell in enumerate(scores)}
            self._noise[metric, at, seeds] = place, SeedNoise(np.array(list(scores.values())))
        place, noise = self._noise[metric, at, seeds]
        return noise.borrowed(place[first.id], place[second.id])

    def _scores_of_arms(self, metric: str, at: Moment, seeds: tuple[int, ...]) -> dict[str, list[float | None]]:
        """Of each arm that has a score at all these seeds, by the id of its first cell."""
        scores = {}
        for arm in self.study.variants:
            by_seed = {result.config.seed: result for result in arm.results if self.measure.is_scored(result, metric)}
            values = [self.measure.value(by_seed[seed], metric, at) if seed in by_seed else None for seed in seeds]
            if None not in values:
                scores[by_seed[seeds[0]].id] = values
        return scores


def _matched(first: ArmResults, second: ArmResults) -> Pairs:
    """Runs of the same seed. An arm in which nothing is random matches every seed."""
    if first.record.deterministic or second.record.deterministic:
        return [(a, b) for a in first.results for b in second.results]
    by_seed = {result.config.seed: result for result in second.results}
    return [(result, by_seed[result.config.seed]) for result in first.results if result.config.seed in by_seed]
