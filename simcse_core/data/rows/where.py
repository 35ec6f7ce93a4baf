"""Keep the rows that `where` asks for, and refuse to ignore a column that may say which rows are positive pairs."""

import json
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from simcse_core.data.rows.cells import YES_OR_NO, cell_as_str, collapse_spaces, label_key, match_key, parse_number
from simcse_core.data.rows.columns import Columns
from simcse_core.data.rows.splits import splits_in
from simcse_core.data.rows.text import EVERY_SPLIT, ReadOptions
from simcse_core.errors import InputError

MAX_LABELS = 10  # a column with more distinct values is not one of labels
MAX_COUNTED = 1000  # distinct values in any column
LONGEST_LABEL, LONGEST_NAME, HIGHEST_GRADE = 40, 100, 1000
# This only chooses the value that a refusal suggests. It never decides whether a row is kept.
POSITIVE = re.compile(r"1|true|y(es)?|accept(ed)?|entail(ment|s)?|pos(itive)?|(dupl|paraphr|relev|simil)\w+|match")


def as_override_value(value: Any) -> str:
    """Write a name, a list or a mapping so that both Hydra and YAML read it back."""
    if isinstance(value, Mapping):  # Hydra takes no quotes round a key, and a column is found without its punctuation
        items = (re.sub(r"\W+", "_", str(key)) + ":" + as_override_value(item) for key, item in value.items())
        return f"{{{','.join(items)}}}"
    if isinstance(value, list | tuple):
        return as_override_value(value[0]) if len(value) == 1 else f"[{','.join(map(as_override_value, value))}]"
    is_plain = re.fullmatch(r"(?!(null|nan|inf|on|off)$)[a-z]\w*|0|[1-9]\d*", str(value), re.ASCII | re.IGNORECASE)
    return str(value) if is_plain else json.dumps(str(value), ensure_ascii=False)


def _value(cell: object) -> str:
    return label_key(collapse_spaces(cell_as_str(cell)))


def _meaning(value: str) -> object:
    """Give 1, true and yes one meaning, since YAML and Hydra turn one into another; and likewise 0.5 and 0.50."""
    return YES_OR_NO.get(value, value if value.isdigit() or (number := parse_number(value)) is None else number)


