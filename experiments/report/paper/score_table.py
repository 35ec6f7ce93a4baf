"""Turn blocks of arms' scores into a table for a paper: mark the best scores, and write a short caption."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from experiments.analysis.arms import ArmResults
from experiments.analysis.best import Standing, standings
from experiments.analysis.comparing import Comparer
from experiments.analysis.sentences import in_prose, span, training_of
from experiments.analysis.studies import StudyResults
from experiments.analysis.verdicts import quoted
from experiments.config.overrides import key_of
from experiments.report.captions import set_for_all
from experiments.report.metrics import Metric, about_costs, metrics_of
from experiments.report.table import Table
from experiments.report.table_content import Block, TableCell
from experiments.report.writers import DAGGER
from simcse_core.data.task_catalog import AVERAGES

MOST_METRICS_NAMED = 2  # in a caption
TIMES_100 = " \u00d7 100"


@dataclass(kw_only=True)
class Score(TableCell):
    """A cell that shows one metric of one arm."""

    arm: ArmResults
    metric: Metric
    standing: Standing | None = None  # None if it competes with no other score


def score_cell(arm: ArmResults | None, metric: Metric) -> TableCell:
    """Make the cell of an arm's metric, or a dash if there is no score. The caption explains a cost that is a dash."""
    if arm is None or not ((spread := metric.spread(arm)).values or metric.is_a_cost):
        return TableCell("-", None)
    value = None if spread.mean is None else float(spread.mean)
    return Score(spread.text(metric.digits), value, published=_published(arm, metric), arm=arm, metric=metric)


def _published(arm: ArmResults, metric: Metric) -> str:
    """Write the published score in parentheses, with two decimals if any published score of the study has two."""
    study = metric.study
    if (score := arm.record.paper.get(study.record.dev_set if metric.name == "dev" else metric.name)) is None:
        return ""
    has_one_decimal = all(round(one, 1) == one for other in study.arms for one in other.record.paper.values())
    return f"({score:.{1 if has_one_decimal else 2}f})"


def score_block(header: Sequence[str], rows: Sequence[Sequence[str | TableCell]]) -> Block:
    is_strip = len(rows) == 1 and len({cell.arm.name for cell in rows[0] if isinstance(cell, Score)}) > 1
    return Block(header, rows, is_strip=is_strip)


def scores_in(blocks: Iterable[Block]) -> list[Score]:
    return [cell for block in blocks for row in block.rows for cell in row if isinstance(cell, Score)]


def label_of(study: StudyResults, arm: ArmResults, shown_elsewhere: Collection[str]) -> str:
    """Label an arm, with the overrides that a command or a search added to it, except for keys `shown_elsewhere`."""
    plain = study.record.labels.get(arm.record.variant_of or "")
    if plain is None or not arm.label.startswith(plain):
        return arm.label
    added = [override for override in dict.fromkeys(arm.record.overrides) if override in arm.label[len(plain) :]]
    kept = [override for override in added if key_of(override) not in shown_elsewhere]
    label = f"{plain} ({', '.join(kept)})" if kept else plain
    return f"{label}, so far" if arm.provisional else label


def score_table(comparer: Comparer, blocks: Sequence[Block], best_in: str | None, about: str, label: str) -> Table:
    """Mark the best scores of the blocks, and add the caption.

    - `best_in` is where scores compete: in the "table", a "block" or a "column". With None, none is marked.
    - `about` follows the study's title in the caption.
    - `label` is for LaTeX's references.
    """
    study, scores = comparer.study, scores_in(blocks)
    for competing in _competing(blocks, best_in):
        _rank(comparer, competing)
    is_tested = any(score.standing in ("tied", "worse") for score in scores)  # nothing is, with one seed
    for score in scores:
        score.is_bold = score.standing in ("best", "tied")
        score.has_dagger = is_tested and score.standing == "untested"
    sentences = [
        _about_the_scores(study, scores, about),
        _about_bold(blocks, best_in, is_tested),
        f"A {DAGGER} marks a score that could not be tested." if any(score.has_dagger for score in scores) else None,
        _about_stopped_points(study),
        _about_failed_seeds(scores),
        _about_second_trainings(scores),
        _about_parentheses(study, scores),
        about_costs([score.metric for score in scores]),
    ]
    return replace(Table.of_blocks(blocks), notes=[" ".join(filter(None, sentences))], latex_label=label)


