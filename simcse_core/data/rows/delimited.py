"""The rows of a CSV or TSV file: where its header is, what parts its cells, and whether its quotes are text."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import compress, islice
from pathlib import Path
from typing import Any, NamedTuple

from simcse_core.data.rows.columns import Columns
from simcse_core.data.rows.text import MAX_LINE, MAX_TEXT, ReadOptions, collapse_spaces, quoted_list, suffix_of
from simcse_core.errors import InputError

HEADER_WITHIN, LONGEST_TITLE = 50, 5  # lines
DELIMITERS = "\t,;|"
_QUOTED = re.compile(r'"([^"]|"")*+"')

Lines = Callable[[], Iterable[str]]  # from the first, each time
RawRow = tuple[int, Sequence[str], Sequence[Any]]  # its number, the columns' names, and its cells, or none if empty


class Header(NamedTuple):
    line: int  # 0 if the file has none, and then the cells are the columns' numbers
    delimiter: str
    cells: list[str]


def delimited_rows(path: Path, lines: Lines, columns: Columns, reading: ReadOptions) -> Iterator[RawRow]:
    top = [line[:MAX_TEXT] for line in islice(lines(), HEADER_WITHIN)]
    header = _by_number(path, top, columns, reading) or _by_name(path, top, columns, reading)
    start, delimiter, names = header
    quoting_expected = delimiter != "\t" or (len(names) == 1 and suffix_of(path) in (".csv", ".xlsx"))
    literal = not quoting_expected and _quotes_are_text(islice(lines(), start, None), len(names))
    quoting: Any = csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL
    body = islice(lines(), start, None)
    reader = csv.reader(body, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    number, repeats = start + 1, []
    try:
        with _long_cells_allowed():
            for cells in reader:
                last = start + reader.line_num
                if start and _trimmed(cells) == _trimmed(names):  # joined files repeat the header
                    repeats.append(f"line {number}")
                    cells.clear()
                yield number, names, _checked(cells, header, f"{path}, line {number}", spans_lines=last > number)
                number = last + 1
    except csv.Error as error:
        fix = 'Quote the whole cell and double the quotes in it ("")'
        raise InputError(f"{path}, line {number}: a stray or unclosed quote ({error}). {fix}") from error
    if repeats:
        reading.warn(
            f"{len(repeats):,} rows of {path.name} repeat its header, and are left out: {quoted_list(repeats)}"
        )


@contextmanager
def _long_cells_allowed() -> Iterator[None]:
    before = csv.field_size_limit(MAX_LINE)  # which holds for the whole process
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _checked(cells: list[str], header: Header, at: str, spans_lines: bool) -> list[str]:
    start, delimiter, names = header
    width = len(names)
    if not "".join(cells).strip(" " + DELIMITERS):
        return []
    if len(cells) < width or len(_trimmed(cells)) > width:
        model = f"the header on line {start}" if start else "the first row"
        cause = f"The row is cut, or a cell that holds {delimiter!r} needs quotes"
        raise InputError(f"{at}: {len(cells)} cells, and {model} has {width}. {cause}")
    spanned = delimiter.join(cells).splitlines() if spans_lines and width > 1 else []
    if spanned and all(line.count(delimiter) == width - 1 for line in spanned):
        raise InputError(f"{at}: a quote opens here and takes in the rows below. Remove it")
    return cells


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _trimmed(cells: list[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]


def _by_name(path: Path, top: list[str], columns: Columns, reading: ReadOptions) -> Header:
    """The widest of the first lines that names the columns, so that a title such as "Sentences" is passed over."""
    candidates = [
        Header(number, delimiter, cells)
        for number, line in enumerate(top, 1)
        for delimiter in DELIMITERS
        if columns.are_in(cells := _trimmed(_cells(line, delimiter)))
    ]
    if not candidates:
        raise columns.missing(str(path), next(filter(None, map(collapse_spaces, top)), "an empty file"))

    def is_plausible(header: Header) -> bool:
        """After the first candidate, one that is wider than the rows below it is just a sentence with commas."""
        if header.line == candidates[0].line:
            return True
        with _long_cells_allowed():
            below = (row for row in csv.reader(top[header.line :], delimiter=header.delimiter) if _trimmed(row))
            return all(len(row) >= len(header.cells) for row in islice(below, 5))

    # Of equals the first counts, with the separator that leaves least: "text," is one name and a comma.
    header = min(filter(is_plausible, candidates), key=lambda h: (-len(h.cells), h.line, len("".join(h.cells))))
    filled = [bool(line.strip(f' "\n{DELIMITERS}')) and not line.startswith("sep=") for line in top[: header.line - 1]]
    if above := list(map(collapse_spaces, compress(top, filled))):
        widths = [len(_trimmed(_cells(line, header.delimiter))) for line in compress(top, filled)]
        may_be_rows = max(widths) >= len(header.cells) or header.line != candidates[0].line
        # One name can be a word in a list, so it is a header only under a title that an empty line sets off.
        may_be_a_row = filled[-1] and columns.required == 1 and max(widths) >= len(header.cells)
        found = f"{len(above)} lines above {collapse_spaces(top[header.line - 1])[:60]!r} on line {header.line}"
        if may_be_a_row or (may_be_rows and len(above) > LONGEST_TITLE):
            raise InputError(f"{path}: the {found} may be rows. Put a header on the first line{columns.or_name}")
        reading.warn(
            f"In {path.name}, the {found} are taken for a title, and left out: {quoted_list(above, LONGEST_TITLE)}"
        )
    return header


def _by_number(path: Path, top: list[str], columns: Columns, reading: ReadOptions) -> Header | None:
    """Where the user gave numbers. The first row is a header only if it has a usual name, or those of pandas."""
    lines = [(number, line) for number, line in enumerate(top, 1) if line.strip(f" \n{DELIMITERS}")]
    if not columns.numbers or not lines:
        return None
    first, delimiter = lines[0][0], _delimiter_of(path, [line for _, line in lines])
    cells = _cells(lines[0][1], delimiter)
    if max(columns.numbers) >= len(cells):
        if set(columns.chosen) <= set(cells):  # a name such as 2024
            return Header(first, delimiter, cells)
        raise InputError(f"{path}, line {first}: no column {max(columns.numbers)} among its {len(cells)}. Count from 0")
    numbers = [str(i) for i in range(len(cells))]
    if columns.has_a_usual_name(cells) or cells in (numbers, ["", *numbers[:-1]]):
        reading.warn(f"The first row of {path.name} is taken for its header: {collapse_spaces(lines[0][1])[:60]!r}")
        return Header(first, delimiter, cells)
    reading.warn(f"{path.name} is read without a header, so its first row is {collapse_spaces(lines[0][1])[:60]!r}")
    return Header(0, delimiter, numbers)


def _delimiter_of(path: Path, lines: list[str]) -> str:
    """With no header to show it: the one that parts nearly all the lines as it parts the first."""

    def parts_alike(delimiter: str) -> bool:
        widths = [line.count("\t") + 1 if delimiter == "\t" else len(_cells(line, delimiter)) for line in lines]
        return widths[0] > 1 and widths.count(widths[0]) >= 0.8 * len(widths)

    fitting = [delimiter for delimiter in DELIMITERS if parts_alike(delimiter)]
    if "\t" in fitting or not fitting:
        return "\t"
    if len(fitting) > 1:
        raise InputError(f"{path}: both {fitting[0]!r} and {fitting[1]!r} could part its columns. Add a header")
    return fitting[0]


def _quotes_are_text(lines: Iterable[str], width: int) -> bool:
    """Whether a tab-separated file is unquoted: each line is a whole row, and has quotes that no CSV writer leaves."""
    stray = False
    for line in filter(str.strip, lines):
        cells = line.rstrip("\n").split("\t")
        if len(cells) < width or len(_trimmed(cells)) > width:
            return False
        stray = stray or any('"' in cell and not _QUOTED.fullmatch(cell) for cell in cells)
    return stray
