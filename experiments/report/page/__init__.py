"""index.html: one file, which needs no network.

It opens on the `overview`, which is plain HTML, as is each study's part. What only charts, exports and the explorer
need is `packed`, and a browser unpacks a piece when it is first used, so the first screen does not wait for it. The
templates, the style and the scripts are in files of their own.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from experiments.analysis.progress import StudyProgress, progress_of
from experiments.analysis.rows import claim_rows
from experiments.report import study_files
from experiments.report.charts import styles, vega
from experiments.report.content import CLAIM_METHOD, Content
from experiments.report.page import links, overview
from experiments.report.page.exports import packed_exports
from experiments.report.page.packed import pack
from experiments.report.page.progress import panel_of
from experiments.report.search_tables import rounds_table
from experiments.report.study_tables import claim_table
from experiments.report.table import Table
from experiments.report.writers import csv_text

HERE = Path(__file__).parent
# Each comes after those that it uses.
SCRIPTS = ["links", "basics", "exporting", "charts", "searching", "patching", "study"]
SCRIPTS += ["runs", "filters", "plotting", "comparing", "explorer", "watching", "main"]
IMPORT_OR_EXPORT = re.compile(r"^import [^;]*;\n|^export ", re.MULTILINE)
EXPORTED_NAME = re.compile(r"^export (?:async )?\w+ (\w+)", re.MULTILINE)


@dataclass(frozen=True)
class Part:
    """A study on the page."""

    content: Content
    charts: list[vega.Chart]
    slices: list[Table | None]  # for each claim
    packed_charts: str
    packed_runs: str
    packed_curves: str


def render(parts: Sequence[Part], problems: dict[str, str], packed_explorer: str, version: str | None) -> str:
    """Write the page. `problems` says why any study is missing. With a `version`, the page polls for a newer one."""
    template = _templates().get_template("page.html")
    return template.render(
        panels=[panel_of(one) for part in parts if not (one := progress_of(part.content.study)).is_complete],
        parts=parts,
        contents=[part.content for part in parts],
        groups=overview.groups_of([part.content for part in parts]),
        problems=problems,
        claim_method=CLAIM_METHOD,
        script=_script(),
        packed_explorer=packed_explorer,
        packed_library=pack(vega.script()),
        version=version,
    )


def news(progress: Sequence[StudyProgress], followed: Collection[str]) -> dict[str, object]:
    """Return the top of a watched page as it is now, with the curves of the cells whose ids are in `followed`."""
    panels = [panel_of(one, followed) for one in progress]
    return {
        "html": _templates().get_template("progress.html").render(panels=panels),
        "curves": {panel.name: panel.curves for panel in panels},
        "running": len({cell.id for one in progress for cell in one.cells if cell.state == "running"}),
    }


@cache
def _templates() -> Environment:
    loader = FileSystemLoader(HERE / "templates")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals |= {
        "overview": overview,
        "claim_table": claim_table,
        "rounds_table": rounds_table,
        "styles_of": styles.styles_of,
        "links": links,
        "packed_exports": packed_exports,
        "arms_csv": study_files.arms_csv,
        "claim_csv": lambda claim: csv_text(claim_rows([claim])),
    }
    return environment


def _script() -> str:
    """Join the modules into one script, since a module that is inline cannot import another. Each keeps its scope."""
    scoped = []
    for name in SCRIPTS:
        source = (HERE / "scripts" / f"{name}.js").read_text(encoding="utf-8")
        exports, body = ", ".join(EXPORTED_NAME.findall(source)), IMPORT_OR_EXPORT.sub("", source)
        scoped.append(f"const {{ {exports} }} = (() => {{\n{body}return {{ {exports} }};\n}})();")
    return "\n".join(scoped)
