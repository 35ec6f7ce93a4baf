"""Pick the wanted cells of the wanted rows. Every cell stays text, and an error names its file and line."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from simcse_core.data.rows import formats, shards
from simcse_core.data.rows.cells import cell_as_str, collapse_spaces, match_key, quoted_list
from simcse_core.data.rows.columns import BEIR_TEXTS, Columns
from simcse_core.data.rows.delimited import RawRow
from simcse_core.data.rows.splits import Row, RowWithSplit, is_split_column, keep_one_split, split_named, splits_in
from simcse_core.data.rows.text import AS_TRAIN, EVERY_SPLIT, MAX_TEXT, ReadOptions, check_limit
from simcse_core.data.rows.where import RowFilter
from simcse_core.errors import InputError

MANY_SKIPPED = 0.1  # skipping a greater share of the rows gets a warning
SPLIT_SAMPLE = 50  # rows that are inspected to tell whether a column names their splits
_SURROGATE = re.compile("[\ud800-\udfff]")


def read_rows(path: Path, columns: Columns, options: ReadOptions = AS_TRAIN) -> Iterator[Row]:
    """Yield the wanted cells of one split of a file, a folder or a pattern, with white space collapsed."""
    return keep_one_split(lambda: rows_of_all_splits(path, columns, options), path.name, options)


def complete_rows(path: Path, columns: Columns, limit: int, options: ReadOptions) -> Iterator[Row]:
    """Like `read_rows`, but skip empty rows, and refuse an empty cell or more than `limit` rows."""
    rows = (row for row in read_rows(path, columns, options) if row[1])
    for count, (number, cells) in enumerate(rows, 1):
        if not all(cells):
            raise InputError(f"{path}, line {number}: a cell is empty")
        check_limit(path, count, limit, "rows")
        yield number, cells


def read_subsets(path: Path, columns: Columns, options: ReadOptions) -> dict[str, list[tuple[list[str], str]]]:
    """For each column of `options.subsets`, list the cells and that column's value of each row that is not empty."""

    def rows_with(column: str) -> list[tuple[list[str], str]]:
        rows = read_rows(path, replace(columns, extra=column), replace(options, warn=lambda text: None))
        return [(cells[:-1], cells[-1] or "(empty)") for _, cells in rows if any(cells[:-1])]

    return {column: rows_with(column) for column in options.subsets}


def subsets_of_items(
    items: Sequence[tuple[str, ...]], path: Path, columns: Columns, options: ReadOptions
) -> dict[str, list[str]]:
    """Like `read_subsets`, for items that are the first cells of one row or of several, which may then disagree."""
    subsets = {}
    for column, rows in read_subsets(path, columns, options).items():
        of_item: dict[tuple[str, ...], str] = {}
        for cells, value in rows:
            item = tuple(cells[: len(items[0])])
            of_item[item] = value if of_item.get(item, value) == value else "(several)"
        subsets[column] = [of_item[item] for item in items]
    return subsets


def dataset_rows(dataset: Any, name: str, columns: Columns, options: ReadOptions = AS_TRAIN) -> Iterator[Row]:
    """Like `read_rows`, for a `datasets.Dataset`."""

    def read() -> Iterator[RowWithSplit]:
        picker = _Picker(name, columns, options)
        yield from picker.pick(formats.read_dataset(dataset), f"{name}, row")
        picker.finish()

    return keep_one_split(read, name, options)


def rows_of_all_splits(path: Path, columns: Columns, options: ReadOptions) -> Iterator[RowWithSplit]:
    picker = _Picker(path.name, columns, options)
    for file, split_of_file in shards.shards_of(path, options).items():
        file_format = formats.format_of(file)
        if file_format == "text" and len(columns.names) == 1 and not (columns.chosen or options.where):
            lines = enumerate(formats.read_sentences(file, path.name, columns, options), 1)
            yield from ((number, [text] if text else [], split_of_file) for number, text in lines)
            continue
        prefix = f"{file}, {'row' if file_format in ('parquet', 'saved') else 'line'}"
        for split_of_table, raw_rows in formats.read_tables(file, columns, options):
            for number, cells, split in picker.pick(raw_rows, prefix, split_of_table or split_of_file):
                yield number if file == path else f"{number} of {file.name}", cells, split
    picker.finish()


