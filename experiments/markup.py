"""Keep users' text as text in Markdown, LaTeX and CSV."""

import re
from collections.abc import Iterable, Sequence
from typing import Any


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
    from pylatexenc.latexencode import unicode_to_latex

    def escape(character: str) -> str:
        if character == "|":
            return r"\textbar{}"
        escaped = unicode_to_latex(character, unknown_char_policy="unihex", unknown_char_warning=False)
        # Past Latin-1, many of its macros need a font package. Accents and mathematics do not.
        plain = character.isascii() or re.fullmatch(
            r"""\\([`'^"~=.]\\?\w|[cuvHr]\{\\?\w\}|ensuremath.*|ss|[oOlL]|aa|ae)""", escaped
        )
        return f"{{{escaped}}}" if plain and escaped != character else escaped if plain else f"[U+{ord(character):04X}]"

    return "".join(map(escape, " ".join(text.split()).translate(_TYPOGRAPHY)))


_TYPOGRAPHY = str.maketrans(
    {"\u2018": "`", "\u2019": "'", "\u201c": "``", "\u201d": "''", "\u2013": "--", "\u2014": "---"}
)


def csv_cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula. Numbers keep ten digits."""
    if isinstance(value, float):
        return f"{value:.10g}"
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
