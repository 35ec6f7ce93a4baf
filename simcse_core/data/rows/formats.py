"""Read a file as raw rows, with one reader for each format."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from simcse_core.data.rows.cells import collapse_spaces, quoted_list
from simcse_core.data.rows.columns import Columns
from simcse_core.data.rows.delimited import RawRow, read_delimited
from simcse_core.data.rows.shards import is_saved_dataset
from simcse_core.data.rows.splits import split_named
from simcse_core.data.rows.text import MAX_LINE, ReadOptions, check_is_text, open_text, read_lines, suffix_of
from simcse_core.errors import InputError, first_line

FORMATS = {".csv": "delimited", ".tsv": "delimited", ".parquet": "parquet", ".xlsx": "excel"}
FORMATS |= dict.fromkeys((".jsonl", ".ndjson", ".json"), "json")
REFUSED = (".xls", ".ods", ".numbers", ".doc", ".docx", ".pdf", ".zip", ".tar", ".tgz", ".zst", ".7z", ".pkl", ".arrow")
MAX_JSON_ARRAY, MAX_WORKBOOK = 100_000_000, 20_000_000  # characters, and bytes: each is read into memory whole
SAVE_AS_RECORDS = 'Save one record a row, as pandas does with orient="records"'
ROWS_AT_ONCE = 1000
SAMPLE_SIZE, NEARLY_ALL = (
    200,
    0.9,
)  # how many texts are inspected for signs of a misread file, and how many must show one

_RECORD = re.compile(r"""\[?\s*\{\s*["'].*\}\s*,?\s*\]?|\[\s*["'].*\]\s*,?""")  # as JSON or Python writes one
# In prose, a comma or a semicolon has a space after it, or stands in a number.
_SEPARATORS = {"tabs": "\t", "bars": r"\|", "commas": r"(?<!\d),(?! )|,(?![ \d])", "semicolons": ";(?! )"}
# A number keeps its spelling, and NaN is a missing value.
_json_loads = partial(json.loads, parse_int=str, parse_float=str, parse_constant=lambda _: None)


def format_of(path: Path) -> str:
    """A file with an unknown suffix is plain text."""
    if (suffix := suffix_of(path)) in REFUSED:
        raise InputError(f"{path}: cannot read a {suffix} file. Unpack it, or save it as: .txt {' '.join(FORMATS)}")
    return "saved" if is_saved_dataset(path) else FORMATS.get(suffix, "text")


def read_tables(path: Path, columns: Columns, options: ReadOptions) -> Iterator[tuple[str | None, Iterator[RawRow]]]:
    """Yield each table after its split, if it has one. A workbook or a saved data set can hold several tables."""
    match format_of(path):
        case "saved":
            for split, dataset in _load_saved_datasets(path).items():
                yield split, read_dataset(dataset)
        case "excel":
            for split, lines in _read_sheets(path, options):
                yield split, read_delimited(path, lines.copy, columns, options)
        case "parquet":
            yield None, _as_raw_rows(_read_parquet(path))
        case _:
            yield None, _read_text_table(path, columns, options)


def read_sentences(path: Path, name: str, columns: Columns, options: ReadOptions) -> Iterator[str]:
    """Read one sentence a line, and warn if the file looks like a table. `name` is what the user called it."""
    lines = list(islice(filter(str.strip, read_lines(path, options.encoding)), SAMPLE_SIZE))
    forms = ["a JSON object or list"] if look_like_records(lines) else []
    for separator, pattern in _SEPARATORS.items():
        lines_by_count = Counter(len(re.findall(pattern, line.strip())) for line in lines)
        is_regular = separator in ("tabs", "bars") or max(lines_by_count.values(), default=0) >= len(lines) / 2
        if len(lines) > 1 and lines_by_count[0] <= (1 - NEARLY_ALL) * len(lines) and is_regular:
            forms.append(f"a row of a table, separated by {separator}")
    if forms:
        remedy = f"To read one column, give its name, or its number from 0, with {columns.setting}"
        options.warn(f"Nearly every line of {name} is {forms[0]}, and each is read whole as one sentence. {remedy}")
    return map(collapse_spaces, read_lines(path, options.encoding))


def look_like_records(texts: Sequence[str]) -> bool:
    return bool(texts) and sum(bool(_RECORD.fullmatch(text.strip())) for text in texts) >= NEARLY_ALL * len(texts)


def read_dataset(dataset: Any) -> Iterator[RawRow]:
    tables = dataset.with_format("arrow").iter(ROWS_AT_ONCE)
    return _as_raw_rows(record for table in tables for record in table.to_pylist())


def _read_text_table(path: Path, columns: Columns, options: ReadOptions) -> Iterator[RawRow]:
    """Tell a JSON array, JSON lines and delimited text apart, by the file's start as well as by its suffix."""
    with open_text(path, options.encoding) as file:
        start = file.read(1000).lstrip("\ufeff \t\n")
    if start.startswith("[") and (suffix_of(path) == ".json" or re.match(r"\[\s*\{", start)):
        return _as_raw_rows(_read_json_array(path, options.encoding))
    if suffix_of(path) == ".json" and re.match(r"\{\s*\n", start):
        raise InputError(f"{path} is one JSON object, and not a list of rows. {SAVE_AS_RECORDS}")
    if format_of(path) == "json" or start.startswith('{"'):
        return _as_raw_rows(_read_json_lines(path, options.encoding))
    return read_delimited(path, lambda: read_lines(path, options.encoding, MAX_LINE), columns, options)


def _as_raw_rows(records: Iterable[Any]) -> Iterator[RawRow]:
    """A record is an object; or a list, whose columns are named by their numbers; or one text."""
    header: list[str] = []
    for number, record in enumerate(records, 1):
        if isinstance(record, list):
            record = {str(i): cell for i, cell in enumerate(record)}
        elif not isinstance(record, dict):
            record = {} if record is None else {"text": record}
        if record and list(record) != header:
            header = list(record)
        yield number, header, list(record.values())


def _parse_json(text: str, path: Path, line: int, expected: str) -> Any:
    try:
        return _json_loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {line + error.lineno - 1}: not {expected} ({error.msg})") from error
    except RecursionError:
        raise InputError(f"{path}, line {line}: its JSON is nested too deeply to be read") from None


def _read_json_lines(path: Path, encoding: str | None) -> Iterator[Any]:
    for number, line in enumerate(read_lines(path, encoding, MAX_LINE), 1):
        yield _parse_json(line.strip(), path, number, "one JSON object a line") if line.strip() else None


def _read_json_array(path: Path, encoding: str | None) -> list[Any]:
    with open_text(path, encoding) as file:
        text = file.read(MAX_JSON_ARRAY + 1)
    if len(text) > MAX_JSON_ARRAY:
        raise InputError(f"{path} is past the limit of {MAX_JSON_ARRAY:,} characters for an array. Save it as .jsonl")
    check_is_text(text, str(path), encoding)
    return _parse_json(text.removeprefix("\ufeff"), path, 1, "one JSON array")


def _read_parquet(path: Path) -> Iterator[dict[str, Any]]:
    from pyarrow import ArrowException, parquet

    try:
        with path.open("rb") as file:
            for batch in parquet.ParquetFile(file).iter_batches(ROWS_AT_ONCE):
                yield from batch.to_pylist()
    except (ArrowException, OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {first_line(error)}") from error


def _load_saved_datasets(folder: Path) -> dict[str | None, Any]:
    """Return the data set of each split."""
    from datasets import load_from_disk

    try:
        saved = load_from_disk(str(folder))
        by_name = saved if isinstance(saved, dict) else {None: saved}
        for dataset in by_name.values():
            dataset.data.validate(full=True)  # or `datasets` would fail only on reaching a damaged row
    except Exception as error:  # the library's errors share no base class
        raise InputError(f"Cannot read {folder}: {first_line(error)}") from error
    by_split = {split_named(name or ""): dataset for name, dataset in by_name.items()}
    if len(by_name) > 1 and (None in by_split or len(by_split) < len(by_name)):
        raise InputError(f"{folder} has the splits {', '.join(map(str, by_name))}. Name the folder of one of them")
    return by_split


def _read_sheets(path: Path, options: ReadOptions) -> Iterator[tuple[str | None, list[str]]]:
    """Yield the sheets that are named after splits, or else the first sheet, as lines of CSV."""
    import pandas as pd

    if path.is_file() and path.stat().st_size > MAX_WORKBOOK:
        raise InputError(f"{path} is past the limit of {MAX_WORKBOOK // 10**6} MB for a workbook. Save it as .csv")
    try:
        sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=str, keep_default_na=False, engine="openpyxl")
    except Exception as error:  # its type depends on where the file is damaged
        raise InputError(f"Cannot read {path}: {first_line(error)}") from error
    names = [name for name, sheet in sheets.items() if not sheet.empty] or list(sheets)[:1]
    splits = {name: split_named(name) for name in names if split_named(name) and len(names) > 1}
    chosen = splits or dict.fromkeys(names[:1])
    read = quoted_list(chosen)
    if len(splits) == 1 and "train" not in splits.values():
        raise InputError(f"{path}: the sheet {read} seems held out, and no other names a split. Rename them")
    if ignored := quoted_list(name for name in names if name not in chosen):
        options.warn(f"Only the sheet {read} of {path.name} is read, not {ignored}. To read another, put it first")
    for name, split in chosen.items():
        text = sheets[name].fillna("").map(collapse_spaces).to_csv(header=False, index=False, quoting=csv.QUOTE_ALL)
        yield split, text.splitlines(keepends=True)
