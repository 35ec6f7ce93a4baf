"""Take the rows of one split, where a column or the files' names divide them into train, dev and test."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache

from simcse_core.data.rows.text import EVERY_SPLIT, ReadOptions, match_key, words_of
from simcse_core.errors import InputError

SPLIT_OF_WORD = dict.fromkeys(("train", "training"), "train") | dict.fromkeys(("test", "testing"), "test")
SPLIT_OF_WORD |= dict.fromkeys(("dev", "devel", "development", "val", "valid", "validation", "trial"), "dev")
SURE_NAMES = {"split", "splits", "partition"}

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
    """Say whether all the `values` are splits' names, or else the column is called "split".

    That name does not count if the column holds no split's name and the user has named the columns to read.
    """
    if SURE_NAMES.intersection(words_of(name)):
        return not others_are_chosen or any(split_named(str(value)[:100]) for value in values)
    return all(match_key(str(value)) in SPLIT_OF_WORD for value in values)


def of_one_split(rows: Callable[[], Iterable[RowOfSplit]], name: str, reading: ReadOptions) -> Iterator[Row]:
    """Those of `reading.split`. Rows that are all of one other split are taken too, unless they are for testing."""
    counts: Counter[str] = Counter()
    for number, cells, split in rows():
        if split and reading.split != EVERY_SPLIT:
            counts[split] += 1
        if split in (None, reading.split) or reading.split == EVERY_SPLIT:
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
