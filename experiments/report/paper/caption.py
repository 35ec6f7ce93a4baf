"""A paper's caption, in two sentences: what the numbers are, and what the marks on them mean."""

from collections.abc import Sequence

from experiments.analysis.sentences import in_prose, span, training_of
from experiments.analysis.studies import StudyResults
from experiments.analysis.verdicts import quoted
from experiments.report.captions import set_for_all
from experiments.report.columns import Metric
from experiments.report.metrics import metrics_of
from experiments.report.paper.sheet import Entry, Panel, entries_in, is_tested
from simcse_core.data.task_catalog import AVERAGES

MOST_METRICS_NAMED = 2
DAGGER, TIMES_100 = "\u2020", " \u00d7 100"


def caption_of(study: StudyResults, panels: Sequence[Panel], best_in: str, about: str = "") -> str:
    """`about` follows the study's title."""
    record, entries = study.record, entries_in(panels)
    title = f"{record.title}{about}{' (outdated)' if study.is_outdated else ''}"
    setting = training_of(record, [entry.arm.record for entry in entries])
    if shared := set_for_all(record, [entry.arm.record for entry in entries]):
        setting += f" with {shared}"
    if record.is_tuned:
        setting += f", with {in_prose(record.tuned_keys)} tuned on dev"
    if record.is_demonstration:
        setting += ", in a demonstration on model-labelled data"
    first = f"{title}: {_measured(study, entries).replace(' x 100', TIMES_100)}, for {setting}{_seeds(entries)}."
    parts = [_bold(panels, best_in), _failed(entries), _trained_again(entries), _parentheses(study, entries)]
    marks = "; ".join(filter(None, parts))
    return f"{first} {marks[0].upper()}{marks[1:]}." if marks else first


def _measured(study: StudyResults, entries: Sequence[Entry]) -> str:
    names, tests = list(dict.fromkeys(entry.metric.name for entry in entries)), study.record.tests
    if len(names) > MOST_METRICS_NAMED and all(name in tests or name in AVERAGES for name in names):
        return f"{metrics_of(tests[name] for name in names if name in tests)} on the test sets"
    return in_prose(Metric(study, name).in_words for name in names)


def _seeds(entries: Sequence[Entry]) -> str:
    counts = [len(entry.metric.of(entry.arm).values) for entry in entries if not entry.arm.record.deterministic]
    if not counts:
        return ""
    return " (one seed per score)" if max(counts) == 1 else f" (mean ± sd over {span(counts)} seeds)"


def _bold(panels: Sequence[Panel], best_in: str) -> str | None:
    ranked = [entry for entry in entries_in(panels) if entry.standing]
    if not ranked:
        return None
    within = []
    if best_in == "column" or len({entry.metric.name for entry in ranked}) > 1:
        within.append("column")
    if best_in != "table" and len(panels) > 1:
        within.append("block")
    best = f"bold marks the best of each {in_prose(within)}" if within else "bold marks the best"
    if not is_tested(panels):
        return f"{best}, which was not tested against the others"
    untested = (
        f" ({DAGGER}: not tested, as with one seed)" if any(entry.standing == "untested" for entry in ranked) else ""
    )
    return f"{best} and those that a test paired by seed cannot tell from it at 5%{untested}"


def _failed(entries: Sequence[Entry]) -> str | None:
    arms = [quoted(entry.arm.label) for entry in entries if entry.arm.has_failed_seeds]
    return f"failed seeds are left out of {in_prose(arms)}, which may flatter" if arms else None


def _trained_again(entries: Sequence[Entry]) -> str | None:
    repeated = {task for entry in entries for result in entry.arm.results for task in result.from_a_repeat} - {"model"}
    if not any(entry.metric.name in repeated or (repeated and entry.metric.name in AVERAGES) for entry in entries):
        return None
    return "some test scores are from a second training of the same seed"


def _parentheses(study: StudyResults, entries: Sequence[Entry]) -> str | None:
    record = study.record
    if all(entry.papers is None for entry in entries):
        return None
    if not record.cites_simcse:
        return "published results, from their authors' own settings, are in parentheses"
    return f"in parentheses are the full-scale results of Gao, Yao and Chen (2021, {record.source}), from one seed"
