"""Write a `Table` in LaTeX: in one column of an ACL paper if it can fit, and otherwise across the page.

The output needs pdflatex and booktabs alone, and a user's text stays text in it. Lengths are in points, estimated for
9-point Computer Modern, which is wider than the Times that ACL uses.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from experiments.report.table_content import Block, TableCell, TableContent

ACL_COLUMN, ACL_PAGE = 219, 455  # the widths of ACL's style
ARTICLE_PAGE = 345  # the width of LaTeX's own article class
GAP = 5  # between two columns
NARROWEST_LABELS = 70  # once they wrap
SLACK = 5  # left free beside labels that wrap, since the other widths are estimates
MOST_LINES = 42  # in one float; a longer table continues in the next
CAPTION_LINES = 16  # for which a page has room besides; a longer caption leaves fewer to the table
MOST_WITH_PUBLISHED_BESIDE = 2  # columns; with more, the published scores get a line of their own
STACKED = " / "  # in a heading, between the values of several keys, which are set one above the other
WIDTH_OF = dict.fromkeys(" .,:;'!il[]|", 2.6) | dict.fromkeys("()-fjrstI", 3.7) | dict.fromkeys("mw%+=MW", 8.0)

TYPOGRAPHY = str.maketrans(
    {"\u2018": "`", "\u2019": "'", "\u201c": "``", "\u201d": "''", "\u2013": "--", "\u2014": "---"}
)
OWN_MACROS = {"|": r"\textbar{}", "\u2020": r"\dag{}", "\u00d7": r"$\times$"}
PIECE = re.compile(r"[\0-\u03ff]{0,20}?[/_=,]|[\0-\u03ff]{1,14}|.")  # a piece of a word, after which a line may end
# Many of pylatexenc's macros need a font package. These do not: accents, mathematics and a few letters.
NEEDS_NO_PACKAGE = re.compile(r"""\\([`'^"~=.]\\?\w|[cuvHr]\{\\?\w\}|ensuremath.*|ss|[oOlL]|aa|ae)|\{\\[`'^"]\\i\}""")


def escape(text: str, may_break: bool = True) -> str:
    """Write text for pdflatex with no package. A character that its fonts lack appears as its code point.

    With `may_break`, a line can end inside a word that is too long for a column, such as a path.
    """
    words = text.translate(TYPOGRAPHY).split()
    pieces = (PIECE.findall(word) if may_break and _is_long(word) else [word] for word in words)
    return " ".join(r"\allowbreak{}".join("".join(map(_escape_character, one)) for one in word) for word in pieces)


def escape_letters(latex: str) -> str:
    """Escape only what is not ASCII, in text that is LaTeX already."""
    return "".join(letter if letter.isascii() else escape(letter) for letter in latex)


def _is_long(word: str) -> bool:
    return len(word) > 16 or any(letter >= "\u0400" for letter in word)  # such a letter takes eight characters


@cache
def _escape_character(character: str) -> str:
    from pylatexenc.latexencode import unicode_to_latex

    if character in OWN_MACROS:
        return OWN_MACROS[character]
    escaped = unicode_to_latex(character, unknown_char_policy="unihex", unknown_char_warning=False)
    if not (character.isascii() or NEEDS_NO_PACKAGE.fullmatch(escaped)):
        return f"[U+{ord(character):04X}]"
    return character if escaped == character else f"{{{escaped}}}"


@dataclass(frozen=True)
class Box:
    """The LaTeX of one cell, with its estimated width."""

    latex: str
    width: float
    span: int = 1  # columns


@dataclass(frozen=True)
class Line:
    """One printed line of a table."""

    label: Box
    boxes: list[Box]  # they end at the table's right edge
    rule_above: bool = False
    rule_below: bool = False
    is_subtitle: bool = False  # its label runs across the table
    height: int = 1  # in lines, where its boxes wrap


def _width_of(text: str) -> float:
    def of_letter(letter: str) -> float:
        if letter >= "\u0400":  # it is shown as its code point
            return 40
        return WIDTH_OF.get(letter, 6.9 if letter.isupper() else 4.65)

    return sum(map(of_letter, text))


def _text(text: str, span: int = 1) -> Box:
    # Braces keep a leading [ or * from being read as an argument of the line break before it.
    return Box(f"{{{escape(text)}}}" if text else "", _width_of(text), span)


def _label(cell: TableCell) -> Box:
    if not cell.latex:
        return _text(cell.text)
    as_printed = re.sub(r"[${}^_]", "", re.sub(r"\\[A-Za-z]+(\{?)", lambda found: "" if found[1] else "m", cell.latex))
    return Box(f"{{{cell.latex}}}", _width_of(as_printed))


def _heading(text: str, span: int) -> Box:
    parts = [_text(part) for part in text.split(STACKED)]
    if len(parts) == 1:
        return _text(text, span)
    stack = r"\\".join(part.latex for part in parts)
    return Box(rf"\shortstack[r]{{{stack}}}", max(part.width for part in parts), span)


def _number(cell: TableCell) -> Box:
    """Set a cell of a column of numbers. In "mean ± sd", the sd becomes a small subscript."""
    if cell.text == "-":
        return Box("--", 5)
    mean, _, sd = cell.text.partition(" ± ")
    latex, width = escape(mean, may_break=False).replace("-", "$-$"), _width_of(mean)
    if cell.is_bold:
        latex, width = rf"\textbf{{{latex}}}", 1.15 * width
    if sd:
        latex, width = rf"{latex}$_{{\pm\mbox{{\tiny {escape(sd)}}}}}$", width + 6.2 + 0.8 * _width_of(sd)
    if cell.has_star:  # it stands in the gap between the columns, so that the digits stay aligned
        latex += r"\rlap{$^*$}"
    return Box(rf"$^\dagger${latex}", width + 4) if cell.has_dagger else Box(latex, width)


def _number_columns(block: Block) -> int:
    return len(block.header) - block.text_columns


def _lines_of(block: Block, most: int) -> Iterator[Line]:
    """Lay out a block, with its text columns joined into one label.

    With more than `most` columns of numbers it is folded, into parts of about equal width, one above the other.
    """
    first, count, rows = block.text_columns, _number_columns(block), block.cells
    size = math.ceil(count / math.ceil(count / most))
    is_beside = count <= MOST_WITH_PUBLISHED_BESIDE and any(cell.published for row in rows for cell in row)
    shows_header = block.shows_header or size < count
    for start in range(0, count, size):
        part, padding = slice(first + start, first + start + size), [_text("")] * max(0, start + size - count)
        if shows_header:
            corner = _text(", ".join(block.header[:first]))
            headings = [_heading(heading, 2 if is_beside else 1) for heading in block.header[part]]
            yield Line(corner, headings + padding, rule_above=True, rule_below=not block.is_strip)
        if block.subtitle:
            yield Line(_text(block.subtitle), [], rule_above=True, is_subtitle=True)
        for i, row in enumerate(rows):
            label = _label(row[0]) if first == 1 else _text(", ".join(cell.text for cell in row[:first]))
            numbers, published = list(map(_number, row[part])), [_text(cell.published) for cell in row[part]]
            boxes = [box for pair in zip(numbers, published, strict=True) for box in pair] if is_beside else numbers
            yield Line(label, boxes + padding, rule_above=i == 0 and not (shows_header or block.subtitle))
            if not is_beside and any(box.latex for box in published):
                yield Line(_text(""), published + padding)


@dataclass(frozen=True)
class Arrangement:
    """One way to fold a table into lines."""

    lines: list[Line]

    @property
    def columns(self) -> int:
        """The number of columns beside the labels."""
        return max(sum(box.span for box in line.boxes) for line in self.lines)

    @property
    def labels_width(self) -> float:
        return max(line.label.width for line in self.lines if not line.is_subtitle)

    @property
    def numbers_width(self) -> float:
        widths = [0.0] * self.columns
        for span in (1, 2):  # a heading over two columns widens the second only if it must
            for line in self.lines:
                end = len(widths)
                for box in reversed(line.boxes):
                    if box.span == span:
                        others = sum(widths[end - span : end - 1]) + GAP * (span - 1)
                        widths[end - 1] = max(widths[end - 1], box.width - others)
                    end -= box.span
        return sum(widths) + GAP * len(widths)

    def fits(self, width: float, labels_may_wrap: bool) -> bool:
        labels = min(self.labels_width, NARROWEST_LABELS) if labels_may_wrap else self.labels_width
        return labels + self.numbers_width <= width


def _fitted(blocks: Sequence[Block], narrow_width: int) -> tuple[Arrangement, int]:
    """Choose an arrangement and its width. Only strips are folded to fit the narrow width; others take the page."""

    def arranged(most: int) -> Arrangement:
        return Arrangement([line for block in blocks for line in _lines_of(block, most)])

    widest = max(map(_number_columns, blocks))
    fewest_if_narrow = min(widest, 3) if all(block.is_strip for block in blocks) else widest
    for width, fewest in ((narrow_width, fewest_if_narrow), (ACL_PAGE, 1)):
        for most in range(widest, fewest - 1, -1):
            if (found := arranged(most)).fits(width, labels_may_wrap=True):
                return found, width
    return arranged(1), ACL_PAGE


def _lines_of_text(table: TableContent, narrow_width: int) -> tuple[list[Line], int]:
    """Lay out a table that has no numbers, and choose its width. Its widest columns share the room, and wrap."""
    rows = [list(map(_label, row)) for row in table.grid()]
    wanted = [max(box.width for box in column) + SLACK for column in zip(*rows, strict=True)]
    gaps = GAP * (len(wanted) - 1)
    width = narrow_width if sum(wanted) + gaps <= narrow_width else ACL_PAGE
    widths, room = list(wanted), width - gaps - 1.0
    for done, i in enumerate(sorted(range(len(wanted)), key=lambda i: wanted[i])):
        widths[i] = min(wanted[i], room / (len(wanted) - done))
        room -= widths[i]

    def line_of(row: Sequence[Box], is_header: bool) -> Line:
        sized = list(zip(row, widths, strict=True))
        label, *boxes = (
            Box(rf"\parbox[t]{{{own:.1f}pt}}{{\raggedright\strut{box.latex}\strut}}", own) for box, own in sized
        )
        height = max(_wrapped_height(box, own) for box, own in sized)
        return Line(label, boxes, rule_below=is_header, height=height)

    return [line_of(row, is_header=i == 0) for i, row in enumerate(rows)], width


def _wrapped_height(box: Box, width: float) -> int:
    return 1 if box.width <= width else math.ceil(1.2 * box.width / width)


def _latex_of(line: Line, columns: int, wraps: bool) -> str:
    if line.is_subtitle:
        return rf"\multicolumn{{{columns + 1}}}{{@{{}}l}}{{\emph{line.label.latex}}} \\"
    cells = [box.latex if box.span == 1 else rf"\multicolumn{{2}}{{c}}{{{box.latex}}}" for box in line.boxes]
    empty = [""] * (columns - sum(box.span for box in line.boxes))
    return " & ".join([(r"\raggedright" if wraps else "") + line.label.latex, *empty, *cells]) + r" \\"


def _tabular(lines: Sequence[Line], columns: int, labels_width: float | None, exact_width: int | None) -> str:
    """Write a tabular. With an `exact_width`, the gaps between the columns grow or shrink to give it."""
    alignment = (f"p{{{labels_width:.0f}pt}}" if labels_width else "l") + "r" * columns + "@{}"
    environment, arguments = "tabular", f"{{@{{}}{alignment}}}"
    if exact_width:
        environment = "tabular*"
        arguments = rf"{{{exact_width}pt}}{{@{{\extracolsep{{0pt plus 1fil minus 3pt}}}}{alignment}}}"
    source = [rf"\begin{{{environment}}}{arguments}", r"\toprule"]
    for line in lines:
        if line.rule_above and source[-1] not in (r"\toprule", r"\midrule"):
            source.append(r"\midrule")
        source.append(_latex_of(line, columns, wraps=bool(labels_width)))
        if line.rule_below:
            source.append(r"\midrule")
    return "\n".join([*source, r"\bottomrule", rf"\end{{{environment}}}"])


def _pages(lines: Sequence[Line], labels_width: float | None, caption_lines: float) -> Iterator[list[Line]]:
    """Split a long table into pages. Each later page repeats the header that it is under."""
    page: list[Line] = []
    height, header = max(0, caption_lines - CAPTION_LINES), lines[0]
    for line in lines:
        own_height = max(1, math.ceil(1.2 * line.label.width / labels_width)) if labels_width else line.height
        if height + own_height > MOST_LINES and line.label.latex and len(page) > 1:
            yield page
            page, height = ([], 0) if line.rule_below else ([header], 1)
        if line.rule_below:
            header = line
        page.append(line)
        height += own_height
    yield page


def _caption(table: TableContent) -> str:
    if not table.title:
        return rf"\caption{{{escape(' '.join(table.notes))}}}"
    return rf"\caption[{{{escape(table.title)}}}]{{{escape(' '.join([f'{table.title}.', *table.notes]))}}}"


def floats(table: TableContent, narrow_width: int) -> str:
    """Write the table as a float, or as several if it is long. It is set in `narrow_width` if it can fit."""
    if _number_columns(table):
        arrangement, width = _fitted(table.blocks, narrow_width)
        room = max(width - arrangement.numbers_width, NARROWEST_LABELS)
        wrapped_at = None if arrangement.fits(width, labels_may_wrap=False) else room - SLACK
        exact_width = None if arrangement.fits(0.9 * width, labels_may_wrap=False) else width  # the estimate may be off
    else:
        lines, width = _lines_of_text(table, narrow_width)
        arrangement, wrapped_at, exact_width = Arrangement(lines), None, None
    is_wide = width > ACL_COLUMN
    environment = "table*" if is_wide else "table"
    source = [f"% {' '.join(comment.split())}" for comment in table.latex_comments]
    # A caption's type is a quarter wider and a quarter taller than the table's.
    caption_lines = 1.25**2 * _width_of(" ".join([table.title, *table.notes])) / (ACL_PAGE if is_wide else ACL_COLUMN)
    for i, page in enumerate(_pages(arrangement.lines, wrapped_at, caption_lines)):
        first_caption = [_caption(table), rf"\label{{{table.latex_label}}}"]
        source += [
            rf"\begin{{{environment}}}[tp]",
            rf"\centering\footnotesize\setlength{{\tabcolsep}}{{{GAP / 2:g}pt}}",
            r"\providecommand{\resizebox}[3]{#3}% with graphicx, it shrinks to fit a narrower column than ACL's",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            _tabular(page, arrangement.columns, wrapped_at, exact_width) + "}",
            *([rf"\caption{{Table~\ref{{{table.latex_label}}}, continued.}}"] if i else first_caption),
            rf"\end{{{environment}}}",
            "",
        ]
    return "\n".join(source)
