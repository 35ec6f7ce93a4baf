"""A metric of one run, and its values over bootstrap resamples that all runs of a study share."""

import numpy as np

from experiments.analysis.resamples import Resamples
from experiments.analysis.scores import Spread
from experiments.analysis.studies import StudyResults
from experiments.records.run import Moment, Result
from simcse_core.data.task_catalog import AVERAGES
from simcse_core.seeding import stream_seed

GEOMETRY = ("alignment", "uniformity")
ON_DEV = ("dev", *GEOMETRY)  # the metrics that each stored checkpoint has


class Measure:
    """A metric is one of `ON_DEV`, a task, an average such as "avg", or "tests" for the mean of the study's own."""

    def __init__(self, study: StudyResults) -> None:
        self.study = study
        self._resamples: dict[str, Resamples] = {}
        self._arrays: dict[str, dict[str, np.ndarray]] = {}
        self._resampled: dict[tuple[str, str, Moment], np.ndarray] = {}

    def _tasks(self, metric: str) -> list[str]:
        return {**AVERAGES, "tests": self.study.record.tasks}.get(metric, [metric])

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
        if metric in (*AVERAGES, "tests"):
            return np.mean([self.resampled(result, task, at) for task in self._tasks(metric)], 0)
        if (key := (result.id, metric, at)) not in self._resampled:
            self._resampled[key] = self._resample(result, metric, at)
        return self._resampled[key]

    def items_behind(self, result: Result, metric: str) -> int:
        """Of an average, those of its smallest task."""
        return min(items.items_behind(metric) for items in self._all_resamples(result, metric))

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
