"""The sheets of an Excel workbook that are to be read."""

import csv
from pathlib import Path

from simcse_core.data.splits import split_named
from simcse_core.data.text import Reading, tidy
from simcse_core.errors import InputError, first_line

MAX_WORKBOOK = 20_000_000  # bytes; it is read into memory whole


def sheets_of(path: Path, reading: Reading) -> list[tuple[str | None, list[str]]]:
    """Each with its split, and as lines of CSV, so that its header is found as a CSV file's is."""
    import pandas as pd

    if path.is_file() and path.stat().st_size > MAX_WORKBOOK:
        raise InputError(f"{path} is past the limit of {MAX_WORKBOOK // 10**6} MB for a workbook. Save it as .csv")
    try:
        sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=str, keep_default_na=False, engine="openpyxl")
    except Exception as error:  # which one depends on where the file is damaged
        raise InputError(f"Cannot read {path}: {first_line(error)}") from error
    names = [name for name, sheet in sheets.items() if not sheet.empty]
    chosen = _chosen(path, names)
    if others := [name for name in names if name not in chosen]:
        read, left = (", ".join(map(repr, some)) for some in (chosen, others))
        reading.warn(f"Of the sheets of {path.name}, we read {read} and not {left}. To read another, put it first")

    def lines_of(name: str) -> list[str]:
        cells = sheets[name].fillna("").map(tidy)
        return cells.to_csv(header=False, index=False, quoting=csv.QUOTE_ALL).splitlines(keepends=True)

    return [(split, lines_of(name)) for name, split in chosen.items()] or [(None, [])]


def _chosen(path: Path, names: list[str]) -> dict[str, str | None]:
    """Those that are named after splits, or else the first. A lone sheet is the user's choice, whatever its name."""
    splits = {name: split for name in names if (split := split_named(name))}
    if len(names) < 2 or not splits:
        return dict.fromkeys(names[:1])
    if len(splits) == 1 and "train" not in splits.values():
        raise InputError(
            f"{path}: the sheet {next(iter(splits))!r} seems held out, and no other names a split. Rename them"
        )
    return dict(splits)
