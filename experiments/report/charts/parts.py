"""The parts that all charts share: axes, arms' colours, tooltips, and the step from Altair to a specification."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import altair as alt
from altair.utils.schemapi import debug_mode

from experiments.analysis.rows import Row
from experiments.analysis.studies import StudyResults
from experiments.report.charts.styles import Style, styles_of
from experiments.report.charts.vega import Spec
from simcse_core.data.task_catalog import title_of

ROWS = alt.NamedData("rows")  # it stands in for the data, which Altair would copy and check value by value
INK = "#333333"
UNIFORMITY_AXIS, ALIGNMENT_AXIS = "Uniformity (lower is better)", "Alignment (lower is better)"
PADDED = {"padding": 14, "nice": False}
# Where an axis has a single value, Vega rounds its label to a whole number, so 0.1 would read "0".
AS_READ = "toNumber(replace(replace(datum.label, '\u2212', '-'), regexp(',', 'g'), ''))"
IS_MISLABELLED = f"datum.label && abs({AS_READ} - datum.value) > 1e-9 * abs(datum.value)"
TRUE_LABEL = f"{IS_MISLABELLED} ? format(datum.value, '.4~g') : datum.label"


@contextmanager
def unchecked() -> Iterator[None]:
    """Skip Altair's check of each part against the schema, which takes most of its time. The tests check charts."""
    with debug_mode(False):
        yield


@dataclass(frozen=True)
class Shown:
    """A field that a reader sees, in a tooltip and in the table of a chart's values."""

    field: str
    title: str
    format: str | None = None  # d3's; None for text


ARM = Shown("Arm", "Arm")
STEP, ALIGNMENT, UNIFORMITY = (
    Shown("Step", "Step", "d"),
    Shown("Alignment", "Alignment", ".3f"),
    Shown("Uniformity", "Uniformity", ".3f"),
)


def tooltip(shown: Sequence[Shown]) -> list[alt.Tooltip]:
    """Make a tooltip for points. On a line, Vega would show the first point's values wherever the pointer is."""
    return [
        alt.Tooltip(f"{one.field}:Q", title=one.title, format=one.format)
        if one.format
        else alt.Tooltip(f"{one.field}:N", title=one.title)
        for one in shown
    ]


def x(field: str, title: str, **scale: Any) -> alt.X:
    return alt.X(f"{field}:Q", title=title, scale=scale_of(scale))


def y(field: str, title: str, **scale: Any) -> alt.Y:
    return alt.Y(f"{field}:Q", title=title, scale=scale_of(scale))


def scale_of(settings: dict[str, Any]) -> alt.Scale:
    return alt.Scale(**settings) if settings.get("type") == "log" else alt.Scale(zero=False, **settings)


def steps() -> alt.X:
    return x("Step", "Step").axis(tickMinStep=1)


def plane_axes() -> dict[str, Any]:
    return {"x": x("Uniformity", UNIFORMITY_AXIS, **PADDED), "y": y("Alignment", ALIGNMENT_AXIS, **PADDED)}


def score_title(study: StudyResults) -> str:
    return f"{title_of(study.record.dev_set)}, {study.record.dev.scored_by.metric} x 100"


def as_in_the_paper(study: StudyResults, figure: str) -> str:
    """Open a caption with the figure that it repeats, if the study is one of the paper's."""
    return f"As the paper's Figure {figure}. " if study.record.cites_simcse else ""


class ByArm:
    """The colour and the marker of each arm, with one legend for both."""

    def __init__(self, styles: dict[str, Style], legend: alt.Legend | None) -> None:
        labels = list(styles)
        colours, shapes = [style.colour for style in styles.values()], [style.shape for style in styles.values()]
        self.colour = alt.Color("Arm:N", title=None, scale=alt.Scale(domain=labels, range=colours), legend=legend)
        self.shape = alt.Shape("Arm:N", title=None, scale=alt.Scale(domain=labels, range=shapes), legend=legend)

    def line(self) -> alt.Chart:
        return alt.Chart().mark_line(strokeWidth=1.5).encode(color=self.colour)

    def points(self, shown: Sequence[Shown], size: int = 45) -> alt.Chart:
        marks = alt.Chart().mark_point(filled=True, size=size, opacity=1)
        return marks.encode(color=self.colour, shape=self.shape, tooltip=tooltip(shown))


def by_arm(study: StudyResults, rows: Sequence[Row], has_legend: bool = True, **legend: Any) -> ByArm:
    """Style the arms that are in these rows."""
    styles = styles_of(study)
    present = {label: styles[label] for label in arms_in(rows)}
    return ByArm(present, alt.Legend(**legend) if has_legend else None)


def arms_in(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(row["Arm"] for row in rows))


def layered(*layers: alt.Chart, **encoding: Any) -> alt.LayerChart:
    return alt.layer(*layers, data=ROWS, width=440, height=300).encode(**encoding)


def spec_of(chart: alt.LayerChart | alt.FacetChart, rows: Sequence[Row], shown: Sequence[Shown]) -> Spec:
    """Turn a chart into a Vega-Lite specification that includes its data."""
    styled = (
        chart.configure(font="Liberation Sans, Arial, sans-serif", background="white")
        .configure_view(stroke=None)
        .configure_axis(labelFontSize=11, titleFontSize=12, titleFontWeight="normal", gridColor="#e8e8e8")
        .configure_axisQuantitative(labelSeparation=6, labelOverlap=True, labelExpr=TRUE_LABEL)
        .configure_legend(labelFontSize=11, labelLimit=260, symbolLimit=60, symbolSize=90, titleFontWeight="normal")
        .configure_header(labelFontSize=11, labelLimit=150)
    )
    spec = styled.to_dict(validate=False)
    del spec["$schema"]  # the renderer that we bundle may be of another version than Altair's
    rounded = [{key: _rounded(value) for key, value in row.items()} for row in rows]
    return spec | {"data": {"values": rounded}, "usermeta": {"shown": list(map(asdict, shown))}}


def _rounded(value: object) -> object:
    if isinstance(value, list):
        return list(map(_rounded, value))
    return float(f"{value:.7g}") if isinstance(value, float) else value
