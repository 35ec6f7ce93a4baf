"""The tables of a study's report.

To add a column, add a `Column` to `dev_columns`. It then appears in the terminal, in a notebook, on the page, and in
the study's .md, .tex and .csv files. A column reads each arm through `ArmResults`, in analysis/arms.py, whose means are
None where an arm has no score.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import mean

from experiments.analysis.arms import ArmResults
from experiments.analysis.rows import Row
from experiments.analysis.scores import scores_of
from experiments.analysis.studies import StudyResults
from experiments.analysis.untrained import scored_starts
from experiments.analysis.verdicts import NO_DIFFERENCE, Comparison, JudgedClaim
from experiments.config.latex_labels import checked_latex
from experiments.config.overrides import number_text
from experiments.records.study import Confirmation
from experiments.report.latex import escape, escape_letters
from experiments.report.metrics import metrics_of
from experiments.report.table import Table
from experiments.report.table_content import TableCell
from simcse_core.data.task_catalog import AVERAGES, STANDARD_TASKS, title_of
from simcse_core.errors import check_choice

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Column:
    """A column of a table that has a row for each arm."""

    title: str
    text: Callable[[ArmResults], str]  # what a reader sees
    values: Callable[[ArmResults], Row]  # what the CSV file has in its place, unrounded, by the CSV's column
    note: str = ""  # what the column means, for the caption
    metric: str | None = None  # the name that it gives `scores_of`, which is checked


def mean_column(title: str, metric: str, digits: int = 1, note: str = "", in_csv: str = "") -> Column:
    """Make a column of the mean over seeds of any metric that `scores_of` reads."""
    return Column(
        title,
        lambda arm: arm.score(metric).text(digits, with_sd=False),
        lambda arm: {in_csv or metric: arm.score(metric).mean},
        note,
        metric,
    )


def dev_columns(study: StudyResults) -> list[Column]:
    """List the columns of the main table, after the arms' labels. One that would say nothing is left out."""
    dev = study.record.dev_set
    about_dev = f"{metrics_of([study.record.dev])}, mean ± sd over seeds, at the checkpoint selected on this set"
    columns = [SEEDS, _score_column(dev, note=about_dev)]
    for metric in study.record.dev.scored_by.beside:
        columns.append(mean_column(metric, f"{dev}/{metric}", in_csv=f"{dev}/{metric} mean"))
    if any(arm.stopped_at for arm in study.arms):
        columns.append(WHEN_STOPPED)
    if search := study.record.confirms:
        columns.append(_search_column(search))
    if _is_published(study, dev):
        columns.append(_paper_column(dev, digits=1))
    if len({arm.record.steps for arm in study.arms if arm.record.steps}) > 1:
        columns.append(STEP)
    columns += [
        mean_column("Last", "last", note="the score at the last step", in_csv=f"{dev} last"),
        mean_column("Untrained", "untrained", note="the score before training", in_csv=f"{dev} untrained"),
        mean_column("Align", "alignment", digits=3, note="the selected checkpoint's alignment (lower is better)"),
        mean_column("Uniform", "uniformity", digits=2, note="that checkpoint's uniformity (lower is better)"),
    ]
    if len({arm.record.data.train.hash for arm in study.arms if arm.cells}) > 1:
        columns += [ROWS, EPOCHS]
    if any(arm.record.is_augmented for arm in study.finished):
        columns.append(CHANGED)
    return columns


def _checked_columns(study: StudyResults) -> list[Column]:
    """Refuse a column whose metric is unknown, since its dashes would read as scores that are missing."""
    columns = dev_columns(study)
    of_runs = dict.fromkeys(name for result in study.results for name in scores_of(result, study.record.dev_set))
    for column in columns:
        if of_runs and column.metric and column.metric not in (*STANDARD_TASKS, *AVERAGES):
            check_choice(f"The metric of the column {column.title}", column.metric, of_runs)
    return columns


