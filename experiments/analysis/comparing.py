"""Compare two arms of a study on one metric, or say why that cannot be done."""

from dataclasses import dataclass, replace

import numpy as np

from experiments.analysis import stats
from experiments.analysis.arms import ArmResults
from experiments.analysis.bootstrap import Resamples
from experiments.analysis.commands import looks_at, paired_cells
from experiments.analysis.scores import GEOMETRY, ON_DEV, Spread, scores_of
from experiments.analysis.stats import SeedNoise
from experiments.analysis.studies import StudyResults
from experiments.records.run import Moment, Result
from simcse_core.data.task_catalog import AVERAGES
from simcse_core.errors import DamagedError
from simcse_core.seeding import stream_seed

MOMENT_IN_WORDS = {"best": "selected checkpoint", "last": "last step", "start": "untrained model"}
NOT_RUN = "not run, or no seed is finished in both arms"

PairedRuns = list[tuple[Result, Result]]


@dataclass(frozen=True)
class Gap:
    """The first arm's metric minus the second's."""

    mean: float | None = None  # of the differences, seed by seed
    seeds: int = 0
    difference: stats.Difference | None = None  # None if the gap cannot be tested
    why_untested: str = ""


class Measure:
    """A run's metric, and its values over bootstrap resamples that all the runs of a study share.

    A metric is one of `ON_DEV`, a task, an average such as "avg", or "tests" for the mean of the study's test sets.
    """

    def __init__(self, study: StudyResults) -> None:
        self.study = study
        self._resamples: dict[str, Resamples] = {}
        self._arrays: dict[str, dict[str, np.ndarray]] = {}
        self._resampled: dict[tuple[str, str, Moment], np.ndarray] = {}

    def _tasks(self, metric: str) -> list[str]:
        return {**AVERAGES, "tests": self.study.record.tasks}.get(metric, [metric])

    def is_on_dev(self, metric: str) -> bool:
        return metric in ON_DEV

    def is_scored(self, result: Result, metric: str) -> bool:
        if metric in ON_DEV:
            return True
        tasks = self._tasks(metric)
        return bool(tasks) and all(task in result.data.tests for task in tasks)

    def can_resample(self, result: Result, metric: str, at: Moment) -> bool:
        """Whether the checkpoint's predictions are stored. A slim copy may have left them out."""
        return metric not in ON_DEV or f"{at}.predictions" in self._arrays_of(result)

    def value(self, result: Result, metric: str, at: Moment) -> float | None:
        scores = scores_of(result, self.study.record.dev_set, at)
        return Spread([scores[task] for task in self._tasks(metric)]).mean if metric == "tests" else scores[metric]

    def resampled(self, result: Result, metric: str, at: Moment) -> np.ndarray:
        if metric in (*AVERAGES, "tests"):
            return np.mean([self.resampled(result, task, at) for task in self._tasks(metric)], 0)
        if (key := (result.id, metric, at)) not in self._resampled:
            self._resampled[key] = self._resample(result, metric, at)
        return self._resampled[key]

    def distinct_items(self, result: Result, metric: str) -> int:
        """Count the items that the metric rests on. For an average, count those of its smallest task."""
        return min(items.distinct_items(metric) for items in self._all_resamples(result, metric))

    def unseen(self, result: Result, metric: str) -> float:
        """See `Resamples.unseen`."""
        if metric in GEOMETRY:
            return 0.0
        of_tasks = [items.unseen for items in self._all_resamples(result, metric)]
        return sum(of_tasks) / len(of_tasks)

    def _all_resamples(self, result: Result, metric: str) -> list[Resamples]:
        return [self._resamples_of(result, task) for task in (["dev"] if metric in ON_DEV else self._tasks(metric))]

    def _resample(self, result: Result, metric: str, at: Moment) -> np.ndarray:
        arrays, items = self._arrays_of(result), self._resamples_of(result, "dev" if metric in ON_DEV else metric)
        if metric == "uniformity":
            return items.uniformity(arrays[f"{at}.closeness"])
        if metric == "alignment":  # the predictions of pairs are their cosines
            return items.alignment(arrays.get(f"{at}.cosines", arrays[f"{at}.predictions"]))
        return items.score(arrays[f"{at}.predictions" if metric == "dev" else f"{metric}.predictions"])

    def _resamples_of(self, result: Result, task: str) -> Resamples:
        if task not in self._resamples:
            facts = result.data.dev if task == "dev" else result.data.tests[task]
            rng = np.random.default_rng(stream_seed(0, task))
            self._resamples[task] = Resamples(self.study.archive.gold(facts), facts.kind, rng)
        return self._resamples[task]

    def _arrays_of(self, result: Result) -> dict[str, np.ndarray]:
        if result.id not in self._arrays:
            arrays = self.study.archive.folder_of(result).arrays()
            if result.best == result.last:  # one checkpoint, whose arrays a slim copy may hold only as the best's
                of_best = [name.removeprefix("best.") for name in arrays if name.startswith("best.")]
                arrays = {f"last.{name}": arrays[f"best.{name}"] for name in of_best} | arrays
            self._arrays[result.id] = arrays
        return self._arrays[result.id]


