"""Set a sheet in LaTeX, in one column of an ACL paper if it can fit, and otherwise across both.

Lengths are in points, estimated for 9-point Computer Modern, which is wider than the Times that ACL uses.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from experiments.report.markup import latex, latex_number
from experiments.report.paper.sheet import Entry, Line, Panel, Sheet, is_tested

COLUMN, PAGE = 219, 455  # the widths of ACL's style
GAP = 5  # between two columns
NARROWEST_LABELS = 70  # once they wrap
MOST_LINES = 42  # in one float; a longer table goes on in the next
MOST_WITH_PAPER_BESIDE = 2  # columns; with more, the paper's numbers get a line of their own
WIDTH_OF = dict.fromkeys(" .,:;'!il[]|", 2.8) | dict.fromkeys("()-fjrstI", 3.7) | dict.fromkeys("mw%+=MW", 8.0)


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
    if not text.isascii():
        return sum(
            _width_of(letter if letter.isascii() else "n" if ord(letter) < 0x400 else "U+0000..") for letter in text
        )
    return sum(WIDTH_OF.get(letter, 6.9 if letter.isupper() else 4.8) for letter in text)


def _text(text: str, span: int = 1) -> Cell:
    # Braces keep a leading [ or * from being read as an argument of the line break before it.
    return Cell(f"{{{latex(text, may_break=True)}}}" if text else "", _width_of(text), span)


def _score(entry: Entry | None, with_dagger: bool) -> Cell:
    if entry is None:
        return Cell("--", 5)
    mean, _, sd = entry.text.partition(" ± ")
    text, width = (
        latex_number(entry.text, bold=entry.is_bold),
        1.12 * _width_of(mean) + 0.7 * _width_of(sd and f"+{sd}"),
    )
    if with_dagger and entry.standing == "untested":
        return Cell(rf"{text}$^\dagger$", width + 4)
    return Cell(text, width)


def _papers(entry: Entry | None) -> Cell:
    return _text(f"({entry.papers:.1f})" if entry and entry.papers is not None else "")


def _rows_of(panel: Panel, with_dagger: bool) -> Iterator[Row]:
    has_papers = any(entry.papers is not None for entry in panel.entries)
    is_beside = has_papers and len(panel.columns) <= MOST_WITH_PAPER_BESIDE
    if panel.has_headings:
        headings = [_text(heading, 2 if is_beside else 1) for heading in panel.columns]
        yield Row(_text(panel.corner), headings, rule_above=True, rule_below=len(panel.lines) > 1 or not panel.corner)
    if panel.group:
        yield Row(_text(panel.group), [], rule_above=True, is_group=True)
    for i, line in enumerate(panel.lines):
        scores, papers = [_score(entry, with_dagger) for entry in line.entries], list(map(_papers, line.entries))
        cells = [cell for pair in zip(scores, papers, strict=True) for cell in pair] if is_beside else scores
        yield Row(_text(line.label), cells, rule_above=i == 0 and not (panel.has_headings or panel.group))
        if not is_beside and any(cell.text for cell in papers):
            yield Row(_text(""), papers)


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


def _in_parts(panel: Panel, most: int) -> list[Panel]:
    """One above the other, with about as many columns each."""
    size = math.ceil(len(panel.columns) / math.ceil(len(panel.columns) / most))
    return [
        replace(
            panel,
            columns=panel.columns[start : start + size],
            lines=[Line(line.label, line.entries[start : start + size]) for line in panel.lines],
            has_headings=panel.has_headings or len(panel.columns) > most,
        )
        for start in range(0, len(panel.columns), size)
    ]


def _fitted(sheet: Sheet) -> tuple[Grid, int]:
    """The rows, and the width that they are set in. A single line of scores is folded before it is given the page."""
    with_dagger, widest = is_tested(sheet.panels), max(len(panel.columns) for panel in sheet.panels)

    def grid(most: int) -> Grid:
        parts = (part for panel in sheet.panels for part in _in_parts(panel, most))
        return Grid([row for part in parts for row in _rows_of(part, with_dagger)])

    is_one_line = len(sheet.panels) == 1 and len(sheet.panels[0].lines) == 1
    is_of_one_metric = len({entry.metric.name for entry in sheet.panels[0].entries}) == 1
    fewest_in_a_column = min(widest, 3) if is_one_line and is_of_one_metric else widest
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


def _tabular(rows: Sequence[Row], count: int, labels_width: float | None) -> list[str]:
    labels = f"p{{{labels_width:.0f}pt}}" if labels_width else "l"
    lines = [rf"\begin{{tabular}}{{@{{}}{labels}{'r' * count}@{{}}}}", r"\toprule"]
    for row in rows:
        if row.rule_above and lines[-1] not in (r"\toprule", r"\midrule"):
            lines.append(r"\midrule")
        lines.append(_line_of(row, count, wraps=bool(labels_width)))
        if row.rule_below:
            lines.append(r"\midrule")
    return [*lines, r"\bottomrule", r"\end{tabular}"]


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
    wrapped_at = None if grid.fits(width, labels_may_wrap=False) else max(width - grid.scores_width, NARROWEST_LABELS)
    environment = "table" if width == COLUMN else "table*"
    for i, page in enumerate(_pages(grid.rows, wrapped_at)):
        caption = rf"Table~\ref{{{sheet.label}}}, continued." if i else latex(sheet.caption, may_break=True)
        lines = [
            rf"\begin{{{environment}}}[tp]",
            rf"\centering\footnotesize\setlength{{\tabcolsep}}{{{GAP / 2:g}pt}}",
            r"\providecommand{\resizebox}[3]{#3}% with graphicx, it shrinks to fit a narrower column than ACL's",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            "\n".join(_tabular(page, grid.count, wrapped_at)) + "}",
            rf"\caption{{{caption}}}",
            *([] if i else [rf"\label{{{sheet.label}}}"]),
            rf"\end{{{environment}}}",
        ]
        yield "\n".join(lines) + "\n"


def latex_of(sheets: Sequence[Sheet]) -> str:
    """It needs only booktabs."""
    comments = "".join(f"% {' '.join(comment.split())}\n" for sheet in sheets for comment in sheet.comments)
    return comments + "\n".join(one for sheet in sheets for one in _floats(sheet))
