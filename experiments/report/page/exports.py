"""What a table's Copy and Download buttons give. The report's writers make it, and the browser hands it over."""

from dataclasses import replace

from experiments.config.overrides import NUMBER
from experiments.records.hashing import ascii_slug, slug
from experiments.report.latex import ARTICLE_PAGE
from experiments.report.page.packed import pack
from experiments.report.table import Table
from experiments.report.table_content import TableCell


def packed_exports(table: Table, what: str, name: str, files: dict[str, str]) -> str:
    """Pack the table in each format. `what` becomes its caption. `files` has any texts that stand in for a format."""
    label = f"tab:{ascii_slug(slug(name))}"
    captioned = replace(table, title=table.title or what[:1].upper() + what[1:], latex_label=label)
    written = {
        "CSV": _with_numbers(table).csv(),
        "Markdown": replace(table, title="", notes=()).markdown() + "\n",
        "LaTeX": captioned.latex(narrow_width=ARTICLE_PAGE),
    }
    return pack(written | files)


def _with_numbers(table: Table) -> Table:
    """Make numbers of the cells that only show one, and a blank of "-", so that CSV takes neither for a formula."""

    def valued(column: int, cell: str | TableCell) -> str | TableCell:
        if column < table.text_columns or not isinstance(cell, str):
            return cell
        return TableCell(cell, float(cell) if NUMBER.fullmatch(cell) else None if cell == "-" else cell)

    return replace(table, rows=[[valued(i, cell) for i, cell in enumerate(row)] for row in table.rows])
