"""Describe the metrics that a table can show: their titles, their meaning, and what affects their scores."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from experiments.analysis.scores import GEOMETRY
from experiments.analysis.studies import StudyResults
from experiments.records.data import TaskFacts
from experiments.records.run import Moment
from simcse_core.data.task_catalog import AVERAGES, AVERAGES_IN_WORDS, GROUPS, title_of

GROUP_IN_WORDS = {"sts": "the STS sets", "transfer": "the transfer tasks", "transfer_dev": "the transfer tasks' dev"}
NOT_SCORES = {"step": "the selected step", "seconds": "the seconds that a run took"}
WHEN_ON_DEV = {"dev": "", "last": " at the last step", "untrained": " before training"}
SHORT_TITLES = {"transfer_avg": "Avg", "transfer_dev_avg": "Transfer"}


@dataclass(frozen=True)
class Metric:
    """How to present one of the metrics that `scores_of` reads."""

    study: StudyResults
    name: str

    @property
    def title(self) -> str:
        """The heading of its column, which is short where the columns beside it explain it."""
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


def available_metrics(study: StudyResults) -> list[str]:
    """List the names that a pivot's `metric` and a layout's `metrics` can have."""
    secondary = [f"{study.record.dev_set}/{name}" for name in study.record.dev.scored_by.beside]
    return [*WHEN_ON_DEV, *secondary, *GEOMETRY, *study.tasks, *NOT_SCORES]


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
