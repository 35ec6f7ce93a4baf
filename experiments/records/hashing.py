"""Short hashes and safe file names."""

import hashlib
import json
import re
from typing import Any


def digest(content: Any) -> str:
    """Twelve hex digits of anything that JSON can hold. 1 and 1.0 are the same setting."""
    canonical = json.loads(json.dumps(content), parse_float=_whole_if_possible)
    return hashlib.sha256(json.dumps(canonical, sort_keys=True).encode()).hexdigest()[:12]


def _whole_if_possible(text: str) -> float:
    value = float(text)
    return int(value) if value.is_integer() else value


def slug(text: str) -> str:
    """Text made safe for a file name."""
    return re.sub(r"[^A-Za-z0-9_.]+", "-", text).strip("-.")[:80] or "unnamed"
