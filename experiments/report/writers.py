"""Keep users' text as text in Markdown, LaTeX and CSV."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

TYPOGRAPHY = str.maketrans(
    {"\u2018": "`", "\u2019": "'", "\u201c": "``", "\u201d": "''", "\u2013": "--", "\u2014": "---"}
)
OWN_MACROS = {"|": r"\textbar{}", "\u2020": r"\dag{}", "\u00d7": r"$\times$"}
PIECE = re.compile(r"[\0-\u03ff]{0,20}?[/_=,]|[\0-\u03ff]{1,14}|.")  # of a word, after which a line may end
# Many of pylatexenc's macros need a font package. These do not: accents, mathematics and a few letters.
NEEDS_NO_PACKAGE = re.compile(r"""\\([`'^"~=.]\\?\w|[cuvHr]\{\\?\w\}|ensuremath.*|ss|[oOlL]|aa|ae)""")


def markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", " ".join(text.split()))


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 2) -> str:
    return markdown_rows(list(map(markdown, header)), (list(map(markdown, row)) for row in rows), text_columns)


def markdown_rows(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int) -> str:
    """A table of cells that are Markdown already."""
    rule = ["---" if i < text_columns else "---:" for i in range(len(header))]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows))


def code_block(text: str) -> str:
    return "\n".join(f"    {line}" for line in text.splitlines())


def latex(text: str, may_break: bool = False) -> str:
    """For pdflatex with no package. A character that its fonts lack appears as its code point.

    With `may_break`, a line can end inside a word that is too long for a column, such as a path.
    """
    words = text.translate(TYPOGRAPHY).split()
    pieces = (PIECE.findall(word) if may_break and _is_long(word) else [word] for word in words)
    return " ".join(r"\allowbreak{}".join("".join(map(_latex_character, one)) for one in word) for word in pieces)


def _is_long(word: str) -> bool:
    return len(word) > 16 or any(letter >= "\u0400" for letter in word)  # such a letter takes eight characters


def latex_number(text: str, bold: bool = False) -> str:
    """Of a mean, or of "mean ± sd"."""
    mean, _, sd = text.partition(" ± ")
    shown = "--" if mean == "-" else latex(mean).replace("-", "$-$")
    if bold:
        shown = rf"\textbf{{{shown}}}"
    return rf"{shown}$_{{\pm\mbox{{\tiny {latex(sd)}}}}}$" if sd else shown


@cache
def _latex_character(character: str) -> str:
    from pylatexenc.latexencode import unicode_to_latex

    if character in OWN_MACROS:
        return OWN_MACROS[character]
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
