"""Lines of text from a file, and what a reader is told about a user's files."""

import bz2
import gzip
import logging
import lzma
import math
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from simcse_core.errors import InputError

log = logging.getLogger(__name__)

MAX_TEXT, MAX_LINE = 100_000, 10_000_000  # characters: of a text that is used, and of a line with all its other cells
EVERY_SPLIT = "every"
YES_OR_NO = dict.fromkeys(("1", "true", "yes", "y"), 1.0) | dict.fromkeys(("0", "false", "no", "n"), 0.0)
UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_NOT_ALPHANUMERIC = bytes(code for code in range(128) if not chr(code).isalnum())


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = "utf-8"  # None for a standard file, which is UTF-8 whatever data.encoding says
    split: str = "train"  # the one to take, if the rows have several; or `EVERY_SPLIT`
    may_be_test: bool = False  # whether a file of test rows alone will do, since nothing learns from it
    warn: Callable[[str], None] = field(default=log.warning, repr=False)
    where: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by column, the values of the rows to keep
    is_task: bool = False  # whether the rows are scored, and not trained on


AS_TRAIN = ReadOptions()
STANDARD_FILE = ReadOptions(encoding=None, may_be_test=True, warn=lambda text: None)


def match_key(text: str) -> str:
    """Without case, spacing or punctuation."""
    if text.isascii():  # the same result, ten times as fast: this runs on every line of a corpus
        return text.encode().lower().translate(None, _NOT_ALPHANUMERIC).decode() or text
    return re.sub(r"[\W_]+", "", text.casefold()) or text


def collapse_spaces(text: str) -> str:
    return " ".join(text.split())


def words_of(name: str) -> list[str]:
    """Of a column's name or a file's: "goldLabel_2" has gold and label."""
    return re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())


def quoted_list(names: Iterable[str], most: int = 20) -> str:
    shown = [repr(name[:40]) for name in names]
    return ", ".join(shown) if len(shown) <= most else f"{', '.join(shown[:most])} and {len(shown) - most:,} more"


def parse_number(text: str) -> float | None:
    """Return the finite number that the text is, if it is one. It may have a decimal comma."""
    is_number = re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", text)
    return number if is_number and math.isfinite(number := float(text.replace(",", "."))) else None


def label_key(label: str) -> str:
    """Return a label without its case, full-width letters or final full stop, and `normalize_label`."""
    return normalize_label(unicodedata.normalize("NFKC", label).casefold().rstrip("."))


def normalize_label(label: str) -> str:
    """Give a label's accents one form, and undo the "1.0" or "1E+00" that a spreadsheet or pandas makes of 1."""
    if re.search(r"[eE][+-]\d\d?$", label) and (number := parse_number(label)) is not None and number.is_integer():
        return str(int(number))
    return re.sub(r"(?<=\d)[.,]0+$", "", unicodedata.normalize("NFC", label))


def suffix_of(path: Path) -> str:
    """That of "a.CSV.gz" is ".csv"."""
    return (Path(path.stem) if path.suffix.lower() in UNPACKERS else path).suffix.lower()


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[IO[str]]:
    """A byte that is not of the encoding comes as a surrogate, so that `check_is_text` can name its line."""
    try:
        unpack = UNPACKERS.get(path.suffix.lower(), open)
        with unpack(path, "rt", encoding=encoding or "utf-8", errors="surrogateescape") as file:
            yield file
    except UnicodeError as error:
        raise _not_text(str(path), encoding) from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def check_is_text(text: str, where: str, encoding: str | None) -> None:
    if _NOT_TEXT.search(text):
        raise _not_text(where, encoding)


def _not_text(where: str, encoding: str | None) -> InputError:
    remedy = "Save it as UTF-8"
    if encoding:
        remedy += ", or name its encoding, as in data.encoding=cp1252 or data.encoding=utf-16"
    return InputError(f"{where}: not {(encoding or 'utf-8').upper()} text, or holds a NUL. {remedy}")


def read_lines(path: Path, encoding: str | None = None, limit: int = MAX_TEXT) -> Iterator[str]:
    with open_text(path, encoding) as file:
        for number, line in enumerate(iter(lambda: file.readline(limit + 1), ""), 1):
            if "\0" in line or not line.isascii():
                check_is_text(line, f"{path}, line {number}", encoding)
                line = line.removeprefix("\ufeff")  # files that were joined have one each
            if len(line) > limit and line[-1] != "\n":
                raise InputError(f"{path}, line {number}: longer than the limit of {limit:,} characters")
            yield line


def check_limit(path: Path, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{path} has more than the limit of {limit:,} {what}")


AS_TEST = ReadOptions(split="test", is_task=True)
