"""Signs that what was read as sentences is something else."""

import re
from collections import Counter
from collections.abc import Sequence

SAMPLED = 200  # texts, from the start
NEARLY_ALL = 0.9
_RECORD = re.compile(r"""\[?\s*\{\s*["'].*\}\s*,?\s*\]?|\[\s*["'].*\]\s*,?""")  # as JSON or Python writes one
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?")
# In prose, a comma or a semicolon has a space after it, or stands in a number.
_SEPARATORS = {"tabs": "\t", "bars": r"\|", "commas": r"(?<!\d),(?! )|,(?![ \d])", "semicolons": ";(?! )"}


def are_records(texts: Sequence[str]) -> bool:
    return bool(texts) and sum(bool(_RECORD.fullmatch(text.strip())) for text in texts) >= NEARLY_ALL * len(texts)


def are_numbers(texts: Sequence[str]) -> bool:
    return bool(texts) and all(_NUMBER.fullmatch(text) for text in texts)


def separator_of(lines: Sequence[str]) -> str | None:
    """In words, if nearly every line of a text file has it, as the rows of a table do."""
    for name, pattern in _SEPARATORS.items():
        counts = Counter(len(re.findall(pattern, line.strip())) for line in lines)
        in_every_line = counts[0] <= (1 - NEARLY_ALL) * len(lines)
        is_regular = name in ("tabs", "bars") or max(counts.values(), default=0) >= len(lines) / 2
        if len(lines) > 1 and in_every_line and is_regular:
            return name
    return None
