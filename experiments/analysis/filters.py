"""Choose rows by filters such as `dropout.p=0.1`, `pairs=crop,delete` or `dev>70`.

The page filters the same rows in the browser, in report/page/scripts/filters.js. A test holds the two to agree.
"""

import json
import operator
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Self

from experiments.analysis.rows import Row
from experiments.config.overrides import NUMBER
from simcse_core.errors import InputError

FILTER = re.compile(r"([^=!<>]+?)\s*(!=|>=|<=|==|=|>|<)\s*(.*)", re.DOTALL)
LIST_ITEM = re.compile(r"""(?:"[^"]*"|'[^']*'|\[[^]]*]|[^,])+""")
ORDERINGS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
COLUMN_OF_CHOICE = {"pairs": "pairs.name", "method": "method.name"}


@dataclass(frozen=True)
class Filter:
    column: str
    relation: str
    text: str

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (parts := FILTER.fullmatch(text.strip())):
            raise InputError(f"Cannot read the filter {text!r}. Write it as in dropout.p=0.1, seed!=0 or 'dev>70'")
        column, relation, value = parts.groups()
        if relation in ORDERINGS and not NUMBER.fullmatch(value):
            raise InputError(f"The filter {text!r} needs a number after {relation}")
        return cls(COLUMN_OF_CHOICE.get(column, column), relation, value)

    def keeps(self, row: Row) -> bool:
        value = row.get(self.column)
        if self.relation in ORDERINGS:
            return isinstance(value, int | float) and ORDERINGS[self.relation](value, float(self.text))
        # The whole text may be one value with a comma in it, such as a label or a list.
        matches = any(_is_written_as(value, option) for option in (self.text, *self.text.split(",")))
        return not matches if self.relation == "!=" else matches


def check_column(column: str, columns: Collection[str]) -> None:
    if column not in columns:
        close = [name for name in columns if name.endswith(f".{column}")] or get_close_matches(column, columns)
        hint = f"Did you mean {' or '.join(close)}?" if close else f"Choose from: {', '.join(columns)}"
        raise InputError(f"No run has a value of {column}. {hint}")


def parse_filters(texts: Iterable[str]) -> list[Filter]:
    """Parse texts that may each hold several filters, as in "seed=0 dev>70".

    A filter on `arm` or `label` is never split, since an arm's name can look like several filters.
    """
    filters: list[Filter] = []
    for text in texts:
        whole, words = Filter.parse(text), text.split()
        has_several = whole.column not in ("arm", "label") and all(map(FILTER.fullmatch, words))
        filters += map(Filter.parse, words) if has_several else [whole]
    return filters


def _is_written_as(value: Any, text: str) -> bool:
    text = text.strip().strip("'\"")
    if isinstance(value, str):
        return value == text
    if value is None or isinstance(value, bool):
        return json.dumps(value) == text.lower()
    if isinstance(value, int | float):
        return bool(NUMBER.fullmatch(text)) and value == float(text)
    if not (isinstance(value, list | tuple) and text.startswith("[") and text.endswith("]")):
        return False
    items = LIST_ITEM.findall(text[1:-1])
    return len(items) == len(value) and all(map(_is_written_as, value, items))
