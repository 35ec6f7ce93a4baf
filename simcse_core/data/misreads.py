"""Signs that what was read as sentences is something else."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from simcse_core.data.splits import Row
from simcse_core.data.text import Reading, number_in

SAMPLED = 200  # texts, from the start
NEARLY_ALL = 0.9
_RECORD = re.compile(r"""\[?\s*\{\s*["'].*\}\s*,?\s*\]?|\[\s*["'].*\]\s*,?""")  # as JSON or Python writes one
# In prose, a comma or a semicolon has a space after it, or stands in a number.
_SEPARATORS = {"tabs": "\t", "bars": r"\|", "commas": r"(?<!\d),(?! )|,(?![ \d])", "semicolons": ";(?! )"}


def _are_records(texts: Sequence[str]) -> bool:
    return bool(texts) and sum(bool(_RECORD.fullmatch(text.strip())) for text in texts) >= NEARLY_ALL * len(texts)


def warn_if_table(file: Iterable[str], name: str, setting: str | None, reading: Reading) -> None:
    """Warn if the lines of a plain-text corpus are records, or nearly all have a separator."""
    lines = list(islice(filter(str.strip, file), SAMPLED))
    forms = ["a JSON object or list"] if _are_records(lines) else []
    for separator, pattern in _SEPARATORS.items():
        counts = Counter(len(re.findall(pattern, line.strip())) for line in lines)
        is_regular = separator in ("tabs", "bars") or max(counts.values(), default=0) >= len(lines) / 2
        if len(lines) > 1 and counts[0] <= (1 - NEARLY_ALL) * len(lines) and is_regular:
            forms.append(f"a row of a table, parted by {separator}")
    if forms:
        remedy = f"To read one column, give its name, or its number from 0, with {setting}"
        reading.warn(f"Nearly every line of {name} is {forms[0]}, and each is read whole as one sentence. {remedy}")


def watched(rows: Iterable[Row], name: str, reading: Reading) -> Iterator[Row]:
    """Warn of numbers, lists and missing values that some program has turned into text."""
    first: list[list[str]] = []
    missing = 0
    for row in rows:
        missing += "nan" in row[1]
        if len(first) < SAMPLED and row[1]:
            first.append(row[1])
        yield row
    if missing:
        reading.warn(f"{missing:,} rows of {name} have the text 'nan', and are kept. If it means no value, empty it")
    columns = list(zip(*first, strict=True))
    if numbers := next((texts for texts in columns if None not in map(number_in, texts)), None):
        reading.warn(f"A column of {name} is read as text, and has only numbers, such as {numbers[0]}. Is it meant?")
    if any(map(_are_records, columns[1:])):
        reading.warn(f"A column of {name} has lists written as text, brackets and all. Save it as .jsonl or .parquet")
