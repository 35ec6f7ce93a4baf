"""The one model of a table. Every table that we print or write is a `Table`, and so has every format."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from experiments.config.overrides import NUMBER
from experiments.report import latex, writers
from experiments.report.table_content import TableCell, TableContent
from simcse_core.errors import check_choice
from simcse_core.files import atomic_write

if TYPE_CHECKING:
    from pandas import DataFrame


class Table(TableContent):
    """A table and its caption. It prints as text, and shows as HTML in a notebook."""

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
