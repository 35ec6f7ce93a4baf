"""Describe the metrics that a table can show: their titles, their meaning, and what affects their scores."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from experiments.analysis.arms import ArmResults
from experiments.analysis.claims import judged_on
from experiments.analysis.comparing import Measure
from experiments.analysis.costs import Costs
from experiments.analysis.scores import GEOMETRY, Spread
from experiments.analysis.studies import StudyResults
from experiments.records.data import TaskFacts
from experiments.records.run import Moment
from simcse_core.data.task_catalog import AVERAGES, AVERAGES_IN_WORDS, GROUPS, title_of

GROUP_IN_WORDS = {"sts": "the STS sets", "transfer": "the transfer tasks", "transfer_dev": "the transfer tasks' dev"}
NOT_SCORES = {"step": "the selected step", "seconds": "the seconds that a run took"}
WHEN_ON_DEV = {"dev": "", "last": " at the last step", "untrained": " before training"}
SHORT_TITLES = {"transfer_avg": "Avg", "transfer_dev_avg": "Transfer", "tests": "Test avg"}
COSTS = {"cost": "the time to train one seed", "tuning": "the time of the search for an arm's settings"}
SECONDS_IN = {"h": 3600, "min": 60, "s": 1}


@dataclass(frozen=True)
class Metric:
    """How to present one of the metrics that `scores_of` reads, the mean of the "tests", or one of the `COSTS`."""

    study: StudyResults
    name: str

    def spread(self, arm: ArmResults) -> Spread:
        """Return the arm's values, seed by seed. A cost has one value, or none if it is not known."""
        if self.is_a_cost:
            seconds = self._seconds(arm) if arm.results else None
            return Spread([] if seconds is None else [seconds / SECONDS_IN[self._unit]])
        if self.name == "tests":
            measure = Measure(self.study)
            return Spread(
                [measure.value(run, "tests", "best") for run in arm.results if measure.is_scored(run, "tests")]
            )
        return arm.score(self.name)

    @property
    def is_a_cost(self) -> bool:
        return self.name in COSTS and self.name not in (self.study.record.dev_set, *self.study.record.tasks)

    @cached_property
    def costs(self) -> Costs:
        return Costs(self.study)

    def _seconds(self, arm: ArmResults) -> float | None:
        return self.costs.of_one_run(arm) if self.name == "cost" else self.costs.of_tuning(arm)

    @cached_property
    def _unit(self) -> str:
        """The largest unit of time in which the cheapest trained arm has two significant digits."""
        least = min(filter(None, map(self._seconds, self.study.finished)), default=0.0)
        return next((unit for unit, seconds in SECONDS_IN.items() if least >= seconds), "s")

    @property
    def title(self) -> str:
        """The heading of its column, which is short where the columns beside it explain it."""
        if self.is_a_cost:
            return f"{self.name.capitalize()} ({self._unit})"
        if self.name == "dev":
            return title_of(self.study.record.dev_set)
        if self.name in (*WHEN_ON_DEV, *GEOMETRY, *NOT_SCORES):
            return self.name.capitalize()
        if self.name == "transfer_avg" and "avg" in self.study.tasks:
            return title_of(self.name)
        return SHORT_TITLES.get(self.name) or title_of(self.name)

    @property
    def in_words(self) -> str:
        """Its meaning, for a caption, such as "Spearman x 100 on STS-B dev"."""
        name, record, dev = self.name, self.study.record, title_of(self.study.record.dev_set)
        if name in WHEN_ON_DEV:
            return f"{metrics_of([record.dev])} on {dev}{WHEN_ON_DEV[name]}"
        if name in GEOMETRY:
            return f"{name} on {dev} (lower is better)"
        if name in NOT_SCORES:
            return NOT_SCORES[name]
        if self.is_a_cost:
            return COSTS[name]
        if name == "tests":
            on = title_of(record.tasks[0]) if len(record.tasks) == 1 else f"the mean of {len(record.tasks)} test sets"
            return f"{metrics_of(record.tests.values())} on {on}"
        if name in AVERAGES:
            return f"{metrics_of(record.tests[task] for task in AVERAGES[name])} over {AVERAGES_IN_WORDS[name]}"
        if name in record.tests:
            return f"{metrics_of([record.tests[name]])} on {title_of(name)}"
        task, _, secondary = name.rpartition("/")
        return f"{secondary} x 100 on {title_of(task)}"

    @property
    def digits(self) -> int:
        return {"alignment": 3, "uniformity": 2, "step": 0, "seconds": 0}.get(self.name, 1)

    @property
    def tested_as(self) -> tuple[str, Moment] | None:
        """The metric and checkpoint to give `Comparer`. None if no predictions are stored to test it with."""
        if self.name == "last":
            return "dev", "last"
        if self.name in ("dev", *GEOMETRY, *AVERAGES, *self.study.record.tests):
            return self.name, "best"
        return None