def label_cell(study: StudyResults, arm: ArmResults, text: str) -> str | TableCell:
    """Make a cell of `text`, which is the arm's label with any additions. In LaTeX, its `latex` replaces that label."""
    name = arm.record.variant_of or ""
    plain, latex = study.record.labels.get(name), study.record.latex_labels.get(name)
    if not (plain and latex and text.startswith(plain)):
        return text
    try:
        checked = checked_latex(latex)  # again, since a stored study may come from someone else
    except ValueError as error:
        log.warning(f"{study.file_stem} shows the plain label of {name}. {error}")
        return text
    added = text.removeprefix(plain)
    return TableCell(text, text, latex=escape_letters(checked) + " " * added.startswith(" ") + escape(added))


def dev_table(study: StudyResults, with_untrained: bool = True) -> Table:
    """Make the main table: the scores on the dev set. A sweep has a column of labels for each key that varied."""
    columns = [column for column in _checked_columns(study) if with_untrained or column.title != "Untrained"]
    keys, rows = study.record.swept_keys, []
    for arm in study.arms:
        values = [value_label(arm.swept_value(key)) for key in keys]
        labels: Sequence[str | TableCell] = values or [label_cell(study, arm, arm.label)]
        rows.append([*labels, *(column.text(arm) for column in columns)])
    header = [*(keys or ["Arm"]), *(column.title for column in columns)]
    note = " ".join(f"{column.title}: {column.note}." for column in columns if column.note)
    return Table(header, rows, text_columns=len(keys) or 1, notes=[note])


def test_table(study: StudyResults) -> Table | None:
    """Make the table of scores on the test sets, with the paper's scores in a row below each arm's."""
    if not study.tasks:
        return None
    columns, rows = [SEEDS, *map(_score_column, study.tasks)], []
    for arm in study.arms:
        rows.append([label_cell(study, arm, arm.label), *(column.text(arm) for column in columns)])
        if any(task in arm.record.paper for task in study.tasks):
            rows.append(["  (paper)", "", *(_paper_column(task, digits=2).text(arm) for task in study.tasks)])
    for label, start in scored_starts(study).items():
        rows.append([label, *(column.text(start) for column in columns)])
    metrics = metrics_of(study.record.tests.values())
    note = f"{metrics}, mean ± sd over seeds. Each test set is scored once, at the checkpoint selected on dev."
    return Table(["Test sets", *(column.title for column in columns)], rows, notes=[note])


def arm_rows(study: StudyResults) -> list[Row]:
    """Return the unrounded values of both tables, one row an arm, for the CSV file and for W&B."""
    columns = _checked_columns(study)
    for task in study.tasks:
        columns.append(_score_column(task, counts_seeds=True))
        if _is_published(study, task):
            columns.append(_paper_column(task, digits=2))
    return [
        {"arm": arm.label} | {name: value for column in columns for name, value in column.values(arm).items()}
        for arm in study.arms
    ]


def value_label(value: float | str) -> str:
    return number_text(value) if isinstance(value, float) else value


def _score_column(task: str, note: str = "", counts_seeds: bool = False) -> Column:
    def text(arm: ArmResults) -> str:
        spread = arm.score(task)
        only_some_seeds = 0 < len(spread.values) < len(arm.results)
        return f"{spread.text()} (n={len(spread.values)})" if only_some_seeds else spread.text()

    def values(arm: ArmResults) -> Row:
        spread = arm.score(task)
        row: Row = {f"{task} mean": spread.mean, f"{task} sd": spread.sd}
        return row | {f"{task} seeds": len(spread.values)} if counts_seeds else row

    return Column(title_of(task), text, values, note)


def _search_column(search: Confirmation) -> Column:
    return Column(
        "In the search",
        lambda arm: "-" if (score := search.scores.get(arm.name)) is None else f"{score:.1f}",
        lambda arm: {"in the search": search.scores.get(arm.name)},
        note="the score on the search's own seeds, which for the winner is partly luck",
    )


def _is_published(study: StudyResults, task: str) -> bool:
    return any(task in arm.record.paper for arm in study.arms)


def _paper_column(task: str, digits: int) -> Column:
    return Column(
        "Paper",
        lambda arm: f"{arm.record.paper[task]:.{digits}f}" if task in arm.record.paper else "-",
        lambda arm: {f"{task} paper": arm.record.paper.get(task)},
    )


