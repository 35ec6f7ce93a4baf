"""From raw rows to the wanted cells of the wanted rows. Every cell stays text, and an error names its file and line."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from simcse_core.data.rows import formats, shards
from simcse_core.data.rows.columns import BEIR_TEXTS, Columns
from simcse_core.data.rows.delimited import RawRow
from simcse_core.data.rows.splits import Row, RowOfSplit, is_split_column, of_one_split, split_named, splits_in
from simcse_core.data.rows.text import (
    AS_TRAIN,
    EVERY_SPLIT,
    MAX_TEXT,
    ReadOptions,
    check_limit,
    collapse_spaces,
    match_key,
    parse_number,
    quoted_list,
    read_lines,
)
from simcse_core.data.rows.where import Selection
from simcse_core.errors import InputError

MANY_SKIPPED = 0.1  # of the rows
LOOKED_AT = 50  # rows, to tell whether a column names their splits
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")


def read_rows(path: Path, columns: Columns, reading: ReadOptions = AS_TRAIN) -> Iterator[Row]:
    """The wanted cells of a file, a folder or a pattern, with white space tidied."""
    return of_one_split(lambda: rows_of_all_splits(path, columns, reading), path.name, reading)


def dataset_rows(dataset: Any, name: str, columns: Columns, reading: ReadOptions = AS_TRAIN) -> Iterator[Row]:
    """The wanted cells of a `datasets.Dataset`."""

    def rows() -> Iterator[RowOfSplit]:
        picker = _Picker(name, columns, reading)
        yield from picker.pick(formats.of_dataset(dataset), f"{name}, row")
        picker.report()

    return of_one_split(rows, name, reading)


def rows_of_all_splits(path: Path, columns: Columns, reading: ReadOptions) -> Iterator[RowOfSplit]:
    picker = _Picker(path.name, columns, reading)
    for file, split in shards.shards_of(path, reading).items():
        form = formats.format_of(file)
        if form == "text" and len(columns.names) == 1 and not (columns.chosen or reading.where):
            warn_if_table(read_lines(file, reading.encoding), path.name, columns.setting, reading)
            lines = enumerate(map(collapse_spaces, read_lines(file, reading.encoding)), 1)
            yield from ((number, [text] if text else [], split) for number, text in lines)
            continue
        at = f"{file}, {'row' if form in ('parquet', 'saved') else 'line'}"
        for of_table, raw in formats.raw_tables(file, columns, reading):
            for number, cells, of_row in picker.pick(raw, at, of_table or split):
                yield number if file == path else f"{number} of {file.name}", cells, of_row
    picker.report()


class _Picker:
    """Picks the wanted cells of raw rows, from one file or several, and at the end says what it left."""

    def __init__(self, name: str, columns: Columns, reading: ReadOptions) -> None:
        self.name, self.columns, self.reading = name, columns, reading
        self.selection = Selection(name, columns, reading)
        self.header: Sequence[str] = []
        self.used: list[str] = []
        self.unused: dict[str, None] = {}  # a set that keeps its order
        self.rows = self.spread = 0  # all that were given, and those with lists that became several
        self.empty: Counter[int] = Counter()  # the incomplete rows, by the place of their first empty cell

    def pick(self, raw: Iterable[RawRow], at: str, split_of_file: str | None = None) -> Iterator[RowOfSplit]:
        known: Sequence[str] | None = None
        rows = iter(raw)
        first = list(islice(rows, LOOKED_AT))
        for number, header, record in chain(first, rows):
            if not record:
                yield number, [], None
                continue
            here = f"{at} {number}"
            if header is not known:
                alike = [record, *(others for _, names, others in first if others and names == header)]
                known, (places, split_at, watched) = header, self._find(header, alike, here)
            for cells in _unzipped(record, places, here):
                if not self.selection.keeps(dict(zip(header, cells, strict=False)), watched):
                    continue
                split = split_of_file if split_at is None else self._split(header[split_at], cells[split_at], here)
                for wanted in self._without_lists([cells[i] for i in places]):
                    texts = [_text(cell, here) for cell in wanted]
                    self.rows += 1
                    if not all(texts):
                        self.empty[texts.index("")] += 1
                    yield number, texts if any(texts) else [], split

    def _find(self, header: Sequence[str], rows: list[Any], at: str) -> tuple[list[int], int | None, list[str]]:
        """Return the places of the wanted columns and of the split, and the names of those whose values may matter."""
        places = self.columns.find(header, at)
        if self.used and len(self.used) != len(places):
            raise InputError(f"{at}: has {len(places)} of the columns, and earlier rows have {len(self.used)}")
        self.header, self.used = header, [header[i] for i in places]
        others = {i: name for i, name in enumerate(header) if i not in places}
        splits = (i for i in others if is_split_column(header[i], [row[i] for row in rows], bool(self.columns.chosen)))
        split_at = None if self.reading.split == EVERY_SPLIT else next(splits, None)
        unused = [name for i, name in others.items() if i != split_at and match_key(name) not in self.selection.wanted]
        self.unused |= dict.fromkeys(filter(str.strip, unused))
        are_positives = len(places) <= self.columns.positive_up_to
        return places, split_at, [name for name in dict.fromkeys(unused) if are_positives or splits_in(name)]

    def _split(self, column: str, cell: object, at: str) -> str | None:
        split = split_named(str(cell)[:100])
        if match_key(column) in self.selection.wanted:  # the user chose these rows, but test rows still never train
            return split if split == "test" else None
        if not split:
            has = f"the column {column[:40]!r} has {str(cell)[:40]!r}, and not train, dev or test"
            raise InputError(f"{at}: {has}. Choose its rows, as in {self.selection.override(column, [str(cell)[:40]])}")
        return split

    def _without_lists(self, cells: list[Any]) -> list[list[Any]]:
        """As many rows as the longest list has texts. A shorter one starts again, so every text is used."""
        if not self.columns.takes_negatives or not any(isinstance(cell, list) for cell in cells[1:]):
            return [cells]
        lists = [(cell or [None]) if isinstance(cell, list) else [cell] for cell in cells[1:]]
        count = max(map(len, lists))
        self.spread += count > 1
        return [[cells[0], *(texts[i % len(texts)] for texts in lists)] for i in range(count)]

    def report(self) -> None:
        name, warn, columns = self.name, self.reading.warn, self.columns
        self.selection.check_where(self.header)
        self.selection.check_unread(self.used, bool(columns.chosen) and replace(columns, chosen=()).are_in(self.used))
        if self.unused and columns is not BEIR_TEXTS:  # which has fields that nobody reads
            warn(f"Columns of {name} that are not used: {quoted_list(self.unused)}. Read: {quoted_list(self.used)}")
        if self.spread:
            warn(f"{name}: {self.spread:,} rows have lists of texts. Each becomes as many rows as its longest list has")
        if self.empty.total() > MANY_SKIPPED * self.rows and not self.reading.is_task:  # a task skips none
            [(place, _)] = self.empty.most_common(1)
            remedy = "Is that the right column?"
            if place >= columns.required and columns.takes_negatives and columns.setting:
                remedy = f"To keep them, fill it in, or leave it out with {self.selection.naming(self.used[:place])}"
            skipped = f"{self.empty.total():,} of the {self.rows:,} rows of {name} are skipped"
            warn(f"{skipped}, since {self.used[place]!r} is empty. {remedy}")


def _unzipped(cells: Sequence[Any], places: list[int], at: str) -> list[Sequence[Any]]:
    """Return the rows in a record that has a list for each column, as MTEB's do. Any other record is one row."""
    if len(places) < 2 or not all(isinstance(cells[i], list) for i in places):
        return [cells]
    if len(lengths := {len(cell) for cell in cells if isinstance(cell, list)}) > 1:
        raise InputError(f"{at}: its columns are lists of different lengths: {', '.join(map(str, sorted(lengths)))}")
    return [[cell[i] if isinstance(cell, list) else cell for cell in cells] for i in range(lengths.pop())]