def _competing(blocks: Sequence[Block], best_in: str | None) -> Iterator[list[Score]]:
    if best_in == "table":
        yield scores_in(blocks)
    elif best_in == "block":
        yield from (scores_in([block]) for block in blocks)
    elif best_in == "column":
        for column in (column for block in blocks for column in zip(*block.rows, strict=True)):
            yield [cell for cell in column if isinstance(cell, Score)]


def _rank(comparer: Comparer, scores: Sequence[Score]) -> None:
    """Give each score its standing among those of the same metric."""
    for name in dict.fromkeys(score.metric.name for score in scores):
        rivals = [score for score in scores if score.metric.name == name and score.value is not None]
        if len(rivals) > 1 and (tested_as := rivals[0].metric.tested_as):
            found = standings(comparer, [score.arm for score in rivals], *tested_as)
            for score, standing in zip(rivals, found, strict=True):
                score.standing = standing


def _about_the_scores(study: StudyResults, scores: Sequence[Score], about: str) -> str:
    record, arms = study.record, [score.arm.record for score in scores]
    title = f"{record.title}{about}{' (outdated)' if study.is_outdated else ''}"
    setting = training_of(record, arms)
    if shared := set_for_all(record, arms):
        setting += f" with {shared}"
    if record.is_tuned:
        setting += f", with {in_prose(record.tuned_keys)} tuned on dev"
    if record.is_demonstration:
        setting += ", in a demonstration on model-labelled data"
    scores = [score for score in scores if not score.metric.is_a_cost] or scores  # a cost has a sentence of its own
    return f"{title}: {_measured(study, scores).replace(' x 100', TIMES_100)}, for {setting}{_seeds(scores)}."


def _measured(study: StudyResults, scores: Sequence[Score]) -> str:
    names, tests = list(dict.fromkeys(score.metric.name for score in scores)), study.record.tests
    if len(names) > MOST_METRICS_NAMED and all(name in tests or name in AVERAGES for name in names):
        return f"{metrics_of(tests[name] for name in names if name in tests)} on the test sets"
    described = [Metric(study, name).in_words for name in names]
    measures, _, sets = zip(*(text.partition(" on ") for text in described), strict=True)
    return f"{measures[0]} on {in_prose(sets)}" if len(set(measures)) == 1 and all(sets) else in_prose(described)


def _seeds(scores: Sequence[Score]) -> str:
    counts = [len(score.metric.spread(score.arm).values) for score in scores if not score.arm.record.deterministic]
    if not counts or scores[0].metric.is_a_cost:
        return ""
    return " (one seed per score)" if max(counts) == 1 else f" (mean ± sd over {span(counts)} seeds)"


def _about_bold(blocks: Sequence[Block], best_in: str | None, is_tested: bool) -> str | None:
    ranked_metrics = {score.metric.name for score in scores_in(blocks) if score.standing}
    if not ranked_metrics:
        return None
    within = []
    if best_in == "column" or len(ranked_metrics) > 1:
        within.append("column")
    if best_in != "table" and len(blocks) > 1:
        within.append("block")
    best = f"Bold marks the best score of each {in_prose(within)}" if within else "Bold marks the best score"
    if not is_tested:
        return f"{best}, which was not tested against the others."
    return f"{best}, and any that is not significantly worse (paired by seed, at the 5% level)."


def _about_stopped_points(study: StudyResults) -> str | None:
    stopped = sum(bool(arm.stopped_at) for arm in study.arms)
    return (
        f"Of {len(study.arms)} points, {stopped} lagged and were stopped early; they have no score."
        if stopped
        else None
    )


def _about_failed_seeds(scores: Sequence[Score]) -> str | None:
    arms = [quoted(score.arm.label) for score in scores if score.arm.has_failed_seeds]
    return f"Failed seeds are left out of {in_prose(arms)}, so those means may be too high." if arms else None


def _about_second_trainings(scores: Sequence[Score]) -> str | None:
    repeated = {task for score in scores for result in score.arm.results for task in result.from_a_repeat} - {"model"}
    means = (*AVERAGES, "tests")
    if not any(score.metric.name in repeated or (repeated and score.metric.name in means) for score in scores):
        return None
    return "Some test scores are from a second training of the same seed."


def _about_parentheses(study: StudyResults, scores: Sequence[Score]) -> str | None:
    record = study.record
    if not any(score.published for score in scores):
        return None
    if not record.cites_simcse:
        return "In parentheses are published results, from their authors' own settings."
    return f"In parentheses are the full-scale results of Gao, Yao and Chen (2021, {record.source}), from one seed."
