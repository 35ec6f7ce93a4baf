"""The raw rows of one file or data set, by its format. The libraries do the reading."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal

from simcse_core.data import workbooks
from simcse_core.data.columns import Columns
from simcse_core.data.delimited import RawRow, delimited_rows
from simcse_core.data.text import MAX_LINE, Reading, check_is_text, opened, read_lines, suffix_of
from simcse_core.errors import InputError, first_line

Format = Literal["text", "delimited", "json", "parquet", "excel"]

FORMATS: dict[str, Format] = {".csv": "delimited", ".tsv": "delimited", ".parquet": "parquet", ".xlsx": "excel"}
FORMATS |= dict.fromkeys((".jsonl", ".ndjson", ".json"), "json")
UNREAD = (".xls", ".ods", ".numbers", ".doc", ".docx", ".pdf", ".zip", ".tar", ".tgz", ".zst", ".7z", ".pkl", ".arrow")
MAX_JSON_ARRAY = 100_000_000  # characters; it is read into memory whole
AS_RECORDS = 'Save one record a row, as pandas does with orient="records"'
ROWS_AT_ONCE = 1000

# A number keeps its spelling, and NaN is a missing value.
_parse_json = partial(json.loads, parse_int=str, parse_float=str, parse_constant=lambda _: None)


def format_of(path: Path) -> Format:
    """Any suffix that says nothing else is that of plain text."""
    if (suffix := suffix_of(path)) in UNREAD:
        raise InputError(f"{path}: cannot read a {suffix} file. Unpack it, or save it as: .txt {' '.join(FORMATS)}")
    return FORMATS.get(suffix, "text")


def raw_tables(path: Path, columns: Columns, reading: Reading) -> Iterator[tuple[str | None, Iterator[RawRow]]]:
    """Each with its split, if it has one. Only a workbook can hold several."""
    if format_of(path) == "excel":
        for split, lines in workbooks.sheets_of(path, reading):
            yield split, delimited_rows(path, lines.copy, columns, reading)
    else:
        yield None, _raw_rows(path, columns, reading)


def _raw_rows(path: Path, columns: Columns, reading: Reading) -> Iterator[RawRow]:
    """Plain text is read as the table that it holds."""
    form = format_of(path)
    if form == "parquet":
        return of_records(_parquet(path))
    start = _start_of(path, reading)
    if start.startswith("[") and (suffix_of(path) == ".json" or re.match(r"\[\s*\{", start)):
        return of_records(_json_array(path, reading))
    if suffix_of(path) == ".json" and re.match(r"\{\s*\n", start):
        raise InputError(f"{path} is one JSON object, and not a list of rows. {AS_RECORDS}")
    if form == "json" or start.startswith('{"'):
        return of_records(_json_lines(path, reading))
    return delimited_rows(path, lambda: read_lines(path, reading.encoding, MAX_LINE), columns, reading)


def of_records(records: Iterable[Any]) -> Iterator[RawRow]:
    """A record is an object; or a list, whose columns have numbers; or one text."""
    header: list[str] = []
    for number, record in enumerate(records, 1):
        if isinstance(record, list):
            record = {str(i): cell for i, cell in enumerate(record)}
        elif not isinstance(record, dict):
            record = {} if record is None else {"text": record}
        if record and list(record) != header:
            header = list(record)
        yield number, header, list(record.values())


def of_dataset(dataset: Any) -> Iterator[RawRow]:
    tables = dataset.with_format("arrow").iter(ROWS_AT_ONCE)
    return of_records(record for table in tables for record in table.to_pylist())


def _start_of(path: Path, reading: Reading) -> str:
    with opened(path, reading.encoding) as file:
        return file.read(1000).lstrip("\ufeff \t\n")


def _parsed(text: str, path: Path, line: int, expected: str) -> Any:
    try:
        return _parse_json(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {line + error.lineno - 1}: not {expected} ({error.msg})") from error
    except RecursionError:
        raise InputError(f"{path}, line {line}: its JSON is nested too deeply to be read") from None


def _json_lines(path: Path, reading: Reading) -> Iterator[Any]:
    for number, line in enumerate(read_lines(path, reading.encoding, MAX_LINE), 1):
        yield _parsed(line.strip(), path, number, "one JSON object a line") if line.strip() else None


def _json_array(path: Path, reading: Reading) -> list[Any]:
    with opened(path, reading.encoding) as file:
        text = file.read(MAX_JSON_ARRAY + 1)
    if len(text) > MAX_JSON_ARRAY:
        raise InputError(f"{path} is past the limit of {MAX_JSON_ARRAY:,} characters for an array. Save it as .jsonl")
    check_is_text(text, str(path), reading.encoding)
    return _parsed(text.removeprefix("\ufeff"), path, 1, "one JSON array")


def _parquet(path: Path) -> Iterator[dict[str, Any]]:
    from pyarrow import ArrowException, parquet

    try:
        with path.open("rb") as file:
            for batch in parquet.ParquetFile(file).iter_batches(ROWS_AT_ONCE):
                yield from batch.to_pylist()
    except (ArrowException, OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {first_line(error)}") from error
