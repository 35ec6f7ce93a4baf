"""Data for the page's scripts, as compressed JSON."""

import base64
import gzip
import json
import math
from collections.abc import Sequence
from dataclasses import asdict

from experiments.analysis.filters import COLUMN_OF_CHOICE
from experiments.analysis.rows import FinishedRun, Row, finished_runs, is_used
from experiments.analysis.scores import scores_of
from experiments.analysis.sentences import models_of
from experiments.analysis.studies import StudyResults
from experiments.records.private import PRIVATE_KEYS, PublicPaths
from experiments.records.run import HistoryRow
from experiments.report.charts import styles
from experiments.report.page.overview import setting_of
from simcse_core.data.task_catalog import title_of

DIGITS_OF_CURVE = {"dev": 7, "alignment": 7, "uniformity": 7, "loss": 4, "grad_norm": 4, "lr": 4}
MOST_POINTS = 300  # on a curve


def pack(content: object) -> str:
    """Compress JSON and write it in base64, so that no text of a user's can end the element that holds it."""
    text = json.dumps(content, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()


def pack_explorer() -> str:
    from experiments.report.charts import explorer  # which imports Altair

    every_style = [asdict(styles.style_at(place)) for place in range(len(styles.COLOURS) * len(styles.SHAPES))]
    return pack({"charts": explorer.templates(), "styles": every_style})


def for_the_explorer(study: StudyResults) -> tuple[str, str]:
    """Pack the study's runs, and apart from them their curves, which are large and wait until a run is selected."""
    runs = list(finished_runs(study))
    return pack(_rows(study, runs)), pack({run.result.id: curves_of(run.folder.history()) for run in runs})


def _rows(study: StudyResults, runs: Sequence[FinishedRun]) -> Row:
    """Return the rows of `simcse runs`, by arm. Values that all have are `shared`; the rest are a run's `own`."""
    rows = [{key: _in_json(value) for key, value in run.row().items() if key not in PRIVATE_KEYS} for run in runs]
    columns = list(dict.fromkeys(key for row in rows for key in row))
    shared = {key: rows[0][key] for key in columns if all(key in row and row[key] == rows[0][key] for row in rows)}
    public, style_of = PublicPaths(study.record.public_paths).values, styles.styles_of(study)
    owns = public([{key: value for key, value in row.items() if key not in shared} for row in rows])
    arms: dict[str, Row] = {}
    settings: Row = {}
    scores: Row = {}
    for run, own in zip(runs, owns, strict=True):
        if run.arm.name not in arms:
            style = style_of.get(run.arm.label)
            arms[run.arm.name] = _about_arm(run) | {"style": style and asdict(style), "runs": []}
            settings |= run.settings()
        scores |= (of_run := scores_of(run.result, study.record.dev_set))
        collapsed = [key for key, score in of_run.items() if score is None]
        arms[run.arm.name]["runs"].append({"own": own, "collapsed": collapsed})
    names = {"columns": columns, "settings": list(settings), "scores": list(scores)}
    return names | {"devSet": title_of(study.record.dev_set), "shared": public(shared), "arms": list(arms.values())}


def _about_arm(run: FinishedRun) -> Row:
    arm = run.arm
    return {
        "model": models_of([arm.record]),
        "training": setting_of(run.study, [arm]),
        "varied": sorted(COLUMN_OF_CHOICE.get(key, key) for key in arm.own_keys),
        "unused": [key for key in run.settings() if not is_used(key, arm.record)],
    }


def curves_of(history: Sequence[HistoryRow], most_points: int = MOST_POINTS) -> dict[str, list[list[object]]]:
    """Return each curve as its steps and its values. A dev score that collapsed is null."""
    curves: dict[str, list[list[object]]] = {}
    for name, digits in DIGITS_OF_CURVE.items():
        rows = [row for row in history if getattr(row, name) is not None or (name == "dev" and row.is_evaluated)]
        rows = rows[:: -(math.ceil(len(rows) / most_points) or 1)][::-1]
        values = (getattr(row, name) for row in rows)
        rounded = [_in_json(value and float(f"{value:.{digits}g}")) for value in values]
        curves[name] = [[row.step for row in rows], rounded]
    return curves


def _in_json(value: object) -> object:
    return None if isinstance(value, float) and not math.isfinite(value) else value
