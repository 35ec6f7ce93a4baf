"""Keep the rows that `where` asks for, and refuse to pass over a column that may decide what a row means."""

import json
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from simcse_core.data.rows.columns import Columns
from simcse_core.data.rows.splits import splits_in
from simcse_core.data.rows.text import (
    EVERY_SPLIT,
    YES_OR_NO,
    ReadOptions,
    collapse_spaces,
    label_key,
    match_key,
    parse_number,
)
from simcse_core.errors import InputError

FEW, COUNTED = 10, 1000  # different values: of a column of labels, and that are counted of any column
LONGEST_LABEL, LONGEST_NAME, HIGHEST_GRADE = 40, 100, 1000
# These choose the value that a refusal suggests. They never decide whether a row is kept.
APPROVING = re.compile(r"1|true|y(es)?|accept(ed)?|entail(ment|s)?|pos(itive)?|(dupl|paraphr|relev|simil)\w+|match")


def as_override_value(value: Any) -> str:
    """Write a name, a list or a mapping so that both Hydra and YAML read it back."""
    if isinstance(value, Mapping):  # Hydra takes no quotes round a key, and a column is found without its punctuation
        items = (re.sub(r"\W+", "_", str(key)) + ":" + as_override_value(own) for key, own in value.items())
        return f"{{{','.join(items)}}}"
    if isinstance(value, list | tuple):
        return as_override_value(value[0]) if len(value) == 1 else f"[{','.join(map(as_override_value, value))}]"
    is_plain = re.fullmatch(r"(?!(null|nan|inf|on|off)$)[a-z]\w*|0|[1-9]\d*", str(value), re.ASCII | re.IGNORECASE)
    return str(value) if is_plain else json.dumps(str(value), ensure_ascii=False)


def _value(cell: object) -> str:
    return "" if cell is None or cell != cell else label_key(collapse_spaces(str(cell)))  # NaN is not equal to itself


def _meaning(value: str) -> object:
    """Give 1, true and yes one meaning, since YAML and Hydra turn one into another; and likewise 0.5 and 0.50."""
    return YES_OR_NO.get(value, value if value.isdigit() or (number := parse_number(value)) is None else number)


