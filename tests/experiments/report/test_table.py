"""One table, with blocks and marks, in each format."""

import csv
import io
from xml.etree import ElementTree

from markdown_it import MarkdownIt

from experiments.report.table import Table
from experiments.report.table_content import Block, TableCell

BEST = TableCell("80.0", 80.04, is_bold=True, published="(82.5)")
TABLE = Table.of_blocks(
    [
        Block(["Arm", "A", "B"], [["=<i>_1", BEST, TableCell("-", None)]]),
        Block(["Other", "C"], [["\u4e2d\u6587", TableCell("-1.0", -1.0, has_dagger=True)]], subtitle="More"),
    ]
)
SHOWN = [
    ["Arm", "A", "B"],
    ["=<i>_1", "80.0 (82.5)", "-"],
    ["Other", "C", ""],
    ["More", "", ""],
    ["\u4e2d\u6587", "\u2020-1.0", ""],
]


def cells_of(html):
    return [["".join(cell.itertext()) for cell in row] for row in ElementTree.fromstring(html).iter("tr")]


def test_html_and_markdown_show_the_same_cells_and_marks():
    rendered = MarkdownIt("commonmark").enable("table").render(TABLE.markdown())
    assert cells_of(TABLE.html()) == cells_of(rendered) == SHOWN
    assert "<b>80.0</b>" in TABLE.html() and "<strong>80.0</strong>" in rendered


def test_csv_has_unrounded_numbers_and_no_formula():
    rows = list(csv.reader(io.StringIO(TABLE.csv())))
    assert rows[1] == ["'=<i>_1", "80.04", ""] and rows[-1][1] == "-1"


def test_text_is_aligned_with_wide_letters_and_explains_its_star():
    lines = TABLE.text().splitlines()
    assert lines[1] == "=<i>_1  *80.0 (82.5)  -"
    assert lines[4] == "\u4e2d\u6587           \u2020-1.0"
    assert "star" in lines[-1]