def _selected_steps(arm: ArmResults) -> str:
    if not (selected := arm.score("step").numbers):
        return "-"
    first, last = min(selected), max(selected)
    return f"{first} of {arm.record.steps}" if first == last else f"{first}-{last} of {arm.record.steps}"


def _share_changed(arm: ArmResults, of: str) -> float | None:
    """Return the share of "sentences" or of "words" that the arm's augmenter changed, if it has one."""
    if not (arm.results and arm.record.is_augmented):
        return None
    return mean(getattr(result.changed, of) for result in arm.results)


def _changed_text(arm: ArmResults) -> str:
    sentences, words = _share_changed(arm, "sentences"), _share_changed(arm, "words")
    return "-" if sentences is None else f"{sentences:.0%}/{words:.0%}"


SEEDS = Column(
    "Seeds",
    lambda arm: f"{len(arm.results)} ({arm.unfinished})" if arm.unfinished else str(len(arm.results)),
    lambda arm: {"seeds": len(arm.results), "gaps": arm.unfinished, "collapsed": arm.dev.values.count(None)},
)
WHEN_STOPPED = Column(
    "When stopped",
    lambda arm: "-" if arm.score_when_stopped is None else f"{arm.score_when_stopped:.1f}",
    lambda arm: {"stopped at": arm.stopped_at, "score when stopped": arm.score_when_stopped},
    note="a stopped point's best score up to that step, which is no final score",
)
STEP = Column(
    "Step",
    _selected_steps,
    lambda arm: {"selected step": arm.score("step").mean},
    note="the step of the selected checkpoint, and the steps trained",
)
ROWS = Column(
    "Rows",
    lambda arm: f"{arm.record.data.train.rows:,}" if arm.record.steps else "-",
    lambda arm: {"rows": arm.record.data.train.rows if arm.cells else None},
)
EPOCHS = Column(
    "Epochs",
    lambda arm: f"{arm.record.epochs:.2f}" if arm.record.steps else "-",
    lambda arm: {"epochs": arm.record.epochs if arm.record.steps else None},
)
CHANGED = Column(
    "Changed",
    _changed_text,
    lambda arm: {f"{of} changed": _share_changed(arm, of) for of in ("sentences", "words")},
    note="the share of sentences / of words that the augmenter changed, within the token limit",
)


def claim_table(claims: Sequence[JudgedClaim], names_claims: bool = True) -> Table:
    """Make a table with a row for each comparison. `names_claims` adds the claim to the first of its rows."""
    has_paper = any(c.paper_difference is not None for claim in claims for c in claim.comparisons)
    words = [*(["Claim", "On"] if names_claims else []), "Comparison", "Verdict", "Remark"]
    rows = []
    for claim in claims:
        for i, c in enumerate(claim.comparisons):
            row = ([claim.text, claim.basis] if i == 0 else ["", ""]) if names_claims else []
            row += [f"{c.higher} above {c.lower}", c.verdict, c.remark, claim.estimate(c), c.seeds_text, c.p_text]
            if has_paper:
                row += ["-" if c.paper_difference is None else f"{c.paper_difference:+.2f}", c.size or "-"]
            rows.append(row)
    header = [*words, "Difference [95%]", "Seeds", "p (Holm)", *(["Paper", "Size"] if has_paper else [])]
    return Table(header, rows, text_columns=len(words))


def short_claim_table(claims: Sequence[JudgedClaim]) -> Table:
    """Make a table of the comparisons that is narrow enough to print."""

    def verdict(c: Comparison) -> str:
        return f"within {c.margin:g} of zero" if c.verdict == NO_DIFFERENCE else c.verdict

    rows = [
        (f"{c.higher} above {c.lower} ({claim.basis})", claim.estimate(c), c.seeds_text, c.p_text, verdict(c))
        for claim in claims
        for c in claim.comparisons
    ]
    distinct = list(dict.fromkeys(rows))  # two claims may share a comparison
    return Table(["Comparison", "Difference [95%]", "Seeds", "p (Holm)", "Verdict"], distinct)
