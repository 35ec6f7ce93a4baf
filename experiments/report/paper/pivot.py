"""`Pivot`: a table by keys, in each of its formats."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from experiments.config.overrides import NUMBER
from experiments.report import writers as markup
from experiments.report.paper import typesetting
from experiments.report.paper.caption import DAGGER
from experiments.report.paper.sheet import Entry, Sheet, is_tested
from experiments.report.table import Table
from simcse_core.errors import check_choice
from simcse_core.files import atomic_write

if TYPE_CHECKING:
    from pandas import DataFrame


def _numbers_if_all(texts: list[str]) -> list[str] | list[float]:
    return list(map(float, texts)) if all(map(NUMBER.fullmatch, texts)) else texts


@dataclass(frozen=True, repr=False)
class Pivot:
    """It prints as text, and shows itself as HTML in a notebook. There, a star stands for bold."""

    sheet: Sheet

    def _rows(self, bold: str) -> list[list[str]]:
        """`bold` is the format of a bold score."""
        [panel], dagger = self.sheet.panels, DAGGER if is_tested(self.sheet.panels) else ""

        def shown(entry: Entry | None) -> str:
            if entry is None:
                return "-"
            mark = dagger if entry.standing == "untested" else ""
            score = bold.format(entry.text) if entry.is_bold else entry.text
            return f"{mark}{score} {entry.papers_text}".rstrip()

        return [[line.label, *map(shown, line.entries)] for line in panel.lines]

    @property
    def table(self) -> Table:
        [panel], caption = self.sheet.panels, self.sheet.caption.replace("Bold marks", "A star marks")
        return Table([panel.corner, *panel.columns], self._rows(bold="*{}"), notes=[caption])

    def frame(self) -> "DataFrame":
        """The means, unrounded."""
        from pandas import DataFrame

        [panel] = self.sheet.panels
        labels, columns = _numbers_if_all([line.label for line in panel.lines]), _numbers_if_all(panel.columns)
        return DataFrame([line.means for line in panel.lines], labels, columns, dtype=float).rename_axis(panel.corner)

    def latex(self) -> str:
        return typesetting.latex_of([self.sheet])

    def markdown(self) -> str:
        [panel] = self.sheet.panels
        rows = [[markup.markdown(label), *scores] for label, *scores in self._rows(bold="**{}**")]
        table = markup.markdown_rows(list(map(markup.markdown, [panel.corner, *panel.columns])), rows, text_columns=1)
        return f"{table}\n\n{markup.markdown(self.sheet.caption)}\n"

    def csv(self) -> str:
        """The means, to ten digits."""
        [panel] = self.sheet.panels
        header = [panel.corner, *panel.columns]
        return markup.csv_text([dict(zip(header, [line.label, *line.means], strict=True)) for line in panel.lines])

    def save(self, path: str | Path) -> None:
        """As LaTeX, Markdown or CSV, by the path's suffix."""
        formats, suffix = {".tex": self.latex, ".md": self.markdown, ".csv": self.csv}, Path(path).suffix.lower()
        check_choice("The suffix of a table's file", suffix, formats)
        with atomic_write(Path(path).expanduser()) as file:
            file.write(formats[suffix]().encode())

    def __repr__(self) -> str:
        return repr(self.table)

    def _repr_html_(self) -> str:
        return self.table._repr_html_()