class RowFilter:
    """Applies `where` to the rows of one source, and counts their columns' values for the two checks at the end."""

    def __init__(self, name: str, columns: Columns, options: ReadOptions) -> None:
        self.name, self.columns, self.options = name, columns, options
        self.wanted = {match_key(key): {_meaning(_value(v)) for v in values} for key, values in options.where.items()}
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)  # by column, without empty cells
        self.rows = self.kept = 0

    def keeps(self, row: Mapping[str, Any], unread_columns: Sequence[str]) -> bool:
        """Tell whether `where` keeps the row, and if so count its values in `unread_columns`."""
        self.rows += 1
        if self.wanted:
            values = {match_key(name): _value(cell) for name, cell in row.items() if match_key(name) in self.wanted}
            for key, value in values.items():
                self._count(key, value)
            if any(_meaning(values.get(key, "")) not in wanted for key, wanted in self.wanted.items()):
                return False
        self.kept += 1
        for name in unread_columns:
            cell = row[name]
            if not isinstance(cell, list | dict):
                self._count(name, _value(cell[: 2 * LONGEST_LABEL] if isinstance(cell, str) else cell))
            elif not self.columns.chosen and {YES_OR_NO.get(_value(item)) for item in cell} == {0, 1}:
                # Any other list, such as one of a teacher's scores, only describes the row's texts.
                raise InputError(f"{self.name}: the list {name[:40]!r} says no to some texts. Save one pair a row")
        return True

    def _count(self, name: str, value: str) -> None:
        counts = self.counts[name]
        if value and (len(counts) < MAX_COUNTED or value in counts or _meaning(value) in self.wanted.get(name, ())):
            counts[value] += 1

    def _counts_with_empty(self, name: str, rows: int) -> Counter[str]:
        counts = self.counts[name]
        return counts + Counter({"": rows - counts.total()}) if len(counts) < MAX_COUNTED else counts

    def check_where(self, header: Sequence[str]) -> None:
        """Refuse a `where` that names a column or a value that no row has. Otherwise say how many rows it drops."""
        where = self.options.where
        for column in where:
            if (key := match_key(column)) not in self.counts:
                raise InputError(f"{self.name} has no column {column!r} for `where`, only {', '.join(header)[:200]!r}")
            values = self._counts_with_empty(key, self.rows)
            if self.wanted[key] - set(map(_meaning, values)):
                asked = self.where_override(column, where[column])
                raise InputError(f"{asked} asks for what no row of {self.name} has: {column!r} has {_summary(values)}")
        if where and not self.kept:
            raise InputError(f"No row of {self.name} has all the values of where={as_override_value(where)}")
        if self.kept < self.rows:
            counts = f"{self.kept:,} of the {self.rows:,} rows of {self.name}, and leaves out {self.rows - self.kept:,}"
            self.options.warn(f"where={as_override_value(where)} keeps {counts}")

    def check_unread_columns(self, used: Sequence[str]) -> None:
        """Refuse to ignore a column that seems to mark held-out rows, or to label or grade the pairs."""
        columns = self.columns
        # A user confirms that every row is a positive pair by naming columns that would have been found anyway.
        is_confirmed = bool(columns.chosen) and columns.named(None).are_in(used)
        assumes_positives = len(used) <= columns.positive_up_to and not is_confirmed
        unread = {key: self._counts_with_empty(key, self.kept) for key in list(self.counts) if key not in self.wanted}
        likeliest_first = sorted(unread.items(), key=lambda item: (not _positive_label(item[1]), len(item[1])))
        for name, values in likeliest_first:
            has = f"{self.name}: the column {name[:40]!r} has {_summary(values)}"
            if splits_in(name) and _are_yes_or_no(values) and self.options.split != EVERY_SPLIT:
                choices = " or ".join(self.where_override(name, [value]) for value in list(values)[:3])
                raise InputError(f"{has}, and seems to hold some rows out. Choose with {choices}")
            if assumes_positives and (_are_labels(values) or (_are_grades(name, values) and not columns.chosen)):
                remedy = self._how_to_choose_positives(name, values, used)
                raise InputError(f"{has}, so perhaps not every row is a positive pair. {remedy}")

    def _how_to_choose_positives(self, name: str, values: Counter[str], used: Sequence[str]) -> str:
        highest_first = sorted((v for v in values if YES_OR_NO.get(v) != 0), key=lambda v: -(parse_number(v) or 0))
        suggested = _positive_label(values) or highest_first[:3] or ["1"]
        choices = " or ".join(self.where_override(name, [value]) for value in suggested)
        if self.columns.setting and not self.columns.chosen:
            keep_all = f"give {self.columns_override(used)}"
        else:
            keep_all = f"give {self.where_override(name, list(values))}" if _are_labels(values) else "remove the column"
        return (
            f"Name the value or values that mark the positive pairs, as in {choices}. If every row is one, {keep_all}"
        )

    def columns_override(self, columns: Sequence[str]) -> str:
        """Return what to type to read just these columns."""
        setting = str(self.columns.setting).replace("...", ",".join(map(as_override_value, columns)))
        return shlex.quote(setting) if setting.startswith("data.") else setting

    def where_override(self, column: str, values: Sequence[str]) -> str:
        """Return what to type to keep just the rows that have these values."""
        if len(column) > LONGEST_NAME:
            return "`where`, with a shorter name for the column"
        where = {**self.options.where, column: list(values)}
        if self.options.is_task:
            return f"`where: {json.dumps(where, ensure_ascii=False)}` in the task's file"
        return shlex.quote(f"data.where={as_override_value(where)}")


def _positive_label(values: Counter[str]) -> list[str]:
    """Return the one value that seems to mark a positive pair, or none if that is unclear."""
    # Beside a 2, a 1 may be NLI's neutral. Beside empty cells, it may flag the bad rows.
    is_unclear = "2" in values or len(values) > MAX_LABELS or ("" in values and len(values) == 2)
    return [] if is_unclear else list(filter(POSITIVE.fullmatch, values))[:1]


def _are_yes_or_no(values: Counter[str]) -> bool:
    return values.keys() - {""} <= YES_OR_NO.keys()


def _are_labels(values: Counter[str]) -> bool:
    """Tell whether a column has a few short values that repeat, or answers no to some row."""
    if _are_yes_or_no(values):
        return len(values) > 1 or 0 in map(YES_OR_NO.get, values)
    return 1 < len(values) <= min(MAX_LABELS, values.total() - 1) and max(map(len, values)) <= LONGEST_LABEL


def _are_grades(name: str, values: Counter[str]) -> bool:
    """Tell whether a column has fractions, or small whole numbers that do not just number the rows."""
    numbers = [number for value in values if (number := parse_number(value)) is not None]
    if len(numbers) < max(2, len(values) / 2):
        return False
    are_ids = max(values.values()) == 1 and (len(numbers) > MAX_LABELS or numbers == sorted(numbers))
    are_ids = are_ids or bool(re.search(r"(id|idx|index)\d*$", match_key(name)))
    return any(number % 1 for number in numbers) or not (are_ids or max(map(abs, numbers)) > HIGHEST_GRADE)


def _summary(values: Counter[str]) -> str:
    text = ", ".join(f"{value[:LONGEST_LABEL]!r} ({count:,} rows)" for value, count in values.most_common(MAX_LABELS))
    return text if len(values) <= MAX_LABELS else f"{text} and more"
