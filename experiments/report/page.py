"""The one self-contained page."""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from experiments.report.charts import vega
from experiments.report.content import CLAIM_METHOD, Content


def render(studies: Sequence[tuple[Content, list[vega.Chart]]], problems: dict[str, str]) -> str:
    """`problems` says why each of the other studies is not on it."""
    loader = FileSystemLoader(Path(__file__).parent)
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    template = environment.get_template("page.html")
    return template.render(studies=studies, problems=problems, claim_method=CLAIM_METHOD, library=vega.script())