class _Picker:
    """Picks the wanted cells of raw rows, from one file or several. `finish` then reports what was left out."""

    def __init__(self, name: str, columns: Columns, options: ReadOptions) -> None:
        self.name, self.columns, self.options = name, columns, options
        self.filter = RowFilter(name, columns, options)
        self.header: Sequence[str] = []
        self.used: list[str] = []
        self.unused: dict[str, None] = {}  # a set that keeps its order
        self.rows = 0
        self.expanded_rows = 0  # those whose lists made several rows
        self.incomplete_rows: Counter[int] = Counter()  # by the index of their first empty cell

    def pick(self, raw_rows: Iterable[RawRow], prefix: str, split: str | None = None) -> Iterator[RowWithSplit]:
        """A row's location is `prefix` and its number. It belongs to `split`, unless a column says otherwise."""
        last_header: Sequence[str] | None = None
        rows = iter(raw_rows)
        first_rows = list(islice(rows, SPLIT_SAMPLE))
        for number, header, record in chain(first_rows, rows):
            if not record:
                yield number, [], None
                continue
            location = f"{prefix} {number}"
            if header is not last_header:  # in JSON, each record has keys of its own
                sample = [record, *(cells for _, names, cells in first_rows if cells and names == header)]
                indexes, split_index, unread = self._find_columns(header, sample, location)
                last_header = header
            for cells in _unzipped(record, indexes, location):
                if not self.filter.keeps(dict(zip(header, cells, strict=False)), unread):
                    continue
                row_split = split if split_index is None else self._split(header, cells, split_index, location)
                for picked in self._expand_lists([cells[i] for i in indexes]):
                    texts = [_text(cell, location) for cell in picked]
                    self.rows += 1
                    if not all(texts):
                        self.incomplete_rows[texts.index("")] += 1
                    yield number, texts if any(texts) else [], row_split

    def _find_columns(
        self, header: Sequence[str], sample: list[Any], location: str
    ) -> tuple[list[int], int | None, list[str]]:
        """Return the indexes of the wanted columns and of the split column, and the unread columns worth checking."""
        indexes, is_chosen = self.columns.find(header, location), bool(self.columns.chosen)
        if self.used and len(self.used) != len(indexes):
            raise InputError(f"{location}: has {len(indexes)} of the columns, and earlier rows have {len(self.used)}")
        self.header, self.used = header, [header[i] for i in indexes]
        others = {i: name for i, name in enumerate(header) if i not in indexes}
        splits = (i for i in others if is_split_column(header[i], [row[i] for row in sample], is_chosen))
        split_index = None if self.options.split == EVERY_SPLIT else next(splits, None)
        named = {*self.filter.wanted, *map(match_key, self.options.subsets)}
        unused = [name for i, name in others.items() if i != split_index and match_key(name) not in named]
        self.unused |= dict.fromkeys(filter(str.strip, unused))
        assumes_positives = len(indexes) <= self.columns.positive_up_to
        unread = [name for name in dict.fromkeys(unused) if assumes_positives or splits_in(name)]
        return [*indexes, *self.columns.find_extra(header, location)], split_index, unread

    def _split(self, header: Sequence[str], cells: Sequence[Any], index: int, location: str) -> str | None:
        column, value = header[index], str(cells[index])
        split = split_named(value[:100])
        if match_key(column) in self.filter.wanted:  # the user chose these rows, but test rows still never train
            return split if split == "test" else None
        if not split:
            raise InputError(
                f"{location}: the column {column[:40]!r} has {value[:40]!r}, and not train, dev or test. "
                f"Choose its rows, as in {self.filter.where_override(column, [value[:40]])}"
            )
        return split

    def _expand_lists(self, cells: list[Any]) -> list[list[Any]]:
        """Make as many rows as the longest list of positives or negatives has texts. Shorter lists are cycled."""
        if not self.columns.takes_negatives or not any(isinstance(cell, list) for cell in cells[1:]):
            return [cells]
        lists = [(cell or [None]) if isinstance(cell, list) else [cell] for cell in cells[1:]]
        count = max(map(len, lists))
        self.expanded_rows += count > 1
        return [[cells[0], *(texts[i % len(texts)] for texts in lists)] for i in range(count)]

    def finish(self) -> None:
        name, warn, columns = self.name, self.options.warn, self.columns
        self.filter.check_where(self.header)
        self.filter.check_unread_columns(self.used)
        if self.unused and columns is not BEIR_TEXTS:  # which has fields that nobody reads
            warn(f"These columns of {name} are not used: {quoted_list(self.unused)}. Read: {quoted_list(self.used)}")
        if count := self.expanded_rows:
            warn(f"{name}: {count:,} rows have lists of texts. Each becomes as many rows as its longest list has")
        skipped = self.incomplete_rows.total()
        if skipped > MANY_SKIPPED * self.rows and not self.options.is_task:  # a task refuses such a row instead
            [(index, _)] = self.incomplete_rows.most_common(1)
            remedy = "Is that the right column?"
            if index >= columns.required and columns.takes_negatives and columns.setting:
                remedy = f"To keep them, fill it in, or drop it with {self.filter.columns_override(self.used[:index])}"
            cause = f"{self.used[index]!r} is empty"
            warn(f"{skipped:,} of the {self.rows:,} rows of {name} are skipped, since {cause}. {remedy}")


def _unzipped(cells: Sequence[Any], indexes: list[int], location: str) -> list[Sequence[Any]]:
    """Return the rows in a record that has a list for each column, as MTEB's do. Any other record is one row."""
    if len(indexes) < 2 or not all(isinstance(cells[i], list) for i in indexes):
        return [cells]
    lengths = sorted({len(cell) for cell in cells if isinstance(cell, list)})
    if len(lengths) > 1:
        raise InputError(f"{location}: its columns are lists of different lengths: {', '.join(map(str, lengths))}")
    return [[cell[i] if isinstance(cell, list) else cell for cell in cells] for i in range(lengths[0])]


def _text(cell: object, location: str) -> str:
    if isinstance(cell, dict) and "text" in cell:  # a passage, as Tevatron and DPR write one
        return collapse_spaces(f"{_text(cell.get('title'), location)} {_text(cell['text'], location)}")
    if isinstance(cell, list | dict | bytes):
        raise InputError(f"{location}: a cell holds a list, object or bytes, not text. {formats.SAVE_AS_RECORDS}")
    text = cell_as_str(cell)
    if len(text) > MAX_TEXT:
        raise InputError(f"{location}: longer than the limit of {MAX_TEXT:,} characters")
    if not text.isascii() and _SURROGATE.search(text):
        raise InputError(f"{location}: holds half of a surrogate pair, which is not text")
    return collapse_spaces(text)
