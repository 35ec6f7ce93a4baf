"""A chart for a paper: as wide as a column, with 8-point text, and with lines that can be told apart in grey."""

import copy
import json
from itertools import cycle, islice

from experiments.report.charts import embeddings, vega
from experiments.report.charts.vega import Chart, Spec

COLUMN, PAGE = 219, 455  # points
FONT = 8
MARKERS_A_LINE = 6
STAR = "M0,-1.3L.3,-.4L1.2,-.4L.5,.2L.8,1.1L0,.5L-.8,1.1L-.5,.2L-1.2,-.4L-.3,-.4Z"
SHAPES = [*vega.SHAPES, STAR, "M-1,-1L1,1L1,-1L-1,1Z", "M-1,-1L1,-1L-1,1L1,1Z", "M-.35,-1.3H.35V1.3H-.35Z"]
LONGEST_IN_TWO_COLUMNS = 22  # characters of a name in a legend


def is_wide(chart: Chart) -> bool:
    """Whether it needs both columns of the page."""
    return "facet" in chart.spec


def pdf_of(chart: Chart) -> bytes:
    import vl_convert

    return vl_convert.svg_to_pdf(vl_convert.vegalite_to_svg(json.dumps(for_print(chart)), allowed_base_urls=[]))


def for_print(chart: Chart) -> Spec:
    """It has no title, since it gets a caption."""
    spec = copy.deepcopy(chart.spec)
    panel = spec.get("spec", spec)
    names = _for_grey(panel["layer"], spec["data"]["values"], with_markers=not is_wide(chart))
    columns = 2 if max(map(len, names), default=0) <= LONGEST_IN_TWO_COLUMNS else 1
    fonts = {"labelFontSize": FONT, "titleFontSize": FONT}
    config = spec["config"]
    config["axis"] |= fonts | {"tickSize": 3}
    config["header"] |= fonts | {"labelLimit": 100, "labelPadding": 2}
    config |= {"text": {"fontSize": FONT}, "line": {"strokeWidth": 1.1}}
    config["legend"] |= fonts | {"orient": "bottom", "columns": columns, "labelLimit": COLUMN - 40, "rowPadding": 0}
    config["legend"] |= {"offset": 6, "gradientThickness": 8, "layout": {"bottom": {"direction": "vertical"}}}
    if is_wide(chart):
        config["legend"]["columns"] = 0
        panel |= {"width": PAGE / 4 - 30, "height": 55}
        return spec | {"columns": 4, "spacing": 10, "padding": 1}
    if chart.name == "plane":
        embeddings.share_labels(spec["data"]["values"], within=0.16)
    for layer in panel["layer"]:
        _shrink(layer)
    height = {"step": 13} if isinstance(spec["height"], dict) else 140
    if isinstance(height, dict):  # a row for each arm, whose labels wrap at their spaces
        spec["encoding"]["y"]["axis"] |= {"labelExpr": "split(datum.label, ' ')", "labelLimit": COLUMN / 2}
        height = {"step": 4 + (FONT + 2) * max(len(row["Arm"].split()) for row in spec["data"]["values"])}
    return spec | {
        "width": COLUMN,
        "height": height,
        "padding": 1,
        "autosize": {"type": "fit-x", "contains": "padding"},
    }


def _shrink(layer: Spec) -> None:
    mark = layer["mark"]
    if isinstance(mark, dict):
        if "size" in mark:
            mark["size"] *= 0.45 if mark["size"] > 50 else 0.6
        if mark.get("text") == "step 0":  # below its point, it would run into the axis
            mark |= {"dx": 0, "dy": -10}
        if "fontSize" in mark:
            mark |= {"fontSize": FONT, "dy": -7, "dx": 3}
    if legend := layer.get("encoding", {}).get("color", {}).get("legend"):
        legend["gradientLength"] = COLUMN / 2


def _for_grey(layers: list[Spec], rows: list[Spec], with_markers: bool) -> list[str]:
    """Give each line a marker of its own shape. Returns the names in the legend."""
    line = next((layer for layer in layers if "params" in layer), None)  # as `vega.lines` makes it
    if line is None:
        return [str(row.get("Arm", "")) for row in rows]
    colour = line["encoding"]["color"]
    column, names = colour["field"], colour["scale"]["domain"]
    if with_markers and line["encoding"].pop("strokeDash", None):
        every = max(1, len(rows) // len(names) // MARKERS_A_LINE)
        layers.append(_sparse_markers(vega.series(column, names, colour["title"]), column, every))
    for shape in filter(None, (layer.get("encoding", {}).get("shape") for layer in layers)):
        shape["scale"]["range"] = list(islice(cycle(SHAPES), len(names)))
        shape["legend"] = {"symbolSize": 45}
    return names


def _sparse_markers(styles: Spec, column: str, every: int) -> Spec:
    numbered = {"window": [{"op": "row_number", "as": "place"}], "groupby": [column]}
    return {
        "transform": [numbered, {"filter": f"datum.place % {every} == 0"}],
        "mark": {"type": "point", "filled": True, "size": 45, "opacity": 1},
        "encoding": {"color": styles["color"], "shape": styles["shape"]},
    }
