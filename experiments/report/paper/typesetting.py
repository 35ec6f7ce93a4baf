"""Set a sheet in LaTeX, in one column of an ACL paper if it can fit, and otherwise across both.

Lengths are in points, estimated for 9-point Computer Modern, which is wider than the Times that ACL uses.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from experiments.report.paper.sheet import Entry, Panel, Sheet, is_tested
from experiments.report.writers import latex, latex_number

COLUMN, PAGE = 219, 455  # the widths of ACL's style
GAP = 5  # between two columns
NARROWEST_LABELS = 70  # once they wrap
SLACK = 5  # left free beside labels that wrap, since the other widths are estimates
MOST_LINES = 42  # in one float; a longer table goes on in the next
MOST_WITH_PAPER_BESIDE = 2  # columns; with more, the paper's numbers get a line of their own
STACKED = " / "  # in a heading, between the values of several keys, which are set one above the other
WIDTH_OF = dict.fromkeys(" .,:;'!il[]|", 2.6) | dict.fromkeys("()-fjrstI", 3.7) | dict.fromkeys("mw%+=MW", 8.0)


@dataclass(frozen=True)
class Cell:
    text: str  # in LaTeX
    width: float
    span: int = 1


@dataclass(frozen=True)
class Row:
    label: Cell
    cells: list[Cell]  # they end at the table's right edge
    rule_above: bool = False
    rule_below: bool = False
    is_group: bool = False  # its label is a title across the table


def _width_of(text: str) -> float:
    def of_letter(letter: str) -> float:
        if letter >= "\u0400":  # it is shown as its code point
            return 40
        return WIDTH_OF.get(letter, 6.9 if letter.isupper() else 4.65)

    return sum(map(of_letter, text))


def _text(text: str, span: int = 1) -> Cell:
    # Braces keep a leading [ or * from being read as an argument of the line break before it.
    return Cell(f"{{{latex(text, may_break=True)}}}" if text else "", _width_of(text), span)


def _heading(text: str, span: int) -> Cell:
    parts = [_text(part) for part in text.split(STACKED)]
    if len(parts) == 1:
        return _text(text, span)
    stack = r"\\".join(part.text for part in parts)
    return Cell(rf"\shortstack[r]{{{stack}}}", max(part.width for part in parts), span)


def _score(entry: Entry | None, with_dagger: bool) -> Cell:
    if entry is None:
        return Cell("--", 5)
    mean, _, sd = entry.text.partition(" ± ")
    width = _width_of(mean) * (1.15 if entry.is_bold else 1) + (6.2 + 0.8 * _width_of(sd) if sd else 0)
    text = latex_number(entry.text, bold=entry.is_bold)
    if with_dagger and entry.standing == "untested":
        return Cell(rf"$^\dagger${text}", width + 4)
    return Cell(text, width)


def _papers(entry: Entry | None) -> Cell:
    return _text(entry.papers_text if entry else "")


def _is_a_strip(panel: Panel) -> bool:
    """One line of several arms, as with the rates of the paper's Table 3."""
    return len(panel.lines) == 1 and len({entry.arm.name for entry in panel.entries}) > 1


def _rows_of(panel: Panel, most: int, with_dagger: bool) -> Iterator[Row]:
    """With more than `most` columns, it is folded: its parts stand one above the other, and are about equally wide."""
    count = len(panel.columns)
    size = math.ceil(count / math.ceil(count / most))
    has_papers = any(entry.papers is not None for entry in panel.entries)
    is_beside = has_papers and count <= MOST_WITH_PAPER_BESIDE
    for start in range(0, count, size):
        part, padding = slice(start, start + size), [_text("")] * max(0, start + size - count)
        has_headings = panel.has_headings or size < count
        if has_headings:
            headings = [_heading(heading, 2 if is_beside else 1) for heading in panel.columns[part]]
            yield Row(_text(panel.corner), headings + padding, rule_above=True, rule_below=not _is_a_strip(panel))
        if panel.group:
            yield Row(_text(panel.group), [], rule_above=True, is_group=True)
        for i, line in enumerate(panel.lines):
            scores = [_score(entry, with_dagger) for entry in line.entries[part]]
            papers = list(map(_papers, line.entries[part]))
            cells = [cell for pair in zip(scores, papers, strict=True) for cell in pair] if is_beside else scores
            yield Row(_text(line.label), cells + padding, rule_above=i == 0 and not (has_headings or panel.group))
            if not is_beside and any(cell.text for cell in papers):
                yield Row(_text(""), papers + padding)


