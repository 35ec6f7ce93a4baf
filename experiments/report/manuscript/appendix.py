"""The appendix, which follows section C of ACL's Responsible NLP Research checklist: computational experiments.

It gives what the run folders record, and says where they record nothing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from experiments.analysis.costs import Spent, spent_on
from experiments.analysis.sentences import in_prose
from experiments.analysis.studies import StudyResults
from experiments.records.hashing import ascii_slug
from experiments.records.run import Result
from experiments.report import metrics
from experiments.report.content import VERDICT_METHOD, Content, code_line
from experiments.report.latex import escape
from experiments.report.manuscript import resources, searches, settings
from experiments.report.table import Table

STUDIES_BETWEEN_FLUSHES = 8  # LaTeX can hold only so many tables that wait for a place
INTRODUCTION = (
    "This appendix follows section C of ACL's Responsible NLP Research checklist. A study compares some arms, each of "
    "which is a named set of settings, and a run is one arm at one seed. Settings are named as in simcse-ablations."
)
ABOUT_SELECTION = (
    "Training uses AdamW. Every eval.every steps, and at its last, a run is scored on its dev set. The checkpoint that "
    "is best there is selected, and only that one is scored on any test set."
)
ABOUT_MEANS = (
    "A score is the mean over an arm's seeds, and never the best seed's. After ± comes their sample standard "
    "deviation; a score without one is a single run. A score on a dev set is that of the checkpoint which this set "
    "selected, and so is optimistic."
)
ABOUT_BASELINES = (
    "Against a baseline, an arm is \u201cbetter\u201d or \u201cworse\u201d by the same test, corrected over the arms. "
    "An interval is Student's, from the variance over seeds and that over bootstrap resamples of the items."
)
ABOUT_METRICS = {
    "similarity": "Spearman's correlation is SciPy's, between gold scores and cosines, over all the pairs of a set.",
    "pairs": "Average precision and AUC rank the pairs by their cosines.",
    "retrieval": "nDCG@10, MRR@10 and recall@10 rank all the documents by their cosines with the query.",
}
UNKNOWN = (
    "The runs record nothing of: the licences of the models, or of any data for which the table gives none; the "
    "data's language, origin and personal content; the machines' memory and energy use; and any experiments or "
    "choices by hand outside these studies."
)


def latex_of(contents: Sequence[Content]) -> str:
    """Write the appendix as one section, which needs only booktabs."""
    studies = [content.study for content in contents]
    spent = spent_on(studies)
    results = [result for runs in spent.finished.values() for result in runs]
    parts = {
        "Parameters, budget and infrastructure (C1)": _budget(studies, spent),
        "Setup and search for hyperparameters (C2)": _setup(contents),
        "Descriptive statistics (C3)": _statistics(contents),
        "Packages (C4)": _packages(studies, results),
        "Data, and what is not recorded": _with_table(
            resources.data_table(studies), "data", "lists the data, with its credit.", UNKNOWN
        ),
    }
    lines = [r"\section{Computational experiments}\label{sec:experiments}", r"\begingroup\raggedright\parindent=1em"]
    lines.append(escape(INTRODUCTION))
    for title, part in parts.items():
        lines += [rf"\subsection{{{title}}}", *part]
    return "\n\n".join([*lines, "\\par\\endgroup\n"])


def title_among(contents: Sequence[Content], content: Content) -> str:
    """Return a study's title, with the name of its files if another table has the same title."""
    title = content.study.record.title
    is_shared = sum(other.study.record.title == title for other in contents) > 1
    return f"{title} ({content.study.file_stem})" if is_shared else title


def _with_table(table: Table, name: str, *sentences: str) -> list[str]:
    """Write a paragraph that opens with the table's number, and then the table."""
    label = f"tab:appendix-{ascii_slug(name)}"
    return [rf"Table~\ref{{{label}}} {escape(' '.join(sentences))}", replace(table, latex_label=label).latex()]


def _budget(studies: Sequence[StudyResults], spent: Spent) -> Iterator[str]:
    yield from _with_table(resources.model_table(studies), "models", "gives the size of each model.")
    runs = [result for own in spent.finished.values() for result in own]
    sentences = [
        f"gives the hardware. These studies and their searches have {len(runs):,} distinct finished runs, which took "
        f"{resources.hours_text(resources.device_seconds(runs))} hours of a CPU's or a GPU's time in all."
    ]
    if spent.stopped:
        hours = resources.hours_text(spent.seconds_of_stopped)
        sentences.append(f"Another {spent.stopped:,} were stopped early, after an estimated {hours} hours of training.")
    if spent.failed:
        sentences.append(f"Failed runs are not counted ({spent.failed:,}).")
    if lacking := [s.record.title for s in studies if (s.record.tuning or s.record.confirms) and not s.search]:
        sentences.append(f"The search is not among these results, and so is not counted, for: {in_prose(lacking)}.")
    yield from _with_table(resources.machine_table(spent), "machines", *sentences)


def _setup(contents: Sequence[Content]) -> Iterator[str]:
    usual = settings.usual_settings([content.study for content in contents])
    yield escape(ABOUT_SELECTION)
    about = "gives the settings that hold unless a study's own table gives others."
    yield from _with_table(settings.usual_table(usual), "settings", about)
    for count, content in enumerate(contents, 1):
        study, title = content.study, title_among(contents, content)
        table, sentences = settings.arm_table(study, title, usual), searches.how_it_was_searched(study)
        paragraph, source = _with_table(
            table, f"of-{study.file_stem}", "gives each arm's seeds and settings.", *sentences
        )
        yield rf"\paragraph{{{escape(title)}.}} {paragraph}"
        for command in content.command.splitlines():
            yield rf"\smallskip\noindent{{\footnotesize\ttfamily {escape(command).replace('--', '-{}-')}\par}}"
        yield source
        if count % STUDIES_BETWEEN_FLUSHES == 0:
            yield r"\clearpage"


def _statistics(contents: Sequence[Content]) -> Iterator[str]:
    yield escape(ABOUT_MEANS)
    if judged := [content.study.record for content in contents if content.claims]:
        margins = in_prose(f"{margin:g}" for margin in sorted(record.margin for record in judged))
        yield escape(
            f"{VERDICT_METHOD} {ABOUT_BASELINES} Unless a claim has its own, the margin in points is {margins}."
        )


def _packages(studies: Sequence[StudyResults], results: Sequence[Result]) -> Iterator[str]:
    tasks = [task for study in studies for task in (study.record.dev, *study.record.tests.values())]
    kinds = {task.kind for task in tasks}
    sentences = [
        "gives the versions of the packages. Models and their tokenizers are loaded with transformers or "
        "sentence-transformers. Training and scoring are those of simcse-ablations.",
        *(text for kind, text in ABOUT_METRICS.items() if kind in kinds),
        *metrics.notes_on(tasks),
        f"{code_line(results)}.",
    ]
    if any(study.record.is_search for one in studies for study in (one, one.search) if study):
        sentences.append("Optuna's version is not recorded.")
    yield from _with_table(resources.package_table(results), "packages", *sentences)
