"""A table of text cells. It prints as text, and shows itself as HTML in a notebook."""

from dataclasses import dataclass, field
from html import escape


@dataclass(frozen=True, repr=False)
class Table:
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1  # the rest hold numbers
    title: str = ""
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        widths = [max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]

        def line(cells: list[str]) -> str:
            padded = [
                cell.ljust(width) if i < self.text_columns else cell.rjust(width)
                for i, (cell, width) in enumerate(zip(cells, widths, strict=True))
            ]
            return "  ".join(padded).rstrip()

        return "\n".join(filter(None, [self.title, line(self.header), *map(line, self.rows), *self.notes]))

    def _repr_html_(self) -> str:
        def line(tag: str, cells: list[str]) -> str:
            sides = ["left" if i < self.text_columns else "right" for i in range(len(cells))]
            shown = (
                f'<{tag} style="text-align: {side}; white-space: pre">{escape(cell)}</{tag}>'
                for side, cell in zip(sides, cells, strict=True)
            )
            return f"<tr>{''.join(shown)}</tr>"

        body = "".join(line("td", row) for row in self.rows)
        notes = "<br>".join(map(escape, self.notes))
        # The classes keep Jupyter from reading a label with two $ signs as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><b>{escape(self.title)}</b>'
            f"<table><thead>{line('th', self.header)}</thead><tbody>{body}</tbody></table><small>{notes}</small></div>"
        )
