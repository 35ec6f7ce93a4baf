"""A study's tables for a paper: as its `layout` says, as a pivot of a sweep's keys, or else as a list of its arms."""

import math
from collections.abc import Sequence
from dataclasses import replace

from experiments.analysis.arms import ArmResults
from experiments.analysis.comparing import Comparer
from experiments.analysis.studies import StudyResults
from experiments.config.specs import Block as LayoutBlock
from experiments.config.specs import Layout
from experiments.records.hashing import ascii_slug
from experiments.report.metrics import Metric, available_metrics
from experiments.report.paper.pivot import block_by_keys
from experiments.report.paper.score_table import Score, label_of, score_block, score_cell, score_table, scores_in
from experiments.report.study_tables import label_cell, value_label
from experiments.report.table import Table
from experiments.report.table_content import Block, TableCell

MOST_ARMS = 36  # so that a list fits a page; of more, the best on dev are shown
MOST_VALUES = 12  # along one side of a sweep's grid


def paper_tables(comparer: Comparer, comments: list[str]) -> list[Table]:
    """Make the study's table, and a second for the test sets if the first does not show them."""
    study, tables = comparer.study, []
    record, layout = study.record, study.record.layout or Layout()
    label = f"tab:{ascii_slug(study.file_stem)}-paper"
    tests = [task for task in study.tasks if "/" not in task or task in record.tests]  # no secondary metrics
    best = {arm.name for arm in sorted(study.finished, key=lambda arm: -(arm.dev.mean or -100))[:MOST_ARMS]}
    arms = [arm for arm in study.finished if arm.name in best]
    about = f" (the best {MOST_ARMS} of {len(study.finished)} on dev)" if len(study.finished) > MOST_ARMS else ""

    if is_a_grid := _is_a_grid(study):
        *down, across = record.swept_keys
        blocks = [block_by_keys(study, study.finished, down, [across], [Metric(study, "dev")])]
    else:
        named = ("dev" if name == record.dev_set else name for name in layout.metrics)
        metrics = [name for name in named if name in available_metrics(study)]
        has_grid = any(block.rows for block in layout.blocks)
        blocks = _blocks(study, layout, arms, metrics or (tests if tests and not has_grid else ["dev"]))
    if scores_in(blocks):
        table = score_table(comparer, blocks, layout.best_in, "" if is_a_grid else about, label)
        tables.append(replace(table, latex_comments=comments))

    shows_tests = any(score.metric.name in tests for score in scores_in(blocks))
    if not shows_tests and (of_tests := _blocks(study, Layout(), arms, tests)):
        tables.append(score_table(comparer, of_tests, "table", about, f"{label}-tests"))
    return tables


def _is_a_grid(study: StudyResults) -> bool:
    """Whether it is a sweep over one key or two, with a few values of each, and most of their combinations."""
    counts = [len({value_label(arm.swept_value(key)) for arm in study.finished}) for key in study.record.swept_keys]
    if len(counts) not in (1, 2) or max(counts) > MOST_VALUES or not study.finished:
        return False
    places = {tuple(value_label(arm.swept_value(key)) for key in study.record.swept_keys) for arm in study.finished}
    return len(places) == len(study.finished) >= math.prod(counts) / 2


def _blocks(study: StudyResults, layout: Layout, arms: Sequence[ArmResults], names: list[str]) -> list[Block]:
    """Fill in the layout's blocks with these arms and the metrics of these names. Leave out any without a score."""
    by_name, metrics = {arm.name: arm for arm in arms}, [Metric(study, name) for name in names]
    labels = {arm.name: label_of(study, arm, study.record.tuned_keys) for arm in arms}  # the comments give tuned keys
    # If a command has changed what an arm stands for, its label says so but a grid's headings would not: use no grid.
    is_as_defined = all(labels[arm.name] == study.record.labels.get(arm.name) for arm in arms)
    planned = [plan for plan in layout.blocks if plan.arms or is_as_defined]
    placed = Layout(blocks=planned).arms
    if left_out := [name for name in by_name if name not in placed]:
        planned.append(LayoutBlock(arms=left_out))
    blocks: list[Block] = []
    for plan in planned:
        if plan.rows:
            block = _grid(plan, by_name, metrics[0])
        else:
            listed, titles = [by_name[name] for name in plan.arms if name in by_name], [one.title for one in metrics]
            rows: list[list[str | TableCell]] = [
                [label_cell(study, arm, labels[arm.name]), *(score_cell(arm, metric) for metric in metrics)]
                for arm in listed
            ]
            continues = bool(blocks) and blocks[-1].header[1:] == titles
            block = Block(
                ["" if blocks else layout.title, *titles], rows, subtitle=plan.title, shows_header=not continues
            )
        if scores_in([block]):
            blocks.append(block)
    return blocks


def _grid(plan: LayoutBlock, arms: dict[str, ArmResults], metric: Metric) -> Block:
    """Fill in a grid of arms, without the rows and columns in which nothing was run."""
    cells = {label: [score_cell(arms.get(name or ""), metric) for name in names] for label, names in plan.rows.items()}
    rows = {label: row for label, row in cells.items() if any(isinstance(cell, Score) for cell in row)}
    kept = [i for i in range(len(plan.columns)) if any(isinstance(row[i], Score) for row in rows.values())]
    header = [plan.title, *(plan.columns[i] for i in kept)]
    return score_block(header, [[label, *(row[i] for i in kept)] for label, row in rows.items()])
