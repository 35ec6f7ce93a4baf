"""Rows of text from files as people save them. Every cell stays text, and every error names its file and line."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from simcse_core.errors import InputError, first_line

MAX_LINE = 100_000  # characters
HEADER_WITHIN = 50  # lines
DELIMITERS = "\t,;|"
DELIMITED, JSON_LINES = (".csv", ".tsv", ".txt", ""), (".jsonl", ".ndjson", ".json")
SUFFIXES = (*DELIMITED, *JSON_LINES, ".parquet")

_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_NOT_ALPHANUMERIC = bytes(code for code in range(128) if not chr(code).isalnum())
_QUOTED = re.compile(r'"([^"]|"")*"')

Row = tuple[int, list[str]]  # the line number and the cells; no cells for an empty row


@dataclass(frozen=True)
class Columns:
    """The columns to read, each by the names that it may go by. Those after the first `required` may be absent."""

    names: Sequence[Sequence[str]]
    required: int
    setting: str | None  # how a user names others
    telltales: Sequence[str] = ()  # a column that shows the rows are not what they are taken for

    def named(self, names: Sequence[str] | None) -> "Columns":
        if not names:
            return self
        if not self.required <= len(names) <= len(self.names):
            counts = " or ".join(map(str, range(self.required, len(self.names) + 1)))
            raise InputError(f"{self.setting} names {len(names)} columns, and needs {counts}")
        return Columns([[name] for name in names], len(names), self.setting)

    def find(self, header: Sequence[str], where: str) -> list[int] | None:
        found = [[i for i, cell in enumerate(header) if fold(cell) in map(fold, names)] for names in self.names]
        if not all(found[: self.required]):
            return None
        if telltale := next((cell for cell in header if fold(cell) in map(fold, self.telltales)), None):
            raise InputError(
                f"{where}: the column {telltale!r} suggests that not every row is a positive pair. "
                f"Keep only those that are, or confirm by naming the columns with {self.setting}"
            )
        if rivals := next((hits for hits in found if len(hits) > 1), None):
            listed = " and ".join(repr(header[i]) for i in rivals)
            raise InputError(f"{where}: both {listed} could be meant. Rename one{self._or_name}")
        return [hits[0] for hits in found if hits]

    def require(self, header: Sequence[str], where: str) -> list[int]:
        if (found := self.find(header, where)) is None:
            raise self.missing(where, ", ".join(header))
        return found

    def missing(self, where: str, seen: str) -> InputError:
        wanted = ", ".join(names[0] for names in self.names[: self.required])
        return InputError(
            f"{where}: no header names the columns {wanted} (found {seen[:80]!r}). Add one{self._or_name}"
        )

    @property
    def _or_name(self) -> str:
        return f", or name your own columns with {self.setting}" if self.setting else ""


def fold(text: str) -> str:
    """Without case, spacing or punctuation."""
    if text.isascii():  # the same result, ten times as fast: this runs on every line of a corpus
        return text.encode().lower().translate(None, _NOT_ALPHANUMERIC).decode() or text
    return re.sub(r"[\W_]+", "", text.casefold()) or text


def tidy(text: str) -> str:
    return " ".join(text.split())


def read_lines(path: Path, encoding: str = "utf-8-sig") -> Iterator[str]:
    try:
        with path.open(encoding=encoding, errors="surrogateescape") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 1), ""), 1):
                if ("\0" in line or not line.isascii()) and _NOT_TEXT.search(line):
                    raise InputError(f"{path}, line {number}: not UTF-8 text, or holds a NUL. Save the file as UTF-8")
                if len(line) > MAX_LINE and line[-1] != "\n":
                    raise InputError(f"{path}, line {number}: longer than the limit of {MAX_LINE:,} characters")
                yield line
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}") from error


def read_rows(path: Path, columns: Columns) -> Iterator[Row]:
    """The wanted cells of a CSV, TSV, JSON Lines or Parquet file, with white space tidied."""
    suffix = path.suffix.lower()
    if suffix in DELIMITED:
        return _delimited(path, columns)
    if suffix in JSON_LINES:
        return record_rows(_json_lines(path), columns, f"{path}, line")
    if suffix == ".parquet":
        return record_rows(_parquet(path), columns, f"{path}, row")
    raise InputError(f"{path}: cannot read a {suffix} file. Save it as one of: {' '.join(filter(None, SUFFIXES))}")


def record_rows(records: Iterable[dict[str, Any] | None], columns: Columns, where: str) -> Iterator[Row]:
    header: list[str] = []
    keys: list[str] = []
    for number, record in enumerate(records, 1):
        if record is None:
            yield number, []
            continue
        if list(record) != header or not header:
            header = list(record)
            width = len(keys)
            keys = [header[i] for i in columns.require(header, f"{where} {number}")]
            if width and width != len(keys):
                raise InputError(f"{where} {number}: has {len(keys)} of the columns, and earlier rows have {width}")
        cells = [record[key] for key in keys]
        if any(isinstance(cell, list | dict | bytes) for cell in cells):
            raise InputError(f"{where} {number}: a cell of {', '.join(keys)} holds a list, object or bytes, not text")
        texts = ["" if cell is None else tidy(str(cell)) for cell in cells]
        if max(map(len, texts)) > MAX_LINE:
            raise InputError(f"{where} {number}: longer than the limit of {MAX_LINE:,} characters")
        if not all(map(str.isascii, texts)) and re.search("[\ud800-\udfff]", "".join(texts)):
            raise InputError(f"{where} {number}: holds half of a surrogate pair, which is not text")
        yield number, texts if any(texts) else []


def _json_lines(path: Path) -> Iterator[dict[str, Any] | None]:
    for number, line in enumerate(read_lines(path), 1):
        try:
            record = json.loads(line, parse_int=str, parse_float=str) if line.strip() else None
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {number}: not one JSON object a line ({error.msg})") from error
        if not isinstance(record, dict | None):
            raise InputError(f"{path}, line {number}: not one JSON object a line")
        yield record


def _parquet(path: Path) -> Iterator[dict[str, Any]]:
    from pyarrow import ArrowException, parquet

    try:
        for batch in parquet.ParquetFile(path).iter_batches(10_000):
            yield from batch.to_pylist()
    except (ArrowException, OSError) as error:
        raise InputError(f"Cannot read {path}: {first_line(error)}") from error


class Header(NamedTuple):
    line: int
    delimiter: str
    cells: list[str]
    wanted: list[int]  # the positions of the columns to read


def _find_header(path: Path, columns: Columns) -> Header:
    """The widest of the first lines that names the columns, so that a title such as "Sentences" is passed over."""
    top = list(islice(read_lines(path), HEADER_WITHIN))
    candidates = []
    for number, line in enumerate(top, 1):
        for delimiter in DELIMITERS:
            cells = _trimmed(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
            if found := columns.find(cells, f"{path}, line {number}"):
                candidates.append(Header(number, delimiter, cells, found))
    if not candidates:
        raise columns.missing(str(path), next(filter(None, map(tidy, top)), "an empty file"))

    def is_plausible(header: Header) -> bool:
        """After the first candidate, one that is wider than the rows below it is just a sentence with commas."""
        if header.line == candidates[0].line:
            return True
        below = (row for row in csv.reader(top[header.line :], delimiter=header.delimiter) if _trimmed(row))
        return all(len(row) >= len(header.cells) for row in islice(below, 5))

    return max(filter(is_plausible, candidates), key=lambda header: len(header.cells))  # of equals, the first


def _trimmed(cells: list[str]) -> list[str]:
    while cells and not cells[-1].strip():
        cells = cells[:-1]
    return cells


def _quotes_are_text(lines: Iterable[str], width: int) -> bool:
    """Whether a tab-separated file is unquoted: each line is a whole row, and has quotes that no CSV writer leaves."""
    stray = False
    for line in filter(str.strip, lines):
        cells = line.rstrip("\n").split("\t")
        if len(cells) < width or len(_trimmed(cells)) > width:
            return False
        stray = stray or any('"' in cell and not _QUOTED.fullmatch(cell) for cell in cells)
    return stray


def _delimited(path: Path, columns: Columns) -> Iterator[Row]:
    start, delimiter, header, found = _find_header(path, columns)
    width = len(header)
    quoting_expected = delimiter != "\t" or (width == 1 and path.suffix.lower() == ".csv")
    literal = not quoting_expected and _quotes_are_text(islice(read_lines(path), start, None), width)
    reader = csv.reader(
        islice(read_lines(path), start, None),
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,
    )
    while True:
        number = start + reader.line_num + 1
        try:
            cells = next(reader, None)
        except csv.Error as error:
            fix = 'Quote the whole cell and double the quotes in it ("")'
            raise InputError(f"{path}, line {number}: a stray or unclosed quote ({error}). {fix}") from error
        if cells is None:
            return
        if not "".join(cells).strip(" " + DELIMITERS) or cells[:width] == header:  # files that were joined repeat it
            yield number, []
            continue
        if len(cells) < width or len(_trimmed(cells)) > width:
            raise InputError(
                f"{path}, line {number}: {len(cells)} cells, and the header on line {start} has {width}. "
                f"The row is cut, or a cell that holds {delimiter!r} needs quotes"
            )
        if width > 1 and start + reader.line_num > number:
            spanned = delimiter.join(cells).splitlines()
            if all(line.count(delimiter) == width - 1 for line in spanned):
                raise InputError(f"{path}, line {number}: a quote opens here and takes in the rows below. Remove it")
        yield number, [tidy(cells[i]) for i in found]