class Selection:
    """Counts the values in the columns of one source as its rows go by."""

    def __init__(self, name: str, columns: Columns, reading: ReadOptions) -> None:
        self.name, self.columns, self.reading = name, columns, reading
        self.wanted = {match_key(key): {_meaning(_value(v)) for v in values} for key, values in reading.where.items()}
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)  # by column
        self.rows = self.kept = 0

    def keeps(self, row: Mapping[str, Any], watched: Sequence[str]) -> bool:
        """Say whether `where` keeps the row, and if so count the values of its `watched` columns."""
        self.rows += 1
        values = {
            match_key(name): _value(cell)
            for name, cell in row.items()
            if self.wanted and match_key(name) in self.wanted
        }
        for key, value in values.items():
            self._count(key, value)
        if any(_meaning(values.get(key, "")) not in wanted for key, wanted in self.wanted.items()):
            return False
        self.kept += 1
        for name in watched:
            cell = row[name]
            if not isinstance(cell, list | dict):
                self._count(name, _value(cell[: 2 * LONGEST_LABEL] if isinstance(cell, str) else cell))
            elif not self.columns.chosen and {YES_OR_NO.get(_value(item)) for item in cell} == {0, 1}:
                # Any other list, such as one of a teacher's scores, only describes the row's texts.
                raise InputError(f"{self.name}: the list {name[:40]!r} says no to some texts. Save one pair a row")
        return True

    def _count(self, name: str, value: str) -> None:
        counts = self.counts[name]
        if value and (len(counts) < COUNTED or value in counts or _meaning(value) in self.wanted.get(name, ())):
            counts[value] += 1

    def _values(self, name: str, rows: int) -> Counter[str]:
        counts = self.counts[name]
        return counts + Counter({"": rows - counts.total()}) if len(counts) < COUNTED else counts

    def check_where(self, header: Sequence[str]) -> None:
        """Refuse a `where` that names what no row has, and otherwise say how many rows it leaves out."""
        for column in self.reading.where:
            if (key := match_key(column)) not in self.counts:
                raise InputError(f"{self.name} has no column {column!r} for `where`, only {', '.join(header)[:200]!r}")
            values = self._values(key, self.rows)
            if self.wanted[key] - set(map(_meaning, values)):
                asked = self.override(column, self.reading.where[column])
                raise InputError(f"{asked} asks for what no row of {self.name} has: {column!r} has {_listed(values)}")
        if self.wanted and not self.kept:
            raise InputError(
                f"No row of {self.name} has all the values of where={as_override_value(self.reading.where)}"
            )
        if self.kept < self.rows:
            counts = f"{self.kept:,} of the {self.rows:,} rows of {self.name}, and leaves out {self.rows - self.kept:,}"
            self.reading.warn(f"where={as_override_value(self.reading.where)} keeps {counts}")

    def check_unread(self, used: Sequence[str], is_confirmed: bool) -> None:
        """`is_confirmed` says that the user named columns which needed no naming, so as to take every row."""
        unread = {name: self._values(name, self.kept) for name in list(self.counts) if name not in self.wanted}
        for name, values in sorted(unread.items(), key=lambda item: (_approving(item[1]) == [], len(item[1]))):
            has = f"{self.name}: the column {name[:40]!r} has {_listed(values)}"
            if splits_in(name) and values.keys() - {""} <= YES_OR_NO.keys() and self.reading.split != EVERY_SPLIT:
                choices = " or ".join(self.override(name, [value]) for value in list(values)[:3])
                raise InputError(f"{has}, and seems to hold some rows out. Choose with {choices}")
            are_labels, are_grades = _are_labels(values), _are_grades(name, values) and not self.columns.chosen
            if len(used) > self.columns.positive_up_to or is_confirmed or not (are_labels or are_grades):
                continue
            highest_first = sorted(
                (v for v in values if YES_OR_NO.get(v) != 0), key=lambda value: -(parse_number(value) or 0)
            )
            choices = " or ".join(self.override(name, [v]) for v in _approving(values) or highest_first[:3] or ["1"])
            every_row = f"give {self.override(name, list(values))}" if are_labels else "remove the column"
            if self.columns.setting and not self.columns.chosen:
                every_row = f"give {self.naming(used)}"
            raise InputError(
                f"{has}, so perhaps not every row is a positive pair. Name the value, or a list of the values, "
                f"of the rows that are, as in {choices}. If every row is, {every_row}"
            )

    def naming(self, columns: Sequence[str]) -> str:
        """Return the setting that reads just these columns."""
        setting = str(self.columns.setting).replace("...", ",".join(map(as_override_value, columns)))
        return shlex.quote(setting) if setting.startswith("data.") else setting

    def override(self, column: str, values: Sequence[str]) -> str:
        if len(column) > LONGEST_NAME:
            return "`where`, with a shorter name for the column"
        where = {**self.reading.where, column: list(values)}
        if self.reading.is_task:
            return f"`where: {json.dumps(where, ensure_ascii=False)}` in the task's file"
        return shlex.quote(f"data.where={as_override_value(where)}")


def _approving(values: Counter[str]) -> list[str]:
    """Among other numbers 1 may be NLI's neutral, and beside empty cells it may flag the bad rows."""
    is_unclear = "2" in values or len(values) > FEW or ("" in values and len(values) == 2)
    return [] if is_unclear else list(filter(APPROVING.fullmatch, values))[:1]


def _are_labels(values: Counter[str]) -> bool:
    """Say whether a column has a few short values that repeat, or answers no to some row."""
    if values.keys() - {""} <= YES_OR_NO.keys():
        return len(values) > 1 or 0 in map(YES_OR_NO.get, values)
    return 1 < len(values) <= min(FEW, values.total() - 1) and max(map(len, values)) <= LONGEST_LABEL


def _are_grades(name: str, values: Counter[str]) -> bool:
    """Say whether a column has fractions, or small whole numbers that do not just number the rows."""
    numbers = [number for value in values if (number := parse_number(value)) is not None]
    if len(numbers) < max(2, len(values) / 2):
        return False
    are_ids = max(values.values()) == 1 and (len(numbers) > FEW or numbers == sorted(numbers))
    are_ids = are_ids or bool(re.search(r"(id|idx|index)\d*$", match_key(name)))
    return any(number % 1 for number in numbers) or not (are_ids or max(map(abs, numbers)) > HIGHEST_GRADE)


def _listed(values: Counter[str]) -> str:
    listed = ", ".join(f"{value[:LONGEST_LABEL]!r} ({count:,} rows)" for value, count in values.most_common(FEW))
    return listed if len(values) <= FEW else f"{listed} and more"
