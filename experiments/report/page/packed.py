"""Data for the page's scripts, as compressed JSON."""

import base64
import gzip
import json
import math
from collections.abc import Sequence
from dataclasses import asdict

from experiments.analysis.rows import FinishedRun, Row, finished_runs
from experiments.analysis.studies import StudyResults
from experiments.records.run import HistoryRow
from experiments.report.charts import explorer_templates, styles
from experiments.report.page.overview import setting_of
from simcse_core.data.task_catalog import title_of

CURVES = ("dev", "alignment", "uniformity", "loss", "grad_norm", "lr")
MOST_POINTS = 300  # on a curve


def pack(content: object) -> str:
    """Compress JSON and write it in base64, so that no text of a user's can end the element that holds it."""
    text = json.dumps(content, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()


def pack_explorer() -> str:
    every_style = [asdict(styles.style_at(place)) for place in range(len(styles.COLOURS) * len(styles.SHAPES))]
    return pack({"charts": explorer_templates(), "styles": every_style})


def pack_runs(study: StudyResults) -> str:
    """Pack the explorer's data: each arm with its settings, and each of its runs with its scores and curves."""
    arms: dict[str, Row] = {}
    style_of = styles.styles_of(study)
    for run in finished_runs(study):
        arm = run.arm
        if arm.name not in arms:
            names = {"arm": arm.name, "label": arm.label, "model": setting_of(study, [arm])}
            style = asdict(style_of[arm.label]) if arm.label in style_of else None
            arms[arm.name] = names | {"style": style, "settings": run.settings(), "runs": []}
        arms[arm.name]["runs"].append(_run(run))
    return pack({"devSet": title_of(study.record.dev_set), "arms": list(arms.values())})


def _run(run: FinishedRun) -> Row:
    history, results = run.folder.history(), {key: _short(value) for key, value in run.outcome().items()}
    curves = {name: _curve(history, name) for name in CURVES}
    return {"seed": run.result.config.seed, "cell": run.result.id, "results": results, "curves": curves}


def _curve(history: Sequence[HistoryRow], name: str) -> list[list[object]]:
    """Return pairs of a step and a value. A dev score that collapsed is null."""
    rows = [row for row in history if getattr(row, name) is not None or (name == "dev" and row.is_evaluated)]
    every = math.ceil(len(rows) / MOST_POINTS) or 1
    return [[row.step, _short(getattr(row, name))] for row in rows[::-every][::-1]]


def _short(value: object) -> object:
    if isinstance(value, float):
        return float(f"{value:.7g}") if math.isfinite(value) else None
    return value
