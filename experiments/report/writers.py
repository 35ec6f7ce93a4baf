"""Write a `Table` as text, Markdown, CSV or HTML. A user's text stays text in each: it never becomes markup."""

import csv as csv_module
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape
from typing import Any

from experiments.report.table_content import TableCell, TableContent

DAGGER = "\u2020"
NOTEBOOK_STYLE = ".simcse :is(td, th) {text-align: left; white-space: pre} .simcse .n {text-align: right}"


def _marked(cell: TableCell, escaped: Callable[[str], str], bold: str) -> str:
    """Write a cell with its marks. `bold` is the format of bold text, such as "**{}**"."""
    shown = bold.format(escaped(cell.text)) if cell.is_bold else escaped(cell.text)
    marked = f"{DAGGER if cell.has_dagger else ''}{shown}{escaped('*') if cell.has_star else ''}"
    return f"{marked} {escaped(cell.published)}" if cell.published else marked


def text(table: TableContent) -> str:
    return "\n".join(filter(None, [table.title, *text_lines(table), *text_notes(table)]))


def text_lines(table: TableContent, width: int | None = None) -> list[str]:
    """Return the header and the rows, aligned. To fit a `width` the gaps narrow, but no cell is ever cut."""
    rows = [[_marked(cell, lambda text: re.sub(r"\s", " ", text), "*{}") for cell in row] for row in table.grid()]
    widths = [max(map(_printed_width, column)) for column in zip(*rows, strict=True)]
    gap = " " if width and sum(widths) + 2 * (len(widths) - 1) > width else "  "

    def padded(column: int, cell: str) -> str:
        padding = " " * (widths[column] - _printed_width(cell))
        return cell + padding if column < table.text_columns else padding + cell

    return [gap.join(padded(i, cell) for i, cell in enumerate(row)).rstrip() for row in rows]


def text_notes(table: TableContent) -> list[str]:
    has_bold = any(cell.is_bold for row in table.grid() for cell in row)
    return [*table.notes, "Here a star stands for bold."] if has_bold else list(table.notes)


def _printed_width(text: str) -> int:
    """Count a terminal's columns: two for a wide letter, such as a Chinese one, and none for a combining mark."""
    spacing = (letter for letter in text if unicodedata.category(letter) not in ("Mn", "Me"))
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in spacing)


def markdown(table: TableContent) -> str:
    header, *rows = ([_marked(cell, escape_markdown, "**{}**") for cell in row] for row in table.grid())
    rule = ["---" if i < table.text_columns else "---:" for i in range(len(header))]
    lines = "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows))
    return "\n\n".join(filter(None, [escape_markdown(table.title), lines, *map(escape_markdown, table.notes)]))


def escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", " ".join(text.split()))


def csv(table: TableContent) -> str:
    return _csv_of([cell.value for cell in row] for row in table.grid())


def csv_text(rows: Sequence[Mapping[str, Any]], columns: Sequence[str] = ()) -> str:
    """Write rows of named values as CSV. By default, the columns are all that any row has."""
    columns = columns or list(dict.fromkeys(column for row in rows for column in row))
    return _csv_of([columns, *([row.get(column) for column in columns] for row in rows)])


def _csv_of(rows: Iterable[Sequence[Any]]) -> str:
    out = io.StringIO()
    csv_module.writer(out, lineterminator="\n").writerows(map(_csv_value, row) for row in rows)
    return out.getvalue()


def _csv_value(value: Any) -> Any:
    """Give a number ten digits. Put ' before text that starts like a formula, which a spreadsheet would run."""
    if isinstance(value, float):
        return f"{value:.10g}"
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def html(table: TableContent) -> str:
    """Write the `<table>` element, without the caption.

    Numbers have the class "n". On a phone the page turns each row into a card, whose cells show their `data-label`.
    """
    header, *rows = table.grid()
    classes = [' class="n"' if i >= table.text_columns else "" for i in range(len(header))]
    headings = "".join(f'<th scope="col"{classes[i]}>{escape(cell.text)}</th>' for i, cell in enumerate(header))

    def data(i: int, cell: TableCell) -> str:
        return f'<td data-label="{escape(header[i].text)}"{classes[i]}>{_marked(cell, escape, "<b>{}</b>")}</td>'

    body = "".join(f"<tr>{''.join(data(i, cell) for i, cell in enumerate(row))}</tr>\n" for row in rows)
    return f'<table class="cards">\n<thead><tr>{headings}</tr></thead>\n<tbody>\n{body}</tbody></table>'


def notebook_html(table: TableContent) -> str:
    # The two "ignore" classes keep Jupyter from reading a label with two $ signs as mathematics.
    return (
        f'<div class="simcse tex2jax_ignore mathjax_ignore"><style>{NOTEBOOK_STYLE}</style>'
        f"<b>{escape(table.title)}</b>{html(table)}<small>{'<br>'.join(map(escape, table.notes))}</small></div>"
    )
