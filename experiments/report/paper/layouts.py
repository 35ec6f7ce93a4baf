"""A study's tables for a paper: as its `layout` says, as a pivot of a sweep's keys, or else as a list of its arms."""

import math
from collections.abc import Sequence

from experiments.analysis.arms import ArmResults
from experiments.analysis.comparing import Comparer
from experiments.analysis.studies import StudyResults
from experiments.config.specs import Block, Layout
from experiments.records.hashing import ascii_slug
from experiments.report.columns import Metric, metrics_in
from experiments.report.paper.caption import caption_of
from experiments.report.paper.pivoting import panel_by_keys
from experiments.report.paper.sheet import Line, Panel, Sheet, entries_in, entry_of, label_of, mark_best
from experiments.report.study_tables import value_label

MOST_ARMS = 36  # so that a list fits a page; of more, the best on dev are shown
MOST_VALUES = 12  # along one side of a sweep's grid


def sheets_of(comparer: Comparer, comments: list[str]) -> list[Sheet]:
    """One; and a second for the test sets, if the first has no room for them."""
    study = comparer.study
    record, layout = study.record, study.record.layout or Layout()
    tests = [task for task in study.tasks if "/" not in task or task in record.tests]
    named = ("dev" if name == record.dev_set else name for name in layout.metrics)
    metrics = [name for name in named if name in metrics_in(study)]
    arms = sorted(study.finished, key=lambda arm: -(arm.dev.mean or -100))[:MOST_ARMS]
    about = f" (the best {MOST_ARMS} of {len(study.finished)} on dev)" if len(study.finished) > MOST_ARMS else ""
    shown = {arm.name for arm in arms}
    arms = [arm for arm in study.finished if arm.name in shown]

    def sheet(panels: list[Panel], best_in: str, suffix: str, about: str) -> Sheet:
        mark_best(comparer, panels, best_in)
        caption = caption_of(study, panels, best_in, about)
        return Sheet(
            panels, caption, f"tab:{ascii_slug(study.file_stem)}-{suffix}", comments if suffix == "paper" else []
        )

    is_a_grid = _is_a_grid(study)
    if is_a_grid:
        *down, across = record.swept_keys
        first = [panel_by_keys(study, study.finished, down, [across], [Metric(study, "dev")])]
    else:
        has_grid = any(block.rows for block in layout.blocks)
        first = _panels(study, layout, arms, metrics or (tests if tests and not has_grid else ["dev"]))
    sheets = [sheet(first, layout.best_in, "paper", "" if is_a_grid else about)] if entries_in(first) else []
    if not any(entry.metric.name in tests for entry in entries_in(first)):
        second = _panels(study, Layout(), arms, tests)
        if entries_in(second):
            sheets.append(sheet(second, "table", "paper-tests", about))
    return sheets


def _is_a_grid(study: StudyResults) -> bool:
    """A sweep over one key or two, with a few values of each, and most of their combinations."""
    counts = [len({value_label(arm.swept_value(key)) for arm in study.finished}) for key in study.record.swept_keys]
    if len(counts) not in (1, 2) or max(counts) > MOST_VALUES or not study.finished:
        return False
    places = {tuple(value_label(arm.swept_value(key)) for key in study.record.swept_keys) for arm in study.finished}
    return len(places) == len(study.finished) >= math.prod(counts) / 2


def _panels(study: StudyResults, layout: Layout, arms: Sequence[ArmResults], names: list[str]) -> list[Panel]:
    by_name, metrics = {arm.name: arm for arm in arms}, [Metric(study, name) for name in names]
    labels = {arm.name: label_of(study, arm, study.record.tuned_keys) for arm in arms}  # the comments have those
    # Where a command has changed what an arm stands for, its label says so, and a grid's headings would not.
    is_as_defined = all(labels[arm.name] == study.record.labels.get(arm.name) for arm in arms)
    blocks = [block for block in layout.blocks if block.arms or is_as_defined]
    placed = Layout(blocks=blocks).arms
    if left_out := [name for name in by_name if name not in placed]:
        blocks.append(Block(arms=left_out))
    panels: list[Panel] = []
    for block in blocks:
        if block.rows:
            panel = _grid(block, by_name, metrics[0])
        else:
            listed = [by_name[name] for name in block.arms if name in by_name]
            lines = [Line(labels[arm.name], [entry_of(arm, metric) for metric in metrics]) for arm in listed]
            titles = [metric.title for metric in metrics]
            goes_on = bool(panels) and panels[-1].columns == titles
            panel = Panel("" if panels else layout.title, titles, lines, has_headings=not goes_on, group=block.title)
        if panel.entries:
            panels.append(panel)
    return panels


def _grid(block: Block, arms: dict[str, ArmResults], metric: Metric) -> Panel:
    """Without the rows and columns in which nothing was run."""
    rows = {label: [entry_of(arms.get(name or ""), metric) for name in names] for label, names in block.rows.items()}
    kept = [i for i in range(len(block.columns)) if any(entries[i] for entries in rows.values())]
    lines = [Line(label, [entries[i] for i in kept]) for label, entries in rows.items() if any(entries)]
    return Panel(block.title, [block.columns[i] for i in kept], lines)
