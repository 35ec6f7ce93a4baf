"""A metric of one run, and its values over bootstrap resamples that all runs of a study share."""

from dataclasses import dataclass

import numpy as np

from experiments.analysis import stats
from experiments.analysis.spread import Spread
from experiments.analysis.studies import StudyResults
from experiments.records.run import Moment, Result
from simcse_core.data.tasks import TEST_TASKS
from simcse_core.seeding import stream_seed

GEOMETRY = ("alignment", "uniformity")
ON_DEV = ("dev", *GEOMETRY)  # the metrics that each stored checkpoint has


@dataclass(frozen=True)
class Resamples:
    """Of one set of scored pairs."""

    counts: np.ndarray  # [resamples, pairs]
    gold_ranks: np.ndarray  # [resamples, pairs]
    close: np.ndarray  # [pairs]: those that count for alignment


class Measure:
    """A metric is one of `ON_DEV`, a test set, "avg" of the seven, or "tests" for the mean of the study's own."""

    def __init__(self, study: StudyResults) -> None:
        self.study = study
        self._resamples: dict[str, Resamples] = {}
        self._arrays: dict[str, dict[str, np.ndarray]] = {}
        self._resampled: dict[tuple[str, str, Moment], np.ndarray] = {}

    def _tasks(self, metric: str) -> list[str]:
        return {"avg": TEST_TASKS, "tests": self.study.record.tasks}.get(metric, [metric])

    def is_scored(self, result: Result, metric: str) -> bool:
        if metric in ON_DEV:
            return True
        tasks = self._tasks(metric)
        return bool(tasks) and all(task in result.data.tests for task in tasks)

    def can_resample(self, result: Result, metric: str, at: Moment) -> bool:
        """Not if the checkpoint's arrays were left out, as a slim copy may have done."""
        return metric not in ON_DEV or f"{at}.predictions" in self._arrays_of(result)

    def value(self, result: Result, metric: str, at: Moment) -> float | None:
        if metric in ON_DEV:
            return getattr(result.at(at), metric)
        return Spread([result.scores[task] for task in self._tasks(metric)]).mean

    def resampled(self, result: Result, metric: str, at: Moment) -> np.ndarray:
        if metric in ("avg", "tests"):
            return np.mean([self.resampled(result, task, at) for task in self._tasks(metric)], 0)
        if (key := (result.id, metric, at)) not in self._resampled:
            self._resampled[key] = self._resample(result, metric, at)
        return self._resampled[key]

    def _resample(self, result: Result, metric: str, at: Moment) -> np.ndarray:
        arrays, pairs = self._arrays_of(result), self._resamples_of(result, "dev" if metric in ON_DEV else metric)
        if metric == "uniformity":
            return stats.resampled_uniformity(arrays[f"{at}.closeness"], pairs.counts)
        if metric == "alignment":
            return stats.resampled_alignment(arrays[f"{at}.predictions"], pairs.close, pairs.counts)
        predictions = arrays[f"{at}.predictions" if metric == "dev" else f"{metric}.predictions"]
        return stats.resampled_spearman(predictions, pairs.gold_ranks, pairs.counts)

    def _resamples_of(self, result: Result, task: str) -> Resamples:
        if task not in self._resamples:
            stored = self.study.archive.gold(result.data.dev if task == "dev" else result.data.tests[task])
            gold = np.array(stored.gold)
            counts = stats.resample_counts(len(gold), np.random.default_rng(stream_seed(0, task)))
            self._resamples[task] = Resamples(counts, stats.centred_ranks(gold, counts), gold > stored.threshold)
        return self._resamples[task]

    def _arrays_of(self, result: Result) -> dict[str, np.ndarray]:
        if result.id not in self._arrays:
            self._arrays[result.id] = self.study.archive.folder_of(result).arrays()
        return self._arrays[result.id]