class Comparer:
    """Compares the arms of one study. Use one for all its comparisons, so that each run is resampled only once."""

    def __init__(self, study: StudyResults, measure: Measure | None = None) -> None:
        self.study, self.measure = study, measure or Measure(study)
        self._noise: dict[tuple[str, Moment, tuple[int, ...]], tuple[dict[str, int], SeedNoise]] = {}

    def gap(self, first: ArmResults, second: ArmResults, metric: str, at: Moment) -> Gap:
        measure, pairs = self.measure, paired_results(first, second)
        runs = [result for pair in pairs for result in pair]
        if first.stopped_at or second.stopped_at:
            return Gap(why_untested="prune=true stopped an arm before its end")
        if not pairs:
            return Gap(why_untested=NOT_RUN)
        if first.provisional or second.provisional:
            return Gap(why_untested="the tuning grid is not finished")
        moments = first.moment_for(at), second.moment_for(at)
        for result, moment in zip(pairs[0], moments, strict=True):
            if moment == "start" and (why := _why_step_zero_cannot_stand_in(result, measure.is_on_dev(metric))):
                return Gap(why_untested=f"{why}. Add baseline=untrained to the train command")
        if not all(measure.is_scored(result, metric) for result in runs):
            return Gap(why_untested="the test sets were not scored")
        values = np.array(
            [[measure.value(a, metric, moments[0]), measure.value(b, metric, moments[1])] for a, b in pairs], float
        )
        if np.isnan(values).any():
            return Gap(why_untested="the embeddings collapsed, so there is no score")
        by_seed = values[:, 0] - values[:, 1]
        mean, seeds = float(by_seed.mean()), len(pairs)
        if "start" not in moments and all(a.outcome == b.outcome for a, b in pairs):
            return Gap(why_untested="both arms gave identical models, so their different settings had no effect")
        if first.has_failed_seeds or second.has_failed_seeds:
            return Gap(mean, seeds, why_untested="a seed failed, so the mean of the remaining seeds may be too high")
        if seeds == 1 and not (first.record.deterministic and second.record.deterministic):
            return Gap(mean, seeds, why_untested="one seed, so seed noise is unknown")
        for result, moment in (side for pair in pairs for side in zip(pair, moments, strict=True)):
            if not measure.can_resample(result, metric, moment):
                return Gap(
                    mean, seeds, why_untested=f"a run has no stored predictions of the {MOMENT_IN_WORDS[moment]}"
                )
        try:
            resampled = [
                measure.resampled(a, metric, moments[0]) - measure.resampled(b, metric, moments[1]) for a, b in pairs
            ]
        except DamagedError:
            return Gap(mean, seeds, why_untested="the stored gold scores are damaged or missing")
        if (items := measure.distinct_items(runs[0], metric)) < stats.FEWEST_ITEMS:
            few = f"the score rests on {items} distinct items, and an interval needs {stats.FEWEST_ITEMS}"
            return Gap(mean, seeds, why_untested=few)
        found, looks = stats.difference(by_seed, np.array(resampled)), looks_at(first, second, self.study.commands)
        found = replace(found, unseen=measure.unseen(runs[0], metric), looks=looks)
        if not (first.record.deterministic or second.record.deterministic):
            found = found.moderated(*self._borrowed(pairs, metric, at))
        return Gap(mean, seeds, found)

    def _borrowed(self, pairs: PairedRuns, metric: str, at: Moment) -> tuple[float, float]:
        first, second = pairs[0]
        seeds = tuple(result.config.seed for result, _ in pairs)
        if (metric, at, seeds) not in self._noise:
            scores = self._scores_of_arms(metric, at, seeds)
            place = {cell: i for i, cell in enumerate(scores)}
            self._noise[metric, at, seeds] = place, SeedNoise(np.array(list(scores.values())))
        place, noise = self._noise[metric, at, seeds]
        return noise.borrowed(place[first.id], place[second.id])

    def _scores_of_arms(self, metric: str, at: Moment, seeds: tuple[int, ...]) -> dict[str, list[float | None]]:
        """Return the scores of each arm that has one at every seed, by the id of the arm's first cell."""
        scores = {}
        for arm in self.study.variants:
            by_seed = {result.config.seed: result for result in arm.results if self.measure.is_scored(result, metric)}
            values = [self.measure.value(by_seed[seed], metric, at) if seed in by_seed else None for seed in seeds]
            if None not in values:
                scores[by_seed[seeds[0]].id] = values
        return scores


def _why_step_zero_cannot_stand_in(result: Result, is_on_dev: bool) -> str | None:
    if not is_on_dev:
        return "step 0 was scored only on dev"
    if result.config.model.head == "keep" and not result.identity["model.own_head"]:
        return "step 0 had a freshly drawn head, and so was not the untrained model"
    return None


def paired_results(first: ArmResults, second: ArmResults) -> PairedRuns:
    """Return the results of the paired cells of which both are finished."""
    ours, theirs = ({result.id: result for result in arm.results} for arm in (first, second))
    return [(ours[a.id], theirs[b.id]) for a, b in paired_cells(first, second) if a.id in ours and b.id in theirs]
