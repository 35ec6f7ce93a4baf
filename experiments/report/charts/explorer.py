"""The explorer's two charts, without data. The page fills in the runs that are selected."""

import altair as alt

from experiments.report.charts import parts
from experiments.report.charts.embeddings import plane_of
from experiments.report.charts.training import curves_of
from experiments.report.charts.vega import Spec

METRIC, FORMAT = "$metric", "$format"  # the page replaces these


def templates() -> dict[str, Spec]:
    with parts.unchecked():
        arms = parts.ByArm({}, alt.Legend())
        return {"curves": curves_of([], arms, METRIC, FORMAT), "plane": plane_of([], arms, "Dev score")}
