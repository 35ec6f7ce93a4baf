"""What `Results.compare` returns. Only this part of a report reads the data, and nothing stores what it shows."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from experiments.analysis.item_gains import extremes, item_gains
from experiments.analysis.sides import Sides
from experiments.analysis.slice_comparing import Predictions, Sliced, Slicer
from experiments.records.data import Gold
from experiments.records.features import FEWEST_FOR_A_NAME, OTHER
from experiments.records.run import Moment
from experiments.report.slice_table import slice_table
from experiments.report.table import Table
from experiments.report.table_content import TableCell
from simcse_core.data.rows.cells import match_key
from simcse_core.data.task_catalog import LABEL
from simcse_core.errors import InputError, check_choice, check_range

if TYPE_CHECKING:
    from simcse_core.evaluation import Task
    from simcse_core.evaluation.classification import Classification

log = logging.getLogger(__name__)

DEFAULT_TOP = 5
LONGEST_SHOWN = 400  # characters of a text; CSV and a DataFrame get all of it
# Characters that would command a terminal, or reorder the text around them.
CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")
TEXT_HEADINGS = {"retrieval": ["Query", "Most relevant document"]}
MEANING_OF_VALUES = {
    "similarity": "A and B give the percentile of the pair's cosine among all pairs, and Ideal that of its gold score.",
    "pairs": "A and B give the percentile of the pair's cosine among all pairs. Only a match should be high.",
    "retrieval": "A and B give the query's nDCG@10 x 100.",
    "classification": "A and B give the percentage of runs that label the row correctly.",
}


@dataclass(frozen=True, repr=False, kw_only=True)
class ComparisonTable(Table):
    """The slices of a comparison, from which its single items can be had too."""

    _items: Callable[[int], Table] = field(compare=False)

    def items(self, top: int = DEFAULT_TOP) -> Table:
        """Return the `top` items on which A gained most, and those on which it lost most. Their text needs the data."""
        check_range("top", top, 0, whole=True)
        return self._items(top)


def comparison_table(sides: Sides, at: str, subset: str | None, moved_to: Path | None) -> ComparisonTable:
    check_choice("at", at, ("best", "last"))
    if at == "last" and sides.on != "dev":
        raise InputError(f"{sides.on} was scored only at the selected checkpoint. For at=last, give on=dev")
    predictions = Predictions(sides.study, sides.on)
    stored = sides.study.archive.gold(predictions.facts)
    if subset and match_key(subset) in {*map(match_key, stored.subsets)} - {LABEL}:  # labels are stored by number
        subset = None
    task = cache(partial(_read_task, sides, moved_to, subset))
    if subset or not stored.features:
        try:
            stored = stored.with_slices_of(Gold.of(task()))
        except InputError as error:
            if subset:
                raise
            log.warning(f"There are no slices by length or overlap, which need the data of this older run. {error}")
    if subset and stored.subsets[subset].names == [OTHER]:
        raise InputError(f"subset={subset} makes no slices, since no {FEWEST_FOR_A_NAME} items share a value of it")
    slicer = Slicer(predictions, cast(Moment, at), stored)
    sliced = slicer.compare(sides.first, sides.second)
    table = slice_table(slicer, sliced, sides.first.label, sides.second.label)
    return ComparisonTable(**vars(table), _items=lambda top: _item_table(slicer, sliced, task(), top, table.title))


def _read_task(sides: Sides, moved_to: Path | None, subset: str | None) -> "Task":
    from experiments.inputs.stored_tasks import read_again  # its readers are slow to import

    predictions = Predictions(sides.study, sides.on)
    runs = [run for arm in (sides.first, sides.second) for run in arm.results if predictions.are_scored(run)]
    if not runs:
        raise InputError("Neither side has a finished run")
    return read_again([(predictions.facts_in(run), run.config) for run in runs], moved_to, subset)


def _item_table(slicer: Slicer, sliced: Sliced, task: "Task", top: int, title: str) -> Table:
    found = item_gains(slicer.stored, task.kind, *slicer.predictions_of(sliced))
    gains, texts = found.gains, task.item_texts
    headings = TEXT_HEADINGS.get(task.kind) or (["Text"] if len(texts[0]) == 1 else ["Text 1", "Text 2"])
    numbers = {"Gain": gains, "A": found.first, "B": found.second}
    numbers |= {"Ideal": found.ideal} if task.kind == "similarity" else {}

    def row(item: int) -> list[TableCell]:
        cells = [TableCell(f"{values[item]:.0f}", float(values[item])) for values in numbers.values()]
        return [*map(_text_cell, texts[item]), *_gold_cells(task, item), *cells]

    notes = [
        f"{MEANING_OF_VALUES[task.kind]} Gain is how much nearer to the right answer A is than B.",
        "These are the extremes of many items, so chance has a part in them. The slices say what holds in general.",
    ]
    header = [*headings, *([] if task.kind == "retrieval" else ["Gold"]), *numbers]
    rows = list(map(row, extremes(slicer.stored, gains, top)))
    return Table(header, rows, len(headings), title=f"{title}: the largest gains and losses", notes=notes)


def _gold_cells(task: "Task", item: int) -> list[TableCell]:
    """Return an item's gold score or its label. A query has neither."""
    if task.kind == "classification":
        return [_text_cell(cast("Classification", task).label_names[item])]
    return [] if task.kind == "retrieval" else [TableCell(f"{task.gold[item]:g}", task.gold[item])]


def _text_cell(text: str) -> TableCell:
    harmless = CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)
    return TableCell(harmless if len(harmless) <= LONGEST_SHOWN else f"{harmless[:LONGEST_SHOWN]}...", harmless)
