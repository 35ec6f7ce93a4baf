"""Read a CSV or TSV file: find its header and its delimiter, and tell whether its quotes are part of the text."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import compress, islice
from pathlib import Path
from typing import Any, NamedTuple

from simcse_core.data.rows.cells import collapse_spaces, quoted_list
from simcse_core.data.rows.columns import Columns
from simcse_core.data.rows.text import MAX_LINE, MAX_TEXT, ReadOptions, suffix_of
from simcse_core.errors import InputError

HEADER_WITHIN, LONGEST_TITLE = 50, 5  # lines
DELIMITERS = "\t,;|"
_QUOTED_CELL = re.compile(r'"([^"]|"")*+"')

RawRow = tuple[int, Sequence[str], Sequence[Any]]  # the row's number, the header, and the cells, which may be none


class Header(NamedTuple):
    line: int  # 0 if the file has no header, and then the columns are named by their numbers
    delimiter: str
    names: list[str]


def read_delimited(
    path: Path, read_lines: Callable[[], Iterable[str]], columns: Columns, options: ReadOptions
) -> Iterator[RawRow]:
    """Each call of `read_lines` starts again from the first line."""
    top = [line[:MAX_TEXT] for line in islice(read_lines(), HEADER_WITHIN)]
    header = _header_for_numbers(path, top, columns, options) or _header_with_names(path, top, columns, options)
    start, delimiter, names = header
    expects_quoting = delimiter != "\t" or (len(names) == 1 and suffix_of(path) in (".csv", ".xlsx"))
    is_unquoted = not expects_quoting and _quotes_are_text(islice(read_lines(), start, None), len(names))
    quoting: Any = csv.QUOTE_NONE if is_unquoted else csv.QUOTE_MINIMAL
    body = islice(read_lines(), start, None)
    reader = csv.reader(body, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    number, repeats = start + 1, []
    try:
        with _long_cells_allowed():
            for cells in reader:
                last = start + reader.line_num
                if start and _trimmed(cells) == _trimmed(names):  # concatenated files repeat the header
                    repeats.append(f"line {number}")
                    cells.clear()
                yield number, names, _checked(cells, header, f"{path}, line {number}", spans_lines=last > number)
                number = last + 1
    except csv.Error as error:
        remedy = 'Quote the whole cell and double the quotes in it ("")'
        raise InputError(f"{path}, line {number}: a stray or unclosed quote ({error}). {remedy}") from error
    if count := len(repeats):
        options.warn(f"{count:,} rows of {path.name} repeat its header, and are left out: {quoted_list(repeats)}")


@contextmanager
def _long_cells_allowed() -> Iterator[None]:
    before = csv.field_size_limit(MAX_LINE)  # the limit is global to the process
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _checked(cells: list[str], header: Header, location: str, spans_lines: bool) -> list[str]:
    delimiter, width = header.delimiter, len(header.names)
    if not "".join(cells).strip(" " + DELIMITERS):
        return []
    if not _has_width(cells, width):
        reference = f"the header on line {header.line}" if header.line else "the first row"
        cause = f"The row is cut, or a cell that holds {delimiter!r} needs quotes"
        raise InputError(f"{location}: {len(cells)} cells, and {reference} has {width}. {cause}")
    lines = delimiter.join(cells).splitlines() if spans_lines and width > 1 else []
    if lines and all(line.count(delimiter) == width - 1 for line in lines):
        raise InputError(f"{location}: a quote opens here and takes in the rows below. Remove it")
    return cells


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _trimmed(cells: list[str]) -> list[str]:
    """Drop the empty cells at the end."""
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]


def _has_width(cells: list[str], width: int) -> bool:
    return len(_trimmed(cells)) <= width <= len(cells)


def _header_with_names(path: Path, top: list[str], columns: Columns, options: ReadOptions) -> Header:
    """Choose the widest of the top lines that name the columns, so that a title such as "Sentences" is skipped."""
    candidates = [
        Header(number, delimiter, cells)
        for number, line in enumerate(top, 1)
        for delimiter in DELIMITERS
        if columns.are_in(cells := _trimmed(_cells(line, delimiter)))
    ]
    if not candidates:
        raise columns.missing_error(str(path), next(filter(None, map(collapse_spaces, top)), "an empty file"))

    def is_plausible(header: Header) -> bool:
        """A later candidate that is wider than the rows below it is just a sentence with commas."""
        if header.line == candidates[0].line:
            return True
        with _long_cells_allowed():
            below = (row for row in csv.reader(top[header.line :], delimiter=header.delimiter) if _trimmed(row))
            return all(len(row) >= len(header.names) for row in islice(below, 5))

    # A tie goes to the first line, and then to the shortest names: "text," is one name and a comma.
    header = min(filter(is_plausible, candidates), key=lambda h: (-len(h.names), h.line, len("".join(h.names))))
    has_text = [
        bool(line.strip(f' "\n{DELIMITERS}')) and not line.startswith("sep=") for line in top[: header.line - 1]
    ]
    if above := list(compress(top, has_text)):
        are_as_wide = any(len(_trimmed(_cells(line, header.delimiter))) >= len(header.names) for line in above)
        are_many_rows = len(above) > LONGEST_TITLE and (are_as_wide or header.line != candidates[0].line)
        # A single name may be just a word in a list, so it is a header only if an empty line sets off the title.
        is_word_in_list = columns.required == 1 and has_text[-1] and are_as_wide
        found = f"{len(above)} lines above {collapse_spaces(top[header.line - 1])[:60]!r} on line {header.line}"
        if are_many_rows or is_word_in_list:
            raise InputError(f"{path}: the {found} may be rows. Put a header on the first line{columns.naming_hint}")
        title = quoted_list(map(collapse_spaces, above), LONGEST_TITLE)
        options.warn(f"In {path.name}, the {found} are taken for a title, and left out: {title}")
    return header


def _header_for_numbers(path: Path, top: list[str], columns: Columns, options: ReadOptions) -> Header | None:
    """If the user chose columns by number, the first row is a header only if it has a usual name, or pandas' 0, 1."""
    lines = {number: line for number, line in enumerate(top, 1) if line.strip(f" \n{DELIMITERS}")}
    if not columns.numbers or not lines:
        return None
    first, delimiter = min(lines), _guess_delimiter(path, list(lines.values()))
    cells, shown = _cells(lines[first], delimiter), collapse_spaces(lines[first])[:60]
    if max(columns.numbers) >= len(cells):
        if set(columns.chosen) <= set(cells):  # a name such as 2024
            return Header(first, delimiter, cells)
        raise InputError(f"{path}, line {first}: no column {max(columns.numbers)} among its {len(cells)}. Count from 0")
    numbers = [str(i) for i in range(len(cells))]
    if columns.has_a_usual_name(cells) or cells in (numbers, ["", *numbers[:-1]]):
        options.warn(f"The first row of {path.name} is taken for its header: {shown!r}")
        return Header(first, delimiter, cells)
    options.warn(f"{path.name} is read without a header, so its first row is {shown!r}")
    return Header(0, delimiter, numbers)


def _guess_delimiter(path: Path, lines: list[str]) -> str:
    """Choose the delimiter that gives nearly every line as many cells as the first."""

    def fits(delimiter: str) -> bool:
        widths = [line.count("\t") + 1 if delimiter == "\t" else len(_cells(line, delimiter)) for line in lines]
        return widths[0] > 1 and widths.count(widths[0]) >= 0.8 * len(widths)

    fitting = list(filter(fits, DELIMITERS))
    if "\t" in fitting or not fitting:
        return "\t"
    if len(fitting) > 1:
        raise InputError(f"{path}: both {fitting[0]!r} and {fitting[1]!r} could separate its columns. Add a header")
    return fitting[0]


def _quotes_are_text(lines: Iterable[str], width: int) -> bool:
    """A tab-separated file is unquoted if each line is a whole row, and some cell has quotes as no CSV writer would."""
    has_stray_quote = False
    for line in filter(str.strip, lines):
        cells = line.rstrip("\n").split("\t")
        if not _has_width(cells, width):
            return False
        has_stray_quote = has_stray_quote or any('"' in cell and not _QUOTED_CELL.fullmatch(cell) for cell in cells)
    return has_stray_quote
