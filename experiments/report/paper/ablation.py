"""The ablation table: each arm's score, its difference from the baseline, and its cost.

It tests nothing itself. Every difference, interval and mark is read from the claims that the report has judged.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from experiments.analysis.arms import ArmResults
from experiments.analysis.claims import AGAINST_A_BASELINE, OF_A_CLAIM, arms_against
from experiments.analysis.comparing import Comparer
from experiments.analysis.sentences import in_prose
from experiments.analysis.studies import StudyResults
from experiments.analysis.untrained import untrained_of
from experiments.analysis.verdicts import Comparison, JudgedClaim
from experiments.config.specs import UNTRAINED
from experiments.records.hashing import ascii_slug
from experiments.report import cautions
from experiments.report.metrics import Metric, cost_metrics
from experiments.report.paper.score_table import label_of, score_cell, score_table
from experiments.report.study_tables import label_cell
from experiments.report.table import Table
from experiments.report.table_content import Block, TableCell
from experiments.report.writers import DAGGER

DELTA = "\u0394"
ByArm = dict[str, tuple[Comparison, int]]  # an arm's comparison with the baseline, and the digits to show of it


def ablation_table(study: StudyResults, claims: Sequence[JudgedClaim]) -> Table | None:
    """Make the table, if the claims set every other arm against one. Of several such arms, the last is the baseline."""
    if not (found := _against_one_arm(study, claims)):
        return None
    name, by_metric = found
    others = _judged_against(study, name)
    baseline = _row_of_baseline(study, name, others)
    beside = [*([] if baseline else ["untrained"]), *([] if "dev" in by_metric else ["dev"])]
    metrics, costs = [Metric(study, name) for name in (*beside, *by_metric)], cost_metrics(study)

    def row_of(arm: ArmResults) -> list[str | TableCell]:
        row = [label_cell(study, arm, label_of(study, arm, study.record.tuned_keys))]
        for metric in metrics:
            row.append(replace(score_cell(arm, metric), published=""))
            if metric.name in by_metric:
                row += [TableCell("", None)] * 2 if arm is baseline else _difference(*by_metric[metric.name][arm.name])
        return [*row, *(score_cell(arm, cost) for cost in costs)]

    header = ["Arm"]
    for metric in metrics:
        header += [metric.title, DELTA, "95% interval"] if metric.name in by_metric else [metric.title]
    header += [cost.title for cost in costs]
    blocks = [Block(header, [row_of(arm) for arm in (baseline, *others) if arm])]
    table = score_table(Comparer(study), blocks, None, "", f"tab:{ascii_slug(study.file_stem)}-ablation")
    shown = [of_arms[arm.name][0] for of_arms in by_metric.values() for arm in others]
    sentences = _about_differences(study, baseline, shown)
    if name == UNTRAINED and "dev" in by_metric:
        sentences.append("The dev set also chose each trained arm's checkpoint, and so favours it.")
    return replace(table, notes=[*table.notes, " ".join(sentences)])


def _against_one_arm(study: StudyResults, claims: Sequence[JudgedClaim]) -> tuple[str, dict[str, ByArm]] | None:
    """Find the baseline's name, and the other arms' comparisons with it on each metric that has them all.

    A claim of several comparisons does not count, since those are not corrected for their number.
    """
    by_baseline: dict[str, dict[str, ByArm]] = defaultdict(lambda: defaultdict(dict))
    alone = [claim for claim in claims if len(claim.comparisons) == 1 and claim.measured[1] == "best"]
    for claim in alone:  # a later verdict replaces an earlier one, so those against a named baseline stand
        [comparison], metric = claim.comparisons, claim.measured[0]
        if metric == "tests" and len(study.record.tasks) == 1:
            [metric] = study.record.tasks
        by_baseline[comparison.arms[1]][metric][comparison.arms[0]] = comparison, claim.digits
    for name in dict.fromkeys(claim.comparisons[0].arms[1] for claim in reversed(alone)):
        others = {arm.name for arm in _judged_against(study, name)}
        whole = {metric: of_arms for metric, of_arms in by_baseline[name].items() if others <= of_arms.keys()}
        if others and whole and name in (UNTRAINED, *(arm.name for arm in study.finished)):
            return name, whole
    return None


def _judged_against(study: StudyResults, baseline: str) -> list[ArmResults]:
    return [arm for arm in arms_against(study, baseline) if arm.results]


def _row_of_baseline(study: StudyResults, name: str, others: Sequence[ArmResults]) -> ArmResults | None:
    """The untrained model has no row if the arms started from several, or if only their step 0 was scored."""
    if name != UNTRAINED:
        return next(arm for arm in study.finished if arm.name == name)
    starts = [untrained_of(study, arm) for arm in others]
    cells = {cell.id for start in starts for cell in start.record.cells}
    is_one_row = starts[0] in study.arms or (len(cells) == 1 and not starts[0].is_step_zero)
    return starts[0] if is_one_row else None


def _difference(comparison: Comparison, digits: int) -> list[TableCell]:
    signed, nothing = f"+.{digits}f", TableCell("-", None)
    if comparison.mean is None:
        return [nothing, nothing]
    gap = TableCell(f"{comparison.mean:{signed}}", comparison.mean)
    if comparison.difference is None:
        return [replace(gap, has_dagger=True), nothing]
    low, high = comparison.difference.interval
    is_significant = comparison.verdict in (*OF_A_CLAIM, *AGAINST_A_BASELINE)
    return [replace(gap, has_star=is_significant), TableCell.of(f"[{low:{signed}}, {high:{signed}}]")]


def _about_differences(
    study: StudyResults, baseline: ArmResults | None, comparisons: Sequence[Comparison]
) -> list[str]:
    against = "the baseline in the first row" if baseline else "the model that the arm started from"
    is_paired = baseline and not baseline.record.deterministic
    sentences = [f"{DELTA} is the difference from {against}{', paired by seed' if is_paired else ''}."]
    if any(comparison.difference for comparison in comparisons):
        sentences.append(
            "A * marks one that is significant at 5% after Holm's correction. "
            "Its interval covers seed noise and the sample of items, and is not corrected."
        )
    if untested := [c.remark for c in comparisons if c.mean is not None and c.difference is None]:
        sentences.append(f"A {DAGGER} marks one that was not tested: {in_prose(untested)}.")
    if missing := [comparison.remark for comparison in comparisons if comparison.mean is None]:
        sentences.append(f"A dash means that there is none: {in_prose(missing)}.")
    if study.record.is_tuned and not study.record.tasks:
        sentences.append("The dev set also chose the settings, so these scores are optimistic.")
    return [*sentences, *filter(None, [cautions.unequal_seeds(study.finished)])]