def _text(cell: object, at: str) -> str:
    if isinstance(cell, dict) and "text" in cell:  # a passage, as Tevatron and DPR write one
        return collapse_spaces(f"{_text(cell.get('title'), at)} {_text(cell['text'], at)}")
    if isinstance(cell, list | dict | bytes):
        raise InputError(f"{at}: a cell holds a list, object or bytes, not text. {formats.AS_RECORDS}")
    text = "" if cell is None or cell != cell else str(cell)  # NaN is not equal to itself
    if len(text) > MAX_TEXT:
        raise InputError(f"{at}: longer than the limit of {MAX_TEXT:,} characters")
    if not text.isascii() and _HALF_A_CHARACTER.search(text):
        raise InputError(f"{at}: holds half of a surrogate pair, which is not text")
    return collapse_spaces(text)


def complete_rows(path: Path, columns: Columns, limit: int, reading: ReadOptions) -> Iterator[Row]:
    """With their line numbers. Empty rows are passed over, and an empty cell is refused."""
    rows = (row for row in read_rows(path, columns, reading) if row[1])
    for count, (number, cells) in enumerate(rows, 1):
        if not all(cells):
            raise InputError(f"{path}, line {number}: a cell is empty")
        check_limit(path, count, limit, "rows")
        yield number, cells


