"""The parts that every Vega-Lite chart shares, and its rendering. One specification serves the page, PDF and PNG."""

import io
import json
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from PIL import Image
from platformdirs import user_cache_path

from simcse_core.errors import check_choice
from simcse_core.files import replacing

Spec = dict[str, Any]
PIXELS_A_POINT = 2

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
    """It shows itself in a notebook."""

    name: str
    title: str
    caption: str
    spec: Spec = field(repr=False)  # Vega-Lite
    subtitle: str = ""  # what was run

    def save(self, path: str | Path) -> None:
        """As PDF or PNG, by the path's suffix."""
        images, suffix = render(self), Path(path).suffix.lower().removeprefix(".")
        check_choice("The suffix of a chart's file", suffix, images)
        with replacing(Path(path)) as file:
            file.write(images[suffix])

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        png = render(self)["png"]
        return png, {"width": Image.open(io.BytesIO(png)).width // PIXELS_A_POINT}


def axis(column: str, title: str, **scale: Any) -> Spec:
    scale = scale if scale.get("type") == "log" else {"zero": False, **scale}
    return {"field": column, "type": "quantitative", "title": title, "scale": scale}


PLANE = {"x": axis("Uniformity", "Uniformity (lower is better)"), "y": axis("Alignment", "Alignment (lower is better)")}


def arms_in(rows: list[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(row["Arm"] for row in rows))


def series(column: str, names: Sequence[str], title: str | None = None) -> Spec:
    """Colour, dash and shape for each name."""
    ranges: dict[str, Any] = {"color": COLOURS, "strokeDash": DASHES, "shape": SHAPES}
    return {
        channel: {
            "field": column,
            "title": title,
            "scale": {"domain": list(names), "range": list(islice(cycle(values), len(names)))},
        }
        for channel, values in ranges.items()
    }


def lines(names: Sequence[str], column: str = "Arm", markers: bool = True, title: str | None = None) -> list[Spec]:
    """Layers for one line a name. A click on the legend hides or shows a line."""
    styles = series(column, names, title)
    shown = {"opacity": {"condition": {"param": "shown", "value": 1}, "value": 0}}
    select = {"type": "point", "fields": [column], "toggle": "true", "clear": False}
    params = [{"name": "shown", "select": select, "bind": "legend", "value": [{column: name} for name in names]}]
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


def render(chart: Chart) -> dict[str, bytes]:
    """The image in each format, by suffix."""
    import vl_convert

    title = {
        "text": chart.title,
        "subtitle": [chart.subtitle, *textwrap.wrap(chart.caption, 110)],
        "anchor": "start",
        "fontSize": 13,
        "subtitleFontSize": 10,
        "offset": 10,
    }
    svg = vl_convert.vegalite_to_svg(json.dumps(chart.spec | {"title": title}), allowed_base_urls=[])
    return {"pdf": vl_convert.svg_to_pdf(svg), "png": _with_palette(vl_convert.svg_to_png(svg, scale=PIXELS_A_POINT))}


def _with_palette(png: bytes) -> bytes:
    """A chart needs no more than 256 colours, and is then about an eighth of the size."""
    out = io.BytesIO()
    Image.open(io.BytesIO(png)).convert("RGB").quantize().save(out, "png", optimize=True)
    return out.getvalue()


def script() -> str:
    """Vega, Vega-Lite and Vega-Embed as one script. Bundling takes seconds, so it is kept."""
    import vl_convert

    path = user_cache_path("simcse-ablations") / f"vega-{vl_convert.__version__}.js"
    if not path.exists():
        with replacing(path) as file:
            file.write(vl_convert.javascript_bundle().encode())
    return path.read_text(encoding="utf-8")
