"""The one model of a table. Every table that we print or write is a `Table`, and so has every format."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from experiments.config.overrides import NUMBER
from experiments.report import latex, writers
from simcse_core.errors import check_choice
from simcse_core.files import atomic_write

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass
class TableCell:
    """A cell that has more than its text. Where there is only text, a row may hold a plain string."""

    text: str
    value: float | str | None  # for CSV and pandas, which get a number unrounded
    is_bold: bool = False
    has_dagger: bool = False
    published: str = ""  # a published score to show with it, such as "(82.5)"

    @classmethod
    def of(cls, cell: "str | TableCell") -> "TableCell":
        return cls(cell, cell) if isinstance(cell, str) else cell


@dataclass(frozen=True, repr=False)
class Block:
    """Some rows under one header."""

    header: Sequence[str]
    rows: Sequence[Sequence[str | TableCell]]
    text_columns: int = 1  # how many columns, from the left, hold text; the rest hold numbers
    _: KW_ONLY
    subtitle: str = ""  # a line across the table, above these rows
    shows_header: bool = True  # false if the block continues under the header of the block above
    is_strip: bool = False  # it is one row with an arm in each column, which LaTeX may fold to save width

    @property
    def cells(self) -> list[list[TableCell]]:
        return [list(map(TableCell.of, row)) for row in self.rows]


@dataclass(frozen=True, repr=False, kw_only=True)
class Table(Block):
    """A table and its caption. It prints as text, and shows as HTML in a notebook.

    Most tables are one block. A table for a paper may have more, one above the other.
    """

    title: str = ""
    notes: Sequence[str] = ()  # the caption, after the title
    later_blocks: Sequence[Block] = ()
    latex_label: str = "tab:table"
    latex_comments: Sequence[str] = ()

    @classmethod
    def of_blocks(cls, blocks: Sequence[Block]) -> Self:
        return cls(**vars(blocks[0]), later_blocks=blocks[1:])

    @property
    def blocks(self) -> list[Block]:
        return [self, *self.later_blocks]

    def grid(self) -> list[list[TableCell]]:
        """Return all the blocks as rows of equal length, the first of which is the header."""
        rows: list[Sequence[str | TableCell]] = []
        for block in self.blocks:
            rows += [block.header] if block.shows_header else []
            rows += [[block.subtitle]] if block.subtitle else []
            rows += block.rows
        width = max(map(len, rows))
        return [list(map(TableCell.of, [*row, *[""] * (width - len(row))])) for row in rows]

    def text(self) -> str:
        return writers.text(self)

    def markdown(self) -> str:
        return writers.markdown(self)

    def csv(self) -> str:
        return writers.csv(self)

    def html(self) -> str:
        return writers.html(self)

    def latex(self, narrow_width: int = latex.ACL_COLUMN) -> str:
        return latex.floats(self, narrow_width)

    def save(self, path: str | Path) -> None:
        """Write the table as LaTeX, Markdown or CSV, by the path's suffix."""
        formats, suffix = {".tex": self.latex, ".md": self.markdown, ".csv": self.csv}, Path(path).suffix.lower()
        check_choice("The suffix of a table's file", suffix, formats)
        with atomic_write(Path(path).expanduser()) as file:
            file.write(f"{formats[suffix]().rstrip()}\n".encode())

    def frame(self) -> "DataFrame":
        """Return the unrounded values as a DataFrame, with the first column as its index."""
        from pandas import DataFrame

        (corner, *columns), *rows = self.grid()
        values = [[math.nan if cell.value is None else cell.value for cell in row[1:]] for row in rows]
        return DataFrame(values, _labels([row[0] for row in rows]), _labels(columns)).rename_axis(corner.text)

    def __len__(self) -> int:
        return sum(len(block.rows) for block in self.blocks)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return writers.notebook_html(self)


def _labels(cells: Sequence[TableCell]) -> list[str] | list[float]:
    """Return the cells' texts, as numbers if they all are numbers."""
    texts = [cell.text for cell in cells]
    return list(map(float, texts)) if all(map(NUMBER.fullmatch, texts)) else texts
