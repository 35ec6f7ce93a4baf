"""What is stored of each item of a set, so that scores can be sliced without the data. It holds no sentence."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Self

from pydantic import model_validator

from experiments.records.base import Part
from experiments.records.private import has_a_path

MOST_SUBSETS = 20
FEWEST_FOR_A_NAME = 10  # items; a rarer value might be a sentence, or a person's name
LONGEST_NAME = 40  # characters; a longer value is likely to be a sentence
OTHER = "(other)"

_UNSPACED = (
    "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, Japanese and Chinese, of which each letter counts as a word
)
_PUNCTUATION = r"!-/:-@\[-`{-~" + "\u2000-\u206f\u3000-\u303f\uff01-\uff0f\uff1a-\uff1f"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}{_PUNCTUATION}]+")


class Subsets(Part):
    """The items of a set, divided by the values of one column."""

    names: list[str]
    of_items: list[int]  # for each item, an index into `names`

    @classmethod
    def of(cls, values: Sequence[str]) -> Self:
        """Name the commonest values, and put all the others in one subset."""
        common = sorted(v for v, count in Counter(values).most_common(MOST_SUBSETS) if count >= FEWEST_FOR_A_NAME)
        index = {value: i for i, value in enumerate(common)}
        names = [value if _can_be_shown(value) else f"(value {i + 1})" for value, i in index.items()]
        of_items = [index.get(value, len(names)) for value in values]
        return cls(names=[*names, OTHER] if len(names) in of_items else names, of_items=of_items)

    @model_validator(mode="after")
    def _every_item_has_a_name(self) -> Self:
        if not set(self.of_items) <= set(range(len(self.names))):
            raise ValueError("an item is in a subset that has no name")
        return self


def _can_be_shown(value: str) -> bool:
    return len(value) <= LONGEST_NAME and value.isprintable() and not has_a_path(value)


def features_of(kind: str, item_texts: Sequence[tuple[str, ...]]) -> dict[str, list[int]]:
    """Measure each item's one or two texts.

    - "length" is their mean count of words, rounded up. In retrieval it is the query's alone.
    - "length_gap" is the difference between their counts. A query and a document have none.
    - "overlap" is the percentage of the distinct words of the text with fewer of them that the other has too.
    """
    items = [[_WORD.findall(text.casefold()) for text in texts] for texts in item_texts]
    features = {"length": [len(first) for first, *_ in items]}
    if len(items[0]) == 1:
        return features
    if kind != "retrieval":
        features["length"] = [(len(first) + len(second) + 1) // 2 for first, second in items]
        features["length_gap"] = [abs(len(first) - len(second)) for first, second in items]
    return features | {"overlap": [_overlap(set(first), set(second)) for first, second in items]}


def _overlap(first: set[str], second: set[str]) -> int:
    return round(100 * len(first & second) / max(1, min(len(first), len(second))))
