"""Keep users' text as text in Markdown, LaTeX and CSV."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

TYPOGRAPHY = str.maketrans(
    {"\u2018": "`", "\u2019": "'", "\u201c": "``", "\u201d": "''", "\u2013": "--", "\u2014": "---"}
)
# Many of pylatexenc's macros need a font package. These do not: accents, mathematics and a few letters.
NEEDS_NO_PACKAGE = re.compile(r"""\\([`'^"~=.]\\?\w|[cuvHr]\{\\?\w\}|ensuremath.*|ss|[oOlL]|aa|ae)""")


def markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", " ".join(text.split()))


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 2) -> str:
    rule = ["---" if i < text_columns else "---:" for i in range(len(header))]
    lines = [list(map(markdown, header)), rule, *(list(map(markdown, row)) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def code_block(text: str) -> str:
    return "\n".join(f"    {line}" for line in text.splitlines())


def latex(text: str) -> str:
    """For pdflatex with no package. A character that its fonts lack appears as its code point."""
    return "".join(map(_latex_character, " ".join(text.split()).translate(TYPOGRAPHY)))


def _latex_character(character: str) -> str:
    from pylatexenc.latexencode import unicode_to_latex

    if character == "|":
        return r"\textbar{}"
    escaped = unicode_to_latex(character, unknown_char_policy="unihex", unknown_char_warning=False)
    if not (character.isascii() or NEEDS_NO_PACKAGE.fullmatch(escaped)):
        return f"[U+{ord(character):04X}]"
    return character if escaped == character else f"{{{escaped}}}"


def csv_text(rows: Sequence[Mapping[str, Any]], columns: Sequence[str] = ()) -> str:
    """By default, the columns are all that any row has."""
    columns = columns or list(dict.fromkeys(column for row in rows for column in row))
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(_csv_cell, columns))
    writer.writerows([_csv_cell(row.get(column)) for column in columns] for row in rows)
    return out.getvalue()


def _csv_cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula. Numbers keep ten digits."""
    if isinstance(value, float):
        return f"{value:.10g}"
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