@dataclass(frozen=True)
class Grid:
    rows: list[Row]

    @property
    def count(self) -> int:
        """Of the columns beside the labels."""
        return max(sum(cell.span for cell in row.cells) for row in self.rows)

    @property
    def labels_width(self) -> float:
        return max(row.label.width for row in self.rows if not row.is_group)

    @property
    def scores_width(self) -> float:
        widths = [0.0] * self.count
        for span in (1, 2):  # a heading over two columns widens the second only if it must
            for row in self.rows:
                end = self.count
                for cell in reversed(row.cells):
                    if cell.span == span:
                        others = sum(widths[end - span : end - 1]) + GAP * (span - 1)
                        widths[end - 1] = max(widths[end - 1], cell.width - others)
                    end -= cell.span
        return sum(widths) + GAP * self.count

    def fits(self, width: float, labels_may_wrap: bool) -> bool:
        labels = min(self.labels_width, NARROWEST_LABELS) if labels_may_wrap else self.labels_width
        return labels + self.scores_width <= width


def _fitted(sheet: Sheet) -> tuple[Grid, int]:
    """The rows, and the width that they are set in. A strip is folded before it is given the page."""
    with_dagger, widest = is_tested(sheet.panels), max(len(panel.columns) for panel in sheet.panels)

    def grid(most: int) -> Grid:
        return Grid([row for panel in sheet.panels for row in _rows_of(panel, most, with_dagger)])

    fewest_in_a_column = min(widest, 3) if all(map(_is_a_strip, sheet.panels)) else widest
    for width, fewest in ((COLUMN, fewest_in_a_column), (PAGE, 1)):
        for most in range(widest, fewest - 1, -1):
            if (found := grid(most)).fits(width, labels_may_wrap=True):
                return found, width
    return grid(1), PAGE


def _line_of(row: Row, count: int, wraps: bool) -> str:
    if row.is_group:
        return rf"\multicolumn{{{count + 1}}}{{@{{}}l}}{{\emph{row.label.text}}} \\"
    cells = [cell.text if cell.span == 1 else rf"\multicolumn{{2}}{{c}}{{{cell.text}}}" for cell in row.cells]
    empty = [""] * (count - sum(cell.span for cell in row.cells))
    return " & ".join([(r"\raggedright" if wraps else "") + row.label.text, *empty, *cells]) + r" \\"


def _tabular(rows: Sequence[Row], count: int, labels_width: float | None, exact_width: int | None) -> list[str]:
    """With an `exact_width`, the gaps between the columns grow or shrink to give it."""
    columns = (f"p{{{labels_width:.0f}pt}}" if labels_width else "l") + "r" * count + "@{}"
    if exact_width:
        environment, arguments = (
            "tabular*",
            rf"{{{exact_width}pt}}{{@{{\extracolsep{{0pt plus 1fil minus 3pt}}}}{columns}}}",
        )
    else:
        environment, arguments = "tabular", f"{{@{{}}{columns}}}"
    lines = [rf"\begin{{{environment}}}{arguments}", r"\toprule"]
    for row in rows:
        if row.rule_above and lines[-1] not in (r"\toprule", r"\midrule"):
            lines.append(r"\midrule")
        lines.append(_line_of(row, count, wraps=bool(labels_width)))
        if row.rule_below:
            lines.append(r"\midrule")
    return [*lines, r"\bottomrule", rf"\end{{{environment}}}"]


def _pages(rows: Sequence[Row], labels_width: float | None) -> Iterator[list[Row]]:
    """Each later one starts with the headings that it is under."""
    page: list[Row] = []
    height, headings = 0, rows[0]
    for row in rows:
        own_height = max(1, math.ceil(1.2 * row.label.width / labels_width)) if labels_width else 1
        if height + own_height > MOST_LINES and row.label.text and len(page) > 1:
            yield page
            page, height = ([], 0) if row.rule_below else ([headings], 1)
        if row.rule_below:
            headings = row
        page.append(row)
        height += own_height
    yield page


def _floats(sheet: Sheet) -> Iterator[str]:
    grid, width = _fitted(sheet)
    room = max(width - grid.scores_width, NARROWEST_LABELS)
    wrapped_at = None if grid.fits(width, labels_may_wrap=False) else room - SLACK
    exact_width = None if grid.fits(0.9 * width, labels_may_wrap=False) else width  # the estimate may be a little off
    environment = "table" if width == COLUMN else "table*"
    for i, page in enumerate(_pages(grid.rows, wrapped_at)):
        caption = rf"Table~\ref{{{sheet.label}}}, continued." if i else latex(sheet.caption, may_break=True)
        lines = [
            rf"\begin{{{environment}}}[tp]",
            rf"\centering\footnotesize\setlength{{\tabcolsep}}{{{GAP / 2:g}pt}}",
            r"\providecommand{\resizebox}[3]{#3}% with graphicx, it shrinks to fit a narrower column than ACL's",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            "\n".join(_tabular(page, grid.count, wrapped_at, exact_width)) + "}",
            rf"\caption{{{caption}}}",
            *([] if i else [rf"\label{{{sheet.label}}}"]),
            rf"\end{{{environment}}}",
        ]
        yield "\n".join(lines) + "\n"


def latex_of(sheets: Sequence[Sheet]) -> str:
    """It needs only booktabs."""
    comments = "".join(f"% {' '.join(comment.split())}\n" for sheet in sheets for comment in sheet.comments)
    return comments + "\n".join(one for sheet in sheets for one in _floats(sheet))