SAMPLED = 200  # texts, from the start
NEARLY_ALL = 0.9
_RECORD = re.compile(r"""\[?\s*\{\s*["'].*\}\s*,?\s*\]?|\[\s*["'].*\]\s*,?""")  # as JSON or Python writes one
# In prose, a comma or a semicolon has a space after it, or stands in a number.
_SEPARATORS = {"tabs": "\t", "bars": r"\|", "commas": r"(?<!\d),(?! )|,(?![ \d])", "semicolons": ";(?! )"}


def _are_records(texts: Sequence[str]) -> bool:
    return bool(texts) and sum(bool(_RECORD.fullmatch(text.strip())) for text in texts) >= NEARLY_ALL * len(texts)


def warn_if_table(file: Iterable[str], name: str, setting: str | None, reading: ReadOptions) -> None:
    """Warn if the lines of a plain-text corpus are records, or nearly all have a separator."""
    lines = list(islice(filter(str.strip, file), SAMPLED))
    forms = ["a JSON object or list"] if _are_records(lines) else []
    for separator, pattern in _SEPARATORS.items():
        counts = Counter(len(re.findall(pattern, line.strip())) for line in lines)
        is_regular = separator in ("tabs", "bars") or max(counts.values(), default=0) >= len(lines) / 2
        if len(lines) > 1 and counts[0] <= (1 - NEARLY_ALL) * len(lines) and is_regular:
            forms.append(f"a row of a table, parted by {separator}")
    if forms:
        remedy = f"To read one column, give its name, or its number from 0, with {setting}"
        reading.warn(f"Nearly every line of {name} is {forms[0]}, and each is read whole as one sentence. {remedy}")


def warn_of_non_text(rows: Iterable[Row], name: str, reading: ReadOptions) -> Iterator[Row]:
    """Warn of numbers, lists and missing values that some program has turned into text."""
    first: list[list[str]] = []
    missing = 0
    for row in rows:
        missing += "nan" in row[1]
        if len(first) < SAMPLED and row[1]:
            first.append(row[1])
        yield row
    if missing:
        reading.warn(f"{missing:,} rows of {name} have the text 'nan', and are kept. If it means no value, empty it")
    columns = list(zip(*first, strict=True))
    if numbers := next((texts for texts in columns if None not in map(parse_number, texts)), None):
        reading.warn(f"A column of {name} is read as text, and has only numbers, such as {numbers[0]}. Is it meant?")
    if any(map(_are_records, columns[1:])):
        reading.warn(f"A column of {name} has lists written as text, brackets and all. Save it as .jsonl or .parquet")
