"""A chart for a paper: as wide as a column, with 8-point text, and its legend below."""

import copy
import json
import textwrap

from experiments.report.charts.vega import Chart, Spec
from experiments.report.latex import ACL_COLUMN, ACL_PAGE

FONT = 8  # points
LONGEST_IN_TWO_COLUMNS = 22  # characters of a name in a legend
LONGEST_IN_A_LINE = 26  # characters of a label beside an axis


def is_wide(chart: Chart) -> bool:
    """Whether the chart needs both columns of the page."""
    return "facet" in chart.spec


def pdf_of(chart: Chart) -> bytes:
    import vl_convert

    return vl_convert.svg_to_pdf(vl_convert.vegalite_to_svg(json.dumps(for_print(chart)), allowed_base_urls=[]))


def for_print(chart: Chart) -> Spec:
    """Restyle a chart for print. It gets no title, since LaTeX gives it a caption."""
    spec = copy.deepcopy(chart.spec)
    config, labels = spec["config"], [row.get("Arm", "") for row in spec["data"]["values"]]
    longest = max(map(len, labels)) + (len(" (00.0)") if chart.name == "plane" else 0)
    fonts = {"labelFontSize": FONT, "titleFontSize": FONT}
    config["axis"] |= fonts | {"tickSize": 3}
    config["header"] |= fonts | {"labelLimit": 100, "labelPadding": 2}
    config["text"] = {"fontSize": FONT}
    config["legend"] |= fonts | {"orient": "bottom", "labelLimit": ACL_COLUMN - 40, "symbolSize": 45, "rowPadding": 0}
    config["legend"] |= {"offset": 6, "gradientThickness": 8, "gradientLength": ACL_COLUMN / 2}
    config["legend"]["layout"] = {"bottom": {"direction": "vertical", "margin": 2}}  # if there are two
    if is_wide(chart):
        spec["spec"] |= {"width": ACL_PAGE / 4 - 30, "height": 55}
        return spec | {"columns": 4, "spacing": 10, "padding": 1}
    config["legend"]["columns"] = 2 if longest <= LONGEST_IN_TWO_COLUMNS else 1
    for mark in (layer["mark"] for layer in spec["layer"] if "size" in layer["mark"]):
        mark["size"] *= 0.55
    height: object = 140
    if isinstance(spec["height"], dict):  # a row for each arm, whose label wraps
        lines = [textwrap.wrap(label, LONGEST_IN_A_LINE) for label in labels]
        wrapped = f"{json.dumps(lines)}[indexof({json.dumps(labels)}, datum.label)]"
        spec["encoding"]["y"]["axis"] |= {"labelExpr": wrapped, "labelLimit": 0}
        height = {"step": 4 + (FONT + 2) * max(2, *map(len, lines))}
    fitted = {"type": "fit-x", "contains": "padding"}
    return spec | {"width": ACL_COLUMN, "height": height, "padding": 1, "autosize": fitted}
