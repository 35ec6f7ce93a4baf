"""A study's tables, for the terminal and for every format of the report."""

from collections.abc import Sequence
from statistics import mean

from experiments.analysis.arms import ArmResults
from experiments.analysis.scores import Spread
from experiments.analysis.studies import StudyResults
from experiments.analysis.verdicts import Judged
from experiments.report.table import Table
from simcse_core.data.task_catalog import title_of
from simcse_core.seeding import steps_per_epoch

Column = tuple[str, list[str]]  # its name, and a cell for each arm

COLUMN_NOTES = {
    "Step": "the selected one, of those taken",
    "Changed": "the share of sentences / of words, within the token limit",
}


def main_table(study: StudyResults, with_untrained: bool = False) -> Table:
    """The scores on the dev set. A column that would say the same of every arm is left out."""
    arms, dev, runnable = study.arms, study.record.dev_set, [arm.record for arm in study.arms if arm.cells]
    labels = _label_columns(study)
    columns = [*labels, ("Seeds", [_seeds(arm) for arm in arms]), (title_of(dev), [arm.dev.text() for arm in arms])]
    for metric in study.record.dev.scored_by.beside:
        columns.append((metric, [_beside_dev(arm, metric) for arm in arms]))
    if any(dev in arm.record.paper for arm in arms):
        columns.append(("Paper", [_paper(arm, dev, digits=1) for arm in arms]))
    if len({arm.steps for arm in runnable if arm.steps}) > 1:
        columns.append(("Step", [_step(arm) for arm in arms]))
    columns.append(("Last", [arm.at("last", "dev").text(with_sd=False) for arm in arms]))
    if with_untrained:
        columns.append(("Untrained", [arm.at("start", "dev").text(with_sd=False) for arm in arms]))
    columns.append(("Align", [arm.at("best", "alignment").text(3, with_sd=False) for arm in arms]))
    columns.append(("Uniform", [arm.at("best", "uniformity").text(2, with_sd=False) for arm in arms]))
    if len({arm.data.train.hash for arm in runnable}) > 1:
        columns += [("Rows", [_rows(arm) for arm in arms]), ("Epochs", [_epochs(arm) for arm in arms])]
    if any(arm.record.is_augmented for arm in study.finished):
        columns.append(("Changed", [_changed(arm) for arm in arms]))
    rows = [list(row) for row in zip(*(cells for _, cells in columns), strict=True)]
    return Table([name for name, _ in columns], rows, text_columns=len(labels))


def column_notes(table: Table) -> list[str]:
    return [f"{name}: {meaning}." for name, meaning in COLUMN_NOTES.items() if name in table.header]


def test_table(study: StudyResults) -> Table | None:
    """The scores on the test sets, each arm's above the paper's."""
    if not study.tasks:
        return None
    rows = []
    for arm in study.arms:
        rows.append([arm.label, _seeds(arm), *(_test_score(arm, task) for task in study.tasks)])
        if any(task in arm.record.paper for task in study.tasks):
            rows.append(["  (paper)", "", *(_paper(arm, task, digits=2) for task in study.tasks)])
    return Table(["Test sets", "Seeds", *map(title_of, study.tasks)], rows)


def claim_table(claims: Sequence[Judged]) -> Table:
    header = ["Claim", "On", "Comparison", "Verdict", "Remark", "Difference [95%]", "Seeds", "p (Holm)"]
    header += ["Paper", "Size"]
    rows = []
    for claim in claims:
        about = [claim.text, claim.basis]  # on its first row only
        for c in claim.comparisons:
            compared = f"{c.higher} above {c.lower}"
            papers = "-" if c.paper_difference is None else f"{c.paper_difference:+.2f}"
            numbers = [claim.estimate(c), c.seeds_text, c.p_text, papers, c.size or "-"]
            rows.append([*about, compared, c.verdict, c.remark, *numbers])
            about = ["", ""]
    if all(c.paper_difference is None for claim in claims for c in claim.comparisons):
        header, rows = header[:-2], [row[:-2] for row in rows]
    return Table(header, rows, text_columns=5)


def comparisons_table(claim: Judged) -> Table:
    """Of one claim, which then goes without saying."""
    whole = claim_table([claim])
    return Table(whole.header[2:], [row[2:] for row in whole.rows], whole.text_columns - 2)


def value_label(value: float | str) -> str:
    return f"{value:.10g}" if isinstance(value, float) else value


def _label_columns(study: StudyResults) -> list[Column]:
    """A sweep has a column for each key that varied."""
    if keys := study.record.swept_keys:
        return [(key, [value_label(arm.swept_value(key)) for arm in study.arms]) for key in keys]
    return [("Arm", [arm.label for arm in study.arms])]


def _paper(arm: ArmResults, task: str, digits: int) -> str:
    return f"{arm.record.paper[task]:.{digits}f}" if task in arm.record.paper else "-"


def _beside_dev(arm: ArmResults, metric: str) -> str:
    return Spread([result.best.beside.get(metric) for result in arm.results]).text(with_sd=False)


def _seeds(arm: ArmResults) -> str:
    return f"{len(arm.results)} ({arm.gaps})" if arm.gaps else str(len(arm.results))


def _test_score(arm: ArmResults, task: str) -> str:
    spread = arm.score(task)
    only_some_seeds = 0 < len(spread.values) < len(arm.results)
    return f"{spread.text()} (n={len(spread.values)})" if only_some_seeds else spread.text()


def _step(arm: ArmResults) -> str:
    if not (selected := arm.at("best", "step").numbers):
        return "-"
    first, last = min(selected), max(selected)
    return f"{first} of {arm.record.steps}" if first == last else f"{first}-{last} of {arm.record.steps}"


def _rows(arm: ArmResults) -> str:
    return f"{arm.record.data.train.rows:,}" if arm.record.steps else "-"


def _epochs(arm: ArmResults) -> str:
    record = arm.record
    if not record.steps:
        return "-"
    return f"{record.steps / steps_per_epoch(record.data.train.rows, record.settings['train.batch_size']):.2f}"


def _changed(arm: ArmResults) -> str:
    if not (arm.results and arm.record.is_augmented):
        return "-"
    sentences = mean(result.changed.sentences for result in arm.results)
    return f"{sentences:.0%}/{mean(result.changed.words for result in arm.results):.0%}"
