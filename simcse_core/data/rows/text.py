"""The options that every reader takes, and the step from bytes to lines of text."""

import bz2
import gzip
import logging
import lzma
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from simcse_core.errors import InputError

log = logging.getLogger(__name__)

MAX_TEXT = 100_000  # characters in a cell that is used
MAX_LINE = 10_000_000  # characters in a line, with the cells that are not used
EVERY_SPLIT = "every"
DECOMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = "utf-8"  # None for a standard file, which is UTF-8 whatever data.encoding says
    split: str = "train"  # the split to take if the rows have several, or `EVERY_SPLIT`
    may_be_test: bool = False  # accept a file that has only test rows, since nothing is learnt from it
    warn: Callable[[str], None] = field(default=log.warning, repr=False)
    where: Mapping[str, Sequence[str]] = field(default_factory=dict)  # keep the rows with these values, by column
    is_task: bool = False  # the rows are scored, not trained on
    subsets: Sequence[str] = ()  # columns that say which subset each row is in; see `tables.read_subsets`


AS_TRAIN = ReadOptions()
AS_DEV = ReadOptions(split="dev", may_be_test=True, is_task=True)
AS_TEST = ReadOptions(split="test", is_task=True)
STANDARD_FILE = ReadOptions(encoding=None, may_be_test=True, warn=lambda text: None)


def suffix_of(path: Path) -> str:
    """Return the suffix that names the format: ".csv" for "a.CSV.gz"."""
    return (Path(path.stem) if path.suffix.lower() in DECOMPRESSORS else path).suffix.lower()


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[IO[str]]:
    """Open a file that may be compressed. An undecodable byte becomes a surrogate, so that its line can be named."""
    try:
        open_file = DECOMPRESSORS.get(path.suffix.lower(), open)
        with open_file(path, "rt", encoding=encoding or "utf-8", errors="surrogateescape") as file:
            yield file
    except UnicodeError as error:
        raise _encoding_error(str(path), encoding) from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def read_lines(path: Path, encoding: str | None = None, limit: int = MAX_TEXT) -> Iterator[str]:
    with open_text(path, encoding) as file:
        for number, line in enumerate(iter(lambda: file.readline(limit + 1), ""), 1):
            if "\0" in line or not line.isascii():
                check_is_text(line, f"{path}, line {number}", encoding)
                line = line.removeprefix("\ufeff")  # concatenated files have a byte-order mark each
            if len(line) > limit and line[-1] != "\n":
                raise InputError(f"{path}, line {number}: longer than the limit of {limit:,} characters")
            yield line


def check_is_text(text: str, location: str, encoding: str | None) -> None:
    if _NOT_TEXT.search(text):
        raise _encoding_error(location, encoding)


def _encoding_error(location: str, encoding: str | None) -> InputError:
    remedy = "Save it as UTF-8"
    if encoding:
        remedy += ", or name its encoding, as in data.encoding=cp1252 or data.encoding=utf-16"
    return InputError(f"{location}: not {(encoding or 'utf-8').upper()} text, or holds a NUL. {remedy}")


def check_limit(path: Path, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{path} has more than the limit of {limit:,} {what}")
