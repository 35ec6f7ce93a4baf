"""From bytes to raw rows: one reader for each format. The libraries do the reading."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from simcse_core.data.rows.columns import Columns
from simcse_core.data.rows.delimited import RawRow, delimited_rows
from simcse_core.data.rows.shards import is_saved_dataset
from simcse_core.data.rows.splits import split_named
from simcse_core.data.rows.text import (
    MAX_LINE,
    ReadOptions,
    check_is_text,
    collapse_spaces,
    open_text,
    quoted_list,
    read_lines,
    suffix_of,
)
from simcse_core.errors import InputError, first_line

FORMATS = {".csv": "delimited", ".tsv": "delimited", ".parquet": "parquet", ".xlsx": "excel"}
FORMATS |= dict.fromkeys((".jsonl", ".ndjson", ".json"), "json")
UNREAD = (".xls", ".ods", ".numbers", ".doc", ".docx", ".pdf", ".zip", ".tar", ".tgz", ".zst", ".7z", ".pkl", ".arrow")
MAX_JSON_ARRAY, MAX_WORKBOOK = 100_000_000, 20_000_000  # characters, and bytes: each is read into memory whole
AS_RECORDS = 'Save one record a row, as pandas does with orient="records"'
ROWS_AT_ONCE = 1000

# A number keeps its spelling, and NaN is a missing value.
_parse_json = partial(json.loads, parse_int=str, parse_float=str, parse_constant=lambda _: None)


def format_of(path: Path) -> str:
    """Any suffix that says nothing else is that of plain text."""
    if (suffix := suffix_of(path)) in UNREAD:
        raise InputError(f"{path}: cannot read a {suffix} file. Unpack it, or save it as: .txt {' '.join(FORMATS)}")
    return "saved" if is_saved_dataset(path) else FORMATS.get(suffix, "text")


def raw_tables(path: Path, columns: Columns, reading: ReadOptions) -> Iterator[tuple[str | None, Iterator[RawRow]]]:
    """Yield each table with its split, if it has one. A workbook or a saved data set can hold several."""
    if (form := format_of(path)) == "saved":
        yield from ((split, of_dataset(dataset)) for split, dataset in _saved_datasets(path).items())
    elif form == "excel":
        for split, lines in _sheets(path, reading):
            yield split, delimited_rows(path, lines.copy, columns, reading)
    else:
        yield None, of_records(_parquet(path)) if form == "parquet" else _of_text(path, columns, reading)


def _of_text(path: Path, columns: Columns, reading: ReadOptions) -> Iterator[RawRow]:
    """Plain text is read as the table that it holds."""
    with open_text(path, reading.encoding) as file:
        start = file.read(1000).lstrip("\ufeff \t\n")
    if start.startswith("[") and (suffix_of(path) == ".json" or re.match(r"\[\s*\{", start)):
        return of_records(_json_array(path, reading))
    if suffix_of(path) == ".json" and re.match(r"\{\s*\n", start):
        raise InputError(f"{path} is one JSON object, and not a list of rows. {AS_RECORDS}")
    if format_of(path) == "json" or start.startswith('{"'):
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


def _parsed(text: str, path: Path, line: int, expected: str) -> Any:
    try:
        return _parse_json(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {line + error.lineno - 1}: not {expected} ({error.msg})") from error
    except RecursionError:
        raise InputError(f"{path}, line {line}: its JSON is nested too deeply to be read") from None


def _json_lines(path: Path, reading: ReadOptions) -> Iterator[Any]:
    for number, line in enumerate(read_lines(path, reading.encoding, MAX_LINE), 1):
        yield _parsed(line.strip(), path, number, "one JSON object a line") if line.strip() else None


def _json_array(path: Path, reading: ReadOptions) -> list[Any]:
    with open_text(path, reading.encoding) as file:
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


def _saved_datasets(folder: Path) -> dict[str | None, Any]:
    """Its arrow files are checked here, since the library would fail only on reaching a damaged row."""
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


def _sheets(path: Path, reading: ReadOptions) -> Iterator[tuple[str | None, list[str]]]:
    """Yield the sheets that are named after splits, or else the first, as lines of CSV."""
    import pandas as pd

    if path.is_file() and path.stat().st_size > MAX_WORKBOOK:
        raise InputError(f"{path} is past the limit of {MAX_WORKBOOK // 10**6} MB for a workbook. Save it as .csv")
    try:
        sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=str, keep_default_na=False, engine="openpyxl")
    except Exception as error:  # which one depends on where the file is damaged
        raise InputError(f"Cannot read {path}: {first_line(error)}") from error
    names = [name for name, sheet in sheets.items() if not sheet.empty] or list(sheets)[:1]
    splits = {name: split_named(name) for name in names if split_named(name) and len(names) > 1}
    if len(splits) == 1 and "train" not in splits.values():
        raise InputError(
            f"{path}: the sheet {quoted_list(splits)} seems held out, and no other names a split. Rename them"
        )
    chosen = splits or dict.fromkeys(names[:1])
    if left := quoted_list(name for name in names if name not in chosen):
        reading.warn(
            f"Of {path.name}, we read the sheet {quoted_list(chosen)}, not {left}. To read another, put it first"
        )
    for name, split in chosen.items():
        text = sheets[name].fillna("").map(collapse_spaces).to_csv(header=False, index=False, quoting=csv.QUOTE_ALL)
        yield split, text.splitlines(keepends=True)
