"""What a table holds, apart from any format. The writers read this, and `table.Table` adds them to it."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Self


@dataclass
class TableCell:
    """A cell that has more than its text. Where there is only text, a row may hold a plain string."""

    text: str
    value: float | str | None  # for CSV and pandas, which get a number unrounded
    is_bold: bool = False
    has_dagger: bool = False
    has_star: bool = False  # it is a significant difference
    published: str = ""  # a published score to show with it, such as "(82.5)"
    latex: str = ""  # what LaTeX sets in place of the text. It is not escaped, so it must have been checked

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
class TableContent(Block):
    """A table's blocks and its caption.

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
