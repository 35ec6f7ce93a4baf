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


def splits_in(name: str) -> set[str]:
    """By any of its words, as in "snli_1.0_test.txt"."""
    return {SPLIT_OF_WORD[word] for word in words_of(name) if word in SPLIT_OF_WORD}


def is_split_column(name: str, values: Sequence[object], others_are_chosen: bool) -> bool:
    """A column such as "type" may mean something else, so it counts only if all the `values` are splits' names.

    One called "split" counts anyway, unless it holds no such name and the user has named the columns to read.
    """
    words = set(words_of(name))
    if words & SURE_NAMES:
        return not others_are_chosen or any(split_named(str(value)[:100]) for value in values)
    return bool(words & POSSIBLE_NAMES) and all(fold(str(value)) in SPLIT_OF_WORD for value in values)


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
