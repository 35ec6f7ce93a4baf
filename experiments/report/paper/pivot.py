"""A study's scores, with some of its keys down the side and others across the top."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace

from experiments.analysis.arms import ArmResults
from experiments.analysis.comparing import Comparer
from experiments.analysis.filters import COLUMN_OF_CHOICE, Filter, check_column, parse_filters
from experiments.analysis.rows import Row, is_used
from experiments.analysis.studies import StudyResults
from experiments.config.overrides import setting_of
from experiments.records.hashing import ascii_slug, slug
from experiments.report.latex import STACKED
from experiments.report.metrics import Metric, available_metrics
from experiments.report.paper.score_table import label_of, score_block, score_cell, score_table, scores_in
from experiments.report.study_tables import label_cell, value_label
from experiments.report.table import Table
from experiments.report.table_content import Block, TableCell
from simcse_core.data.task_catalog import AVERAGES, STANDARD_TASKS
from simcse_core.errors import InputError, check_choice

MOST_ENTRIES = 1000
Place = tuple[str, ...]  # a value of each key along one side


def _keys_of(arm: ArmResults) -> Row:
    """Return all that an arm can be placed or filtered by: its settings, its choices such as `pairs`, and its seed."""
    record = arm.record
    keys: Row = {"pairs": record.settings["pairs.name"], "method": record.method}
    keys |= record.settings | dict(map(setting_of, record.overrides))  # as typed, so that `auto` stays apart
    keys = {key: value for key, value in keys.items() if is_used(COLUMN_OF_CHOICE.get(key, key), record)}
    return keys | {"arm": record.variant_of or record.name, "label": arm.label, "seed": record.cells[0].seed}


def _text_of(value: object) -> str:
    return value_label(value) if isinstance(value, float | str) else json.dumps(value, ensure_ascii=False)


def _in_order(places: Iterable[Place]) -> list[Place]:
    """Sort numbers from low to high, and then words in the order of the study's arms."""
    distinct = list(dict.fromkeys(places))
    first_seen = {text: i for i, text in enumerate(dict.fromkeys(text for place in distinct for text in place))}

    def rank(text: str) -> tuple[bool, float]:
        value = setting_of(f"={text}")[1]
        return (False, value) if isinstance(value, float) else (True, first_seen[text])

    return sorted(distinct, key=lambda place: list(map(rank, place)))


def block_by_keys(
    study: StudyResults, arms: Sequence[ArmResults], down: list[str], across: list[str], metrics: list[Metric]
) -> Block:
    """Place each arm by its keys. With no key across, the metrics go across. Different arms are never averaged."""
    at: dict[tuple[Place, Place], ArmResults] = {}
    for arm in arms:
        keys = _keys_of(arm)
        keys["arm"] = keys["label"] = label_of(study, arm, shown_elsewhere=[*down, *across])
        row, column = (tuple(_text_of(keys.get(key, "-")) for key in side) for side in (down, across))
        if (other := at.setdefault((row, column), arm)) is not arm:
            raise _share_a_place(other, arm)
    rows, columns = _in_order(row for row, _ in at), _in_order(column for _, column in at)
    if len(rows) * len(columns) * len(metrics) > MOST_ENTRIES:
        raise InputError(
            f"This table would have more than {MOST_ENTRIES:,} entries. Add a filter, or use `simcse runs`"
        )
    headings = [STACKED.join(column) for column in columns] if across else [metric.title for metric in metrics]
    corner = " \\ ".join(filter(None, [", ".join(down), STACKED.join(across)]))

    def cells_of(row: Place) -> list[str | TableCell]:
        scores = [score_cell(at.get((row, column)), metric) for column in columns for metric in metrics]
        label = ", ".join(row) if down else metrics[0].title
        if down[:1] not in (["arm"], ["label"]):
            return [label, *scores]
        return [label_cell(study, next(at[row, column] for column in columns if (row, column) in at), label), *scores]

    return score_block([corner, *headings], list(map(cells_of, rows)))


def _share_a_place(one: ArmResults, other: ArmResults) -> InputError:
    ours, theirs = _keys_of(one), _keys_of(other)
    key = next((key for key in sorted(one.own_keys | other.own_keys) if ours.get(key) != theirs.get(key)), "arm")
    return InputError(
        f"The arms {one.label!r} and {other.label!r} would share one entry, and are not averaged. "
        f"Add {key} to the rows or the columns, or keep one value, as with the filter {key}={_text_of(ours.get(key))}"
    )


def _with_seeds(arm: ArmResults, places: list[int]) -> ArmResults:
    record = arm.record.model_copy(update={"cells": [arm.record.cells[i] for i in places]})
    return replace(arm, record=record, cells=[arm.cells[i] for i in places])


def _chosen_arms(study: StudyResults, filters: list[Filter], each_seed_apart: bool) -> list[ArmResults]:
    arms = []
    for arm in study.variants:
        keys = _keys_of(arm) if arm.cells else {}
        seeds = enumerate(cell.seed for cell in arm.record.cells)
        kept = [i for i, seed in seeds if all(wanted.keeps(keys | {"seed": seed}) for wanted in filters)]
        arms += [_with_seeds(arm, [i]) for i in kept] if each_seed_apart else [_with_seeds(arm, kept)]
    return [arm for arm in arms if arm.results]


def pivot_of(
    study: StudyResults, down: list[str], across: list[str], names: list[str], filters: Sequence[str]
) -> Table:
    """Make a table of the metrics called `names`, with some keys `down` the side and others `across` the top."""
    known = dict.fromkeys(key for arm in study.variants if arm.cells for key in _keys_of(arm))
    wanted, names = parse_filters(filters), ["dev" if name == study.record.dev_set else name for name in names]
    for key in (*down, *across, *(one.column for one in wanted)):
        if key in available_metrics(study):
            raise InputError(
                f"{key} is a result, but rows, columns and filters take settings. To show it, use metric={key}"
            )
        check_column(key, known)
    for name in names:
        if name in (*STANDARD_TASKS, *AVERAGES) and name not in available_metrics(study):
            raise InputError(f"{study.file_stem} was not scored on {name}. Run its command again, with eval.tasks")
        check_choice("metric", name, available_metrics(study))
    if not names or (across and len(names) > 1):
        raise InputError("Give one metric, or give several without columns=, since they then go across the top")
    if not (down or across):
        down = study.record.swept_keys or ["arm", *study.record.grid]
    each_seed_apart = "seed" in (*down, *across)
    arms = _chosen_arms(study, wanted, each_seed_apart)
    blocks = [block_by_keys(study, arms, down, across, [Metric(study, name) for name in names])] if arms else []
    if not scores_in(blocks):
        raise InputError(f"No finished run of {study.file_stem} has that metric and passes those filters")
    about = f", at {' and '.join(filters)}" if filters else ""
    label = "tab:" + ascii_slug("-".join([study.file_stem, *map(slug, (*down, *across, *names, *filters))]))
    return score_table(Comparer(study), blocks, None if each_seed_apart else "table", about, label)
