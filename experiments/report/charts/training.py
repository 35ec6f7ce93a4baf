"""Charts of what happened step by step: learning curves, gradient norms, and the paper's Figure 2."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from statistics import geometric_mean

import numpy as np

from experiments.analysis.rows import Row
from experiments.analysis.spread import Spread
from experiments.analysis.studies import StudyResults
from experiments.records.run import HistoryRow
from experiments.report import captions
from experiments.report.charts import vega
from experiments.report.charts.vega import PLANE, Chart, arms_in, axis
from simcse_core.data.tasks import title_of

MOST_POINTS = 100  # on a line
STEPS = axis("Step", "Step") | {"axis": {"tickMinStep": 1}}


def _by_step(study: StudyResults, wanted: Callable[[HistoryRow], bool]) -> Iterator[tuple[Row, list[HistoryRow]]]:
    """For each trained arm and each step with wanted rows: that place on a chart, and the row of each seed."""
    for arm in study.finished:
        by_step = defaultdict(list)
        for result in arm.results:
            for row in filter(wanted, study.archive.folder_of(result).history()):
                by_step[row.step].append(row)
        steps = sorted(by_step)
        if any(steps):  # an untrained arm has only step 0
            for i in np.unique(np.linspace(0, len(steps) - 1, MOST_POINTS).round().astype(int)):
                yield {"Arm": arm.label, "Step": steps[i]}, by_step[steps[i]]


def _evaluations(study: StudyResults) -> list[Row]:
    """Means over seeds, and the range of their scores."""
    rows = []
    for place, seeds in _by_step(study, lambda row: row.is_evaluated):
        scores = Spread([row.dev for row in seeds])
        means = {
            "Score": scores.mean,
            "Alignment": Spread([row.alignment for row in seeds]).mean,
            "Uniformity": Spread([row.uniformity for row in seeds]).mean,
        }
        shaded = scores.numbers if scores.mean is not None else []
        rows.append(place | means | {"Lowest": min(shaded, default=None), "Highest": max(shaded, default=None)})
    return rows


def curves(study: StudyResults) -> Chart | None:
    if not (rows := _evaluations(study)):
        return None
    title = f"{title_of(study.record.dev_set)}, {study.record.dev.scored_by.metric} x 100"
    line, points = vega.lines(arms_in(rows))
    band = {
        "mark": {"type": "area", "fillOpacity": 0.13},
        "encoding": line["encoding"] | {"y": axis("Lowest", title), "y2": {"field": "Highest"}},
    }
    spec = vega.spec(rows, encoding={"x": STEPS, "y": axis("Score", title)}, layer=[line, band, points])
    caption = "Means over seeds, shaded from the lowest seed to the highest. A gap in a line is a collapse."
    return Chart("curves", "Learning curves", caption, spec)


def gradients(study: StudyResults) -> Chart | None:
    """Only where the optimiser is in question."""
    if captions.recipe(study.record) == "paper":
        return None
    rows = [
        place | {"Norm": geometric_mean(row.grad_norm for row in seeds if row.grad_norm)}
        for place, seeds in _by_step(study, lambda row: bool(row.grad_norm))
    ]
    if not rows:
        return None
    encoding = {"x": STEPS, "y": axis("Norm", "Gradient norm, before clipping", type="log")}
    spec = vega.spec(rows, encoding=encoding, layer=vega.lines(arms_in(rows), markers=False))
    return Chart("gradients", "Gradient norm", "Of the steps that were logged. Geometric means over seeds.", spec)


def trajectories(study: StudyResults) -> Chart | None:
    if not (rows := _evaluations(study)):
        return None
    start = {
        "data": {"values": [rows[0] | {"Arm": None}]},
        "mark": {"type": "text", "text": "step 0", "align": "right", "dx": -8, "dy": 10},
    }
    line, points = vega.lines(arms_in(rows))
    line["encoding"] |= {"order": {"field": "Step"}}
    spec = vega.spec(rows, encoding=PLANE, layer=[line, points, start])
    caption = "As the paper's Figure 2. A point for each evaluation, as a mean over seeds."
    return Chart("trajectories", "Alignment and uniformity in training", caption, spec)
