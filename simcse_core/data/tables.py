"""Rows of text from tables as people save them. Every cell stays text, and every error names its file and line."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from simcse_core.data import formats, misreads, shards
from simcse_core.data.columns import Columns
from simcse_core.data.delimited import RawRow
from simcse_core.data.splits import Row, RowOfSplit, is_split_column, of_one_split, split_named, splits_in
from simcse_core.data.text import EVERY_SPLIT, MAX_TEXT, USUAL, YES_OR_NO, Reading, plain, read_lines, tidy
from simcse_core.errors import InputError, first_line

MANY_SKIPPED = 0.1  # of the rows
LOOKED_AT = 50  # rows, to tell whether a column names their splits
MAX_NAMED = 20  # columns in a message
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")


def read_rows(path: Path, columns: Columns, reading: Reading = USUAL) -> Iterator[Row]:
    """The wanted cells of a file, a folder or a pattern, with white space tidied."""
    return of_one_split(lambda: rows_of_all_splits(path, columns, reading), path.name, reading)


def dataset_rows(dataset: Any, name: str, columns: Columns, reading: Reading = USUAL) -> Iterator[Row]:
    """Likewise, of a `datasets.Dataset`."""

    def rows() -> Iterator[RowOfSplit]:
        picker = _Picker(name, columns, reading)
        yield from picker.pick(formats.of_dataset(dataset), f"{name}, row")
        picker.report()

    return of_one_split(rows, name, reading)


def _is_one_text_a_line(path: Path, columns: Columns) -> bool:
    return len(columns.names) == 1 and not columns.chosen and formats.format_of(path) == "text"


def rows_of_all_splits(path: Path, columns: Columns, reading: Reading) -> Iterator[RowOfSplit]:
    picker = _Picker(path.name, columns, reading)
    if shards.is_saved_dataset(path):
        for split, dataset in _saved_datasets(path).items():
            yield from picker.pick(formats.of_dataset(dataset), f"{path}, row", split)
    else:
        for file, split in shards.shards_of(path).items():
            if _is_one_text_a_line(file, columns):
                _warn_if_table(file, path.name, columns, reading)
                lines = enumerate(map(tidy, read_lines(file, reading.encoding)), 1)
                yield from ((number, [text] if text else [], split) for number, text in lines)
                continue
            unit = "row" if formats.format_of(file) == "parquet" else "line"
            for of_sheet, raw in formats.raw_tables(file, columns, reading):
                for number, cells, of_row in picker.pick(raw, f"{file}, {unit}", of_sheet or split):
                    yield number if file == path else f"{number} of {file.name}", cells, of_row
    picker.report()


def _warn_if_table(file: Path, name: str, columns: Columns, reading: Reading) -> None:
    lines = list(islice(filter(str.strip, read_lines(file, reading.encoding)), misreads.SAMPLED))
    if misreads.are_records(lines):
        form, choice = "a JSON object or list", "key"
    elif separator := misreads.separator_of(lines):
        form, choice = f"a row of a table, parted by {separator}", "name, or its number from 0,"
    else:
        return
    reading.warn(
        f"Nearly every line of {name} is {form}, and each is read whole as one sentence. "
        f"To read one column, give its {choice} with {columns.setting}"
    )


def _saved_datasets(folder: Path) -> dict[str | None, Any]:
    """By split. Its arrow files are checked here, since the library would fail only on reaching a damaged row."""
    from datasets import load_from_disk

    try:
        saved = load_from_disk(str(folder))
        by_name = saved if isinstance(saved, dict) else {None: saved}
        for dataset in by_name.values():
            dataset.data.validate(full=True)
    except Exception as error:  # the library's errors share no base class
        raise InputError(f"Cannot read {folder}: {first_line(error)}") from error
    by_split = {split_named(name or ""): dataset for name, dataset in by_name.items()}
    if len(by_name) > 1 and (None in by_split or len(by_split) < len(by_name)):
        raise InputError(f"{folder} has the splits {', '.join(map(str, by_name))}. Name the folder of one of them")
    return by_split


class _Picker:
    """Picks the wanted cells of raw rows, from one file or several, and at the end says what it left."""

    def __init__(self, name: str, columns: Columns, reading: Reading) -> None:
        self.name, self.columns, self.reading = name, columns, reading
        self.used: list[str] = []
        self.unused: dict[str, None] = {}  # a set that keeps its order
        self.rows = 0
        self.empty: Counter[int] = Counter()  # the incomplete rows, by the place of their first empty cell
        self.spread = 0  # the rows with lists, that became several

    def pick(self, raw: Iterable[RawRow], where: str, split_of_file: str | None = None) -> Iterator[RowOfSplit]:
        known: Sequence[str] | None = None
        rows = iter(raw)
        first = list(islice(rows, LOOKED_AT))
        for number, header, cells in chain(first, rows):
            if not cells:
                yield number, [], None
                continue
            if header is not known:
                alike = [cells, *(others for _, names, others in first if others and names is header)]
                known, (places, split_at) = header, self._find(header, alike, f"{where} {number}")
            split = split_of_file if split_at is None else _split_in(header[split_at], cells[split_at], where, number)
            for wanted in self._without_lists([cells[i] for i in places]):
                texts = [_text(cell, where, number) for cell in wanted]
                self.rows += 1
                if not all(texts):
                    self.empty[texts.index("")] += 1
                yield number, texts if any(texts) else [], split

    def _find(self, header: Sequence[str], rows: list[Sequence[Any]], where: str) -> tuple[list[int], int | None]:
        """The places of the wanted columns, and of the one that names the split."""
        places = self.columns.find(header, where)
        self._check_unused(header, rows, places, where)
        if self.used and len(self.used) != len(places):
            raise InputError(f"{where}: has {len(places)} of the columns, and earlier rows have {len(self.used)}")
        self.used, split_at = [header[i] for i in places], self._split_column(header, rows, places)
        if len(self.unused) <= MAX_NAMED:
            taken = {*places, split_at}
            self.unused |= {name: None for i, name in enumerate(header) if name.strip() and i not in taken}
        return places, split_at

    def _check_unused(self, header: Sequence[str], rows: list[Sequence[Any]], used: list[int], where: str) -> None:
        for i, name in enumerate(header):
            if i in used:
                continue
            answers = {YES_OR_NO.get(plain(str(row[i])[:10].strip())) for row in rows}
            if None not in answers and splits_in(name) and self.reading.split != EVERY_SPLIT:
                raise InputError(
                    f"{where}: the column {name[:40]!r} seems to hold some rows out. "
                    "Replace it with a column `split`, of train, dev and test; or rename it"
                )
            self.columns.check_can_leave(name, len(used), is_yes_or_no=answers == {0, 1}, where=where)

    def _split_column(self, header: Sequence[str], rows: list[Sequence[Any]], used: list[int]) -> int | None:
        if self.reading.split == EVERY_SPLIT:
            return None
        for i, name in enumerate(header):
            if i not in used and is_split_column(name, [row[i] for row in rows], bool(self.columns.chosen)):
                return i
        return None

    def _without_lists(self, cells: list[Any]) -> list[list[Any]]:
        """As many rows as the longest list has texts. A shorter one starts again, so every text is used."""
        if not self.columns.takes_negatives or not any(isinstance(cell, list) for cell in cells[1:]):
            return [cells]
        anchor, *others = cells
        lists = [(cell or [None]) if isinstance(cell, list) else [cell] for cell in others]
        count = max(map(len, lists))
        self.spread += count > 1
        return [[anchor, *(texts[i % len(texts)] for texts in lists)] for i in range(count)]

    def report(self) -> None:
        name, warn = self.name, self.reading.warn
        if self.unused:
            warn(f"Of the columns of {name}, these are not used: {_listed(self.unused)}. Read: {_listed(self.used)}")
        if self.spread:
            warn(f"{name}: {self.spread:,} rows have lists of texts. Each becomes as many rows as its longest list has")
        if self.empty.total() > MANY_SKIPPED * self.rows:
            [(place, _)] = self.empty.most_common(1)
            remedy = "Is that the right column?"
            if place >= self.columns.required and self.columns.takes_negatives and self.columns.setting:
                without = self.columns.setting.replace("...", ",".join(self.used[:place]))
                remedy = f"To keep them, fill it in, or leave it out with '{without}'"
            skipped = f"{self.empty.total():,} of the {self.rows:,} rows of {name} are skipped"
            warn(f"{skipped}, since {self.used[place]!r} is empty. {remedy}")


def _listed(columns: Iterable[str]) -> str:
    names = [repr(name[:40]) for name in columns]
    return ", ".join(names if len(names) <= MAX_NAMED else [*names[:MAX_NAMED], "and more"])


def _split_in(column: str, cell: object, where: str, number: int) -> str:
    if split := split_named(str(cell)[:100]):
        return split
    raise InputError(
        f"{where} {number}: the column {column[:40]!r} has {str(cell)[:40]!r}, and not train, dev or test. "
        "If it does not divide the rows, rename it"
    )


def _text(cell: object, where: str, number: int) -> str:
    if not isinstance(cell, str):
        if isinstance(cell, list | dict | bytes):
            raise InputError(f"{where} {number}: a cell holds a list, object or bytes, not text. {formats.AS_RECORDS}")
        is_missing = cell is None or (isinstance(cell, float) and math.isnan(cell))
        cell = "" if is_missing else str(cell)
    if len(cell) > MAX_TEXT:
        raise InputError(f"{where} {number}: longer than the limit of {MAX_TEXT:,} characters")
    if not cell.isascii() and _HALF_A_CHARACTER.search(cell):
        raise InputError(f"{where} {number}: holds half of a surrogate pair, which is not text")
    return tidy(cell)
