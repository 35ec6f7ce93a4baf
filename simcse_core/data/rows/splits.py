"""Keep the rows of one split, where a column or the file names divide them into train, dev and test."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache

from simcse_core.data.rows.cells import match_key
from simcse_core.data.rows.text import EVERY_SPLIT, ReadOptions
from simcse_core.errors import InputError

SPLIT_OF_WORD = dict.fromkeys(("train", "training"), "train") | dict.fromkeys(("test", "testing"), "test")
SPLIT_OF_WORD |= dict.fromkeys(("dev", "devel", "development", "val", "valid", "validation", "trial"), "dev")
SPLIT_COLUMN_NAMES = {"split", "splits", "partition"}

Row = tuple[int | str, list[str]]  # the line, such as 5 or "5 of a.csv", and the cells, which an empty row lacks
RowWithSplit = tuple[int | str, list[str], str | None]


def _words_of(name: str) -> list[str]:
    """Split the name of a column or a file into words: "goldLabel_2" gives gold and label."""
    return re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())


@lru_cache(1000)
def split_named(name: str) -> str | None:
    """Return the split that a name's first or last word stands for, as in "validation_matched" or "sts-dev"."""
    words = _words_of(name) or [""]
    return SPLIT_OF_WORD.get(words[0]) or SPLIT_OF_WORD.get(words[-1])


def splits_in(name: str) -> set[str]:
    """Return the splits that any of a name's words stand for, as in "snli_1.0_test.txt"."""
    return {SPLIT_OF_WORD[word] for word in _words_of(name) if word in SPLIT_OF_WORD}


def is_split_column(name: str, values: Sequence[object], user_chose_columns: bool) -> bool:
    """A column gives each row's split if it is called "split", or if all its values are names of splits.

    If the user chose the columns to read, a column called "split" must also hold the name of at least one split.
    """
    if SPLIT_COLUMN_NAMES.intersection(_words_of(name)):
        return not user_chose_columns or any(split_named(str(value)[:100]) for value in values)
    return all(match_key(str(value)) in SPLIT_OF_WORD for value in values)


def keep_one_split(read: Callable[[], Iterable[RowWithSplit]], name: str, options: ReadOptions) -> Iterator[Row]:
    """Yield the rows of `options.split`. A source that has just one other split stands in, unless that one is test."""
    wanted, counts = options.split, Counter[str]()
    for number, cells, split in read():
        if split and wanted != EVERY_SPLIT:
            counts[split] += 1
        if split in (None, wanted) or wanted == EVERY_SPLIT:
            yield number, cells
    if counts.keys() <= {wanted}:
        return
    found = ", ".join(f"{count:,} {split}" for split, count in counts.items())
    if wanted in counts:
        options.warn(f"{name} has splits, of {found} rows. Its {wanted} rows are used")
    elif len(counts) == 1 and ("test" not in counts or options.may_be_test):
        options.warn(f"{name} has only {found} rows, which are used as {wanted} rows")
        yield from ((number, cells) for number, cells, split in read() if split)
    else:
        raise InputError(f"{name} has no {wanted} rows, only {found}. To score its test rows, give it as data.test")
