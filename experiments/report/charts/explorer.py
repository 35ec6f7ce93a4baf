"""The explorer's charts, without their data. The page fills in the rows, and each text that starts with $."""

import altair as alt

from experiments.report.charts import embeddings, history, parts
from experiments.report.charts.parts import ARM, INK, Shown
from experiments.report.charts.styles import COLOURS, SHAPES
from experiments.report.charts.vega import Spec

SCORE = Shown("Score", "$score", ".4~g")


def templates() -> dict[str, Spec]:
    with parts.unchecked():
        arms = parts.ByArm({}, alt.Legend())
        return {
            "curves": history.curves_of([], arms, "$metric", "$format"),
            "plane": embeddings.plane_of([], arms, "Dev score"),
            "against": _against_a_setting(),
            "parallel": _parallel_coordinates(),
        }


def _against_a_setting() -> Spec:
    shown = [ARM, Shown("Value", "$setting"), SCORE, Shown("Seeds", "Seeds", "d")]
    colour = alt.Color("Model:N", title=None).scale(range=COLOURS)
    shape = alt.Shape("Model:N", title=None).scale(range=SHAPES)
    points = alt.Chart().mark_point(filled=True, size=60, opacity=0.75)
    points = points.encode(colour, shape, tooltip=parts.tooltip(shown))
    chart = parts.layered(points, x=alt.X("Value:Q", title="$setting"), y=parts.y("Score", "$score", padding=10))
    return parts.spec_of(chart, [], shown)


def _parallel_coordinates() -> Spec:
    """Each row is where one arm crosses one axis, at a `Place` from 0 to 1. The data named "ticks" labels the axes."""
    colour = alt.Color("Score:Q", legend=None).scale(scheme=alt.SchemeParams("viridis", extent=[0, 0.9]))
    lines = alt.Chart().mark_line(strokeWidth=1.8, opacity=0.6)
    lines = lines.encode(colour, detail="Arm:N", tooltip=parts.tooltip([ARM, SCORE]))
    ticks = alt.Chart(alt.NamedData("ticks"))
    text = {"align": "left", "dx": 6, "fontSize": 11, "limit": alt.expr("width / length(domain('x')) - 8")}
    halo = ticks.mark_text(**text, stroke="white", strokeWidth=3, strokeJoin="round", aria=False).encode(text="Label:N")
    labels = ticks.mark_text(**text).encode(text="Label:N")
    across = alt.X("Axis:N", title=None).scale(domain="$axes", type="point", padding=0.5, align=0.25)
    across = across.axis(orient="top", grid=True, gridColor=INK, domain=False, labelAngle=-25, labelAlign="left")
    up = alt.Y("Place:Q", axis=None).scale(domain=[-0.14, 1.04], nice=False)
    chart = parts.layered(lines, ticks.mark_circle(size=16, color=INK, opacity=1), halo, labels, x=across, y=up)
    return parts.spec_of(chart, [], [ARM, Shown("Axis", "Axis"), Shown("Value", "Value")])
