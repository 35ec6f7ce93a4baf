"""A chart as a Vega-Lite specification, and its rendering."""

import io
import json
import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL import Image
from platformdirs import user_cache_path

from simcse_core.errors import check_choice
from simcse_core.files import atomic_write

Spec = dict[str, Any]
PIXELS_A_POINT = 2


@dataclass(frozen=True)
class Chart:
    """One figure. It shows as an image in a notebook."""

    name: str
    title: str
    caption: str
    spec: Spec = field(repr=False)  # Vega-Lite
    subtitle: str = ""  # what was run

    def save(self, path: str | Path) -> None:
        """Write the chart as PDF, PNG or SVG, by the path's suffix."""
        images, suffix = render(self), Path(path).suffix.lower().removeprefix(".")
        check_choice("The suffix of a chart's file", suffix, images)
        with atomic_write(Path(path)) as file:
            file.write(images[suffix])

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        png = render(self)["png"]
        return png, {"width": Image.open(io.BytesIO(png)).width // PIXELS_A_POINT}


def render(chart: Chart) -> dict[str, bytes]:
    """Return the chart's image in each format, by suffix."""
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
    png = _with_palette(vl_convert.svg_to_png(svg, scale=PIXELS_A_POINT))
    return {"pdf": vl_convert.svg_to_pdf(svg), "png": png, "svg": svg.encode()}


def _with_palette(png: bytes) -> bytes:
    """Reduce a PNG to 256 colours, which is enough for a chart and about an eighth of the size."""
    out = io.BytesIO()
    Image.open(io.BytesIO(png)).convert("RGB").quantize().save(out, "png", optimize=True)
    return out.getvalue()


def script() -> str:
    """Return Vega, Vega-Lite and Vega-Embed as one script. Bundling takes seconds, so the script is cached."""
    import vl_convert

    path = user_cache_path("simcse-ablations") / f"vega-{vl_convert.__version__}.js"
    if not path.exists():
        with atomic_write(path) as file:
            file.write(vl_convert.javascript_bundle().encode())
    return path.read_text(encoding="utf-8")
