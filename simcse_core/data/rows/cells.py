"""Normalise, compare and parse the text of a cell."""

import math
import re
import unicodedata
from collections.abc import Iterable

from simcse_core.errors import InputError

YES_OR_NO = dict.fromkeys(("1", "true", "yes", "y"), 1.0) | dict.fromkeys(("0", "false", "no", "n"), 0.0)
_NOT_ALPHANUMERIC = bytes(code for code in range(128) if not chr(code).isalnum())


def collapse_spaces(text: str) -> str:
    return " ".join(text.split())


def match_key(text: str) -> str:
    """Drop case, spacing and punctuation, so that texts which differ only in those compare equal."""
    if text.isascii():  # the same result, ten times as fast: this runs on every line of a corpus
        return text.encode().lower().translate(None, _NOT_ALPHANUMERIC).decode() or text
    return re.sub(r"[\W_]+", "", text.casefold()) or text


def normalize_label(label: str) -> str:
    """Give a label's accents one form, and undo the "1.0" or "1E+00" that a spreadsheet or pandas makes of 1."""
    if re.search(r"[eE][+-]\d\d?$", label) and (number := parse_number(label)) is not None and number.is_integer():
        return str(int(number))
    return re.sub(r"(?<=\d)[.,]0+$", "", unicodedata.normalize("NFC", label))


def label_key(label: str) -> str:
    """Normalise a label, and also drop its case, its full-width letters and any final full stop."""
    return normalize_label(unicodedata.normalize("NFKC", label).casefold().rstrip("."))


def parse_number(text: str) -> float | None:
    """Return None unless the text is a finite number. A decimal comma is accepted."""
    is_number = re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", text)
    return number if is_number and math.isfinite(number := float(text.replace(",", "."))) else None


def parse_yes_or_no(label: str, location: str, remedy: str = "") -> float:
    if (value := YES_OR_NO.get(label_key(label))) is None:
        raise InputError(f"{location}: the label {label[:40]!r} is neither 0 nor 1{remedy}")
    return value


def cell_as_str(cell: object) -> str:
    """Return "" for a missing value: None, or NaN, which is not equal to itself."""
    return "" if cell is None or cell != cell else str(cell)


def quoted_list(names: Iterable[str], most: int = 20) -> str:
    shown = [repr(name[:40]) for name in names]
    return ", ".join(shown) if len(shown) <= most else f"{', '.join(shown[:most])} and {len(shown) - most:,} more"
