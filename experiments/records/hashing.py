"""Short hashes and safe file names."""

import hashlib
import json
import re
import unicodedata
from typing import Any


def digest(content: Any) -> str:
    """Hash anything that JSON can hold into twelve hex digits. 1 and 1.0 give the same hash."""
    canonical = json.loads(json.dumps(content), parse_float=_whole_if_possible)
    return hashlib.sha256(json.dumps(canonical, sort_keys=True).encode()).hexdigest()[:12]


def _whole_if_possible(text: str) -> float:
    value = float(text)
    return int(value) if value.is_integer() else value


def slug(text: str) -> str:
    """Make text safe for a file name, keeping the letters, marks and digits of any alphabet."""
    kept = (c if c in "_." or unicodedata.category(c)[0] in "LMN" else " " for c in unicodedata.normalize("NFC", text))
    name = "-".join("".join(kept).split()).strip("-.")
    return name.encode()[:80].decode(errors="ignore") or f"unnamed-{digest(text)[:6]}"


def ascii_slug(text: str) -> str:
    """Make a name safe for LaTeX. Where letters have to go, a hash keeps two names apart."""
    if text.isascii():
        return text
    return f"{re.sub(r'[^!-~]+', '', text).strip('-.')}-{digest(text)[:6]}".lstrip("-")