def deciding_metric(study: StudyResults) -> Metric:
    """Return the metric that judges the arms: dev, unless it chose their settings or the claims are on test sets."""
    record = study.record
    claimed = [claim.metric for claim in record.claims if claim.metric not in GEOMETRY] or ["dev"]
    judged = [judged_on(record, metric, "best")[0] for metric in claimed]
    return Metric(study, "dev" if "dev" in judged else judged[0])


def available_metrics(study: StudyResults) -> list[str]:
    """List the names that a pivot's `metric` and a layout's `metrics` can have."""
    secondary = [f"{study.record.dev_set}/{name}" for name in study.record.dev.scored_by.beside]
    return [
        *WHEN_ON_DEV,
        *secondary,
        *GEOMETRY,
        *study.tasks,
        *NOT_SCORES,
        *(cost.name for cost in cost_metrics(study)),
    ]


def cost_metrics(study: StudyResults) -> list[Metric]:
    """Return the columns that give an arm's price: one run, and its tuning if the study has any."""
    metrics = [Metric(study, name) for name in COSTS if name == "cost" or study.record.is_tuned]
    return [metric for metric in metrics if metric.is_a_cost]


def about_costs(metrics: Sequence[Metric]) -> str | None:
    """Say what the costs among these metrics count, and on which machine."""
    shown = {metric.name: metric for metric in metrics if metric.is_a_cost}
    if not shown or not (costs := next(iter(shown.values())).costs).machine:
        return None
    study, meanings = costs.study, "; ".join(f"{name} is {COSTS[name]}" for name in shown)
    how = "steps times the median wall time of a step in an arm's fastest run, without scoring"
    sentences = [f"{meanings.capitalize()}: {how}, on {costs.machine}."]
    if count := costs.runs_elsewhere:
        sentences.append(f"The times of runs on other hardware or thread counts are left out ({count}).")
    if "tuning" not in shown and study.record.is_tuned:
        sentences.append("Tuning is not included.")
    elif "tuning" in shown and not (study.search or study.record.grid):
        sentences.append("The search is not among these results, so its time is not known.")
    elif "tuning" in shown and study.search and any(point.stopped_at for point in study.search.variants):
        sentences.append("A point that was stopped early counts for the steps that it took.")
    if any(arm.record.data.post for arm in study.finished):
        sentences.append("Fitting whitening or a flow is not counted.")
    return " ".join(sentences)


def metrics_of(tasks: Iterable[TaskFacts]) -> str:
    """Name the tasks' metrics, as in "Spearman x 100", or "Spearman (STS-B dev) and nDCG@10 (faq) x 100"."""
    by_metric = defaultdict(list)
    for task in tasks:
        by_metric[task.scored_by.metric].append(task.name)
    if len(by_metric) == 1:
        return f"{next(iter(by_metric))} x 100"
    return " and ".join(f"{metric} ({_in_words(names)})" for metric, names in by_metric.items()) + " x 100"


def _in_words(names: list[str]) -> str:
    for group, own in GROUPS.items():
        if set(own) <= set(names):
            names = [GROUP_IN_WORDS[group], *(name for name in names if name not in own)]
    return ", ".join(map(title_of, names))


def notes_on(tasks: Iterable[TaskFacts]) -> list[str]:
    kinds, notes = {task.kind for task in tasks}, []
    if "classification" in kinds:
        notes.append("A classification task is scored by a logistic regression on frozen embeddings, as in SentEval.")
    if "pairs" in kinds:
        notes.append("Accuracy on pairs is cross-validated: each tenth uses the threshold that is best on the rest.")
    return notes


def cut_texts(study: StudyResults) -> list[str]:
    """Count the texts that were too long for the model, in each task that has any and in each of the user's own."""
    lines = []
    for name, facts in ({study.record.dev_set: study.record.dev} | study.record.tests).items():
        cuts = [result.cut[name] for result in study.results if name in result.cut]
        counts = dict.fromkeys(f"{cut.texts:,} at {cut.at_tokens} tokens" for cut in cuts)
        if counts or (facts.is_own and any(name in result.scores for result in study.results)):
            lines.append(f"Texts of {title_of(name)} cut at the model's length limit: {' / '.join(counts) or 'none'}.")
    return lines
