"""The parts that every Vega-Lite chart shares, and its rendering. One specification serves the page, PDF and PNG."""

import io
import json
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

import vl_convert
from PIL import Image
from platformdirs import user_cache_path

from simcse_core.files import replacing

Spec = dict[str, Any]

# Okabe and Ito's colours, less yellow, which vanishes on white; then four more. Dashes or shapes serve print in grey.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9"]
COLOURS += ["#999933", "#882255", "#999999", "#5E3CD0"]
DASHES = [[1, 0], [7, 3], [2, 2], [9, 3, 2, 3]]
SHAPES = ["circle", "square", "triangle-up", "diamond", "cross", "triangle-down", "triangle-right", "triangle-left"]
CONFIG = {
    "font": "Liberation Sans, Arial, sans-serif",
    "view": {"stroke": None},
    "axis": {
        "labelFontSize": 11,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "gridColor": "#e8e8e8",
        "labelSeparation": 6,
        "labelOverlap": True,
    },
    "legend": {
        "labelFontSize": 11,
        "labelLimit": 260,
        "symbolLimit": 60,
        "symbolSize": 260,
        "titleFontWeight": "normal",
    },
    "header": {"labelFontSize": 11},
}


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    caption: str
    spec: Spec


def axis(field: str, title: str, **scale: Any) -> Spec:
    scale = scale if scale.get("type") == "log" else {"zero": False, **scale}
    return {"field": field, "type": "quantitative", "title": title, "scale": scale}


def series(field: str, names: Sequence[str], title: str | None = None) -> Spec:
    """Colour, dash and shape for each name."""
    ranges: dict[str, Any] = {"color": COLOURS, "strokeDash": DASHES, "shape": SHAPES}
    return {
        channel: {
            "field": field,
            "title": title,
            "scale": {"domain": list(names), "range": list(islice(cycle(values), len(names)))},
        }
        for channel, values in ranges.items()
    }


def lines(names: Sequence[str], field: str = "Arm", markers: bool = True, title: str | None = None) -> list[Spec]:
    """Layers for one line a name. A click on the legend hides or shows a line."""
    styles = series(field, names, title)
    shown = {"opacity": {"condition": {"param": "shown", "value": 1}, "value": 0}}
    select = {"type": "point", "fields": [field], "toggle": "true", "clear": False}
    params = [{"name": "shown", "select": select, "bind": "legend", "value": [{field: name} for name in names]}]
    tooltip: Spec = {"tooltip": {"content": "data"}}
    if not markers:
        dashed = {"color": styles["color"], "strokeDash": styles["strokeDash"], **shown}
        return [{"params": params, "mark": {"type": "line", **tooltip}, "encoding": dashed}]
    marked = {"color": styles["color"], "shape": styles["shape"] | {"legend": {"symbolSize": 90}}, **shown}
    return [
        {
            "params": params,
            "mark": {"type": "line", "strokeWidth": 1.5},
            "encoding": {"color": styles["color"], **shown},
        },
        {"mark": {"type": "point", "filled": True, "size": 45, **tooltip}, "encoding": marked},
    ]


def spec(rows: list[dict[str, Any]], **parts: Any) -> Spec:
    size = {} if "facet" in parts else {"width": 440, "height": 300}
    rounded = [{key: float(f"{v:.5g}") if isinstance(v, float) else v for key, v in row.items()} for row in rows]
    return {"data": {"values": rounded}, "config": CONFIG, "background": "white", **size, **parts}


def render(chart: Chart, subtitle: str) -> dict[str, bytes]:
    title = {
        "text": chart.title,
        "subtitle": [subtitle, *textwrap.wrap(chart.caption, 110)],
        "anchor": "start",
        "fontSize": 13,
        "subtitleFontSize": 10,
        "offset": 10,
    }
    svg = vl_convert.vegalite_to_svg(json.dumps(chart.spec | {"title": title}), allowed_base_urls=[])
    return {"pdf": vl_convert.svg_to_pdf(svg), "png": _with_palette(vl_convert.svg_to_png(svg, scale=2))}


def _with_palette(png: bytes) -> bytes:
    """A chart needs no more than 256 colours, and is then about an eighth of the size."""
    out = io.BytesIO()
    Image.open(io.BytesIO(png)).convert("RGB").quantize().save(out, "png", optimize=True)
    return out.getvalue()


def script() -> str:
    """Vega, Vega-Lite and Vega-Embed as one script. Bundling takes seconds, so it is kept."""
    path = user_cache_path("simcse-ablations") / f"vega-{vl_convert.__version__}.js"
    if not path.exists():
        with replacing(path) as file:
            file.write(vl_convert.javascript_bundle().encode())
    return path.read_text(encoding="utf-8")
