"""Say which metric a table's numbers are, and what bears on the scores of a task."""

from collections import defaultdict
from collections.abc import Iterable

from experiments.analysis.studies import StudyResults
from experiments.records.data import TaskFacts
from simcse_core.data.task_catalog import GROUPS, title_of

GROUP_IN_WORDS = {"sts": "the STS sets", "transfer": "the transfer tasks", "transfer_dev": "the transfer tasks' dev"}


def metrics_of(tasks: Iterable[TaskFacts]) -> str:
    """Such as "Spearman x 100", or "Spearman (STS-B dev) and nDCG@10 (faq) x 100"."""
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
        notes.append("For the accuracy on pairs, each tenth gets the threshold that is best on the others.")
    return notes


def cut_texts(study: StudyResults) -> list[str]:
    """For each task with texts too long for a model, and for each of the user's own."""
    lines = []
    for name, facts in ({study.record.dev_set: study.record.dev} | study.record.tests).items():
        cuts = [result.cut[name] for result in study.results if name in result.cut]
        counts = dict.fromkeys(f"{cut.texts:,} at {cut.at_tokens} tokens" for cut in cuts)
        if counts or (facts.is_own and any(name in result.scores for result in study.results)):
            lines.append(f"Texts of {title_of(name)} cut at the model's length limit: {' / '.join(counts) or 'none'}.")
    return lines
