"""Take the rows of one split, where a column or the files' names divide them into train, dev and test."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache

from simcse_core.data.text import Reading, fold, words_of
from simcse_core.errors import InputError

SPLIT_OF_WORD = dict.fromkeys(("train", "training"), "train") | dict.fromkeys(("test", "testing"), "test")
SPLIT_OF_WORD |= dict.fromkeys(("dev", "devel", "development", "val", "valid", "validation", "trial"), "dev")
SURE_NAMES = {"split", "splits", "partition"}
POSSIBLE_NAMES = {"set", "subset", "dataset", "fold", "part", "type", "mode", "phase", "stage", "usage"}

Row = tuple[int | str, list[str]]  # its line, such as 5 or "5 of a.csv", and its cells; none if it is empty
RowOfSplit = tuple[int | str, list[str], str | None]


@lru_cache(1000)
def split_named(name: str) -> str | None:
    """By its first word or its last, as in "validation_matched" or "sts-dev"."""
    words = words_of(name) or [""]
    return SPLIT_OF_WORD.get(words[0]) or SPLIT_OF_WORD.get(words[-1])


def split_column(header: Sequence[str], first_row: Sequence[object], used: Sequence[int]) -> int | None:
    """A column such as "set" may mean something else, so it counts only if its first value is a split's name."""
    for i, name in enumerate(header):
        words = set(words_of(name))
        could_be = words & POSSIBLE_NAMES and fold(str(first_row[i])) in SPLIT_OF_WORD
        if i not in used and (words & SURE_NAMES or could_be):
            return i
    return None


def of_one_split(rows: Callable[[], Iterable[RowOfSplit]], name: str, reading: Reading) -> Iterator[Row]:
    """Those of `reading.split`. Rows that are all of one other split are taken too, unless they are for testing."""
    counts: Counter[str] = Counter()
    for number, cells, split in rows():
        if split:
            counts[split] += 1
        if split in (None, reading.split):
            yield number, cells
    if counts.keys() <= {reading.split}:
        return
    found = ", ".join(f"{count:,} {split}" for split, count in counts.items())
    if reading.split in counts:
        reading.warn(f"{name} has splits, of {found} rows. Its {reading.split} rows are used")
    elif len(counts) == 1 and ("test" not in counts or reading.may_be_test):
        reading.warn(f"{name} has only {found} rows, which are used as {reading.split} rows")
        yield from ((number, cells) for number, cells, split in rows() if split)
    else:
        raise InputError(f"{name} has no {reading.split} rows, only {found}. Its test rows can be scored by data.test")
