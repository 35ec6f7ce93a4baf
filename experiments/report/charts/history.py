"""Charts of what happened step by step: learning curves, gradient norms, and the paper's Figure 2."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from statistics import geometric_mean

import altair as alt
import numpy as np

from experiments.analysis.prefixes import independent_runs
from experiments.analysis.rows import Row
from experiments.analysis.scores import Spread
from experiments.analysis.studies import StudyResults
from experiments.records.run import HistoryRow
from experiments.report import captions
from experiments.report.charts import parts
from experiments.report.charts.parts import ALIGNMENT, ARM, STEP, UNIFORMITY, ByArm, Shown
from experiments.report.charts.vega import Chart, Spec

MOST_POINTS = 100  # on a line
MARKERS_A_LINE = 8  # where a line has too many points for each to have one


def _by_step(study: StudyResults, wanted: Callable[[HistoryRow], bool]) -> Iterator[tuple[Row, list[HistoryRow]]]:
    """Yield each trained arm and step that has wanted history rows, with the row of each seed."""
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
    """Return each evaluation's means over seeds, and the range of the seeds' scores."""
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


def curves_of(rows: list[Row], arms: ByArm, title: str, format: str = ".2f") -> Spec:
    """Draw learning curves, for a study's figure and for the explorer. A row with a "Run" is of an independent run."""
    shown = [ARM, STEP, Shown("Score", title, format)]
    shown += [Shown("Lowest", "Lowest seed", format), Shown("Highest", "Highest seed", format)]
    band = alt.Chart().mark_area(fillOpacity=0.13).encode(parts.y("Lowest", title), y2="Highest", color=arms.colour)
    layers = [arms.line(), band, arms.points(shown)]
    if any("Run" in row for row in rows):
        shown.append(Shown("Run", "Independent run"))
        dots = {"size": 10, "tooltip": False}  # so that a run with one score is seen too
        dashed = (
            alt.Chart()
            .mark_line(strokeWidth=1, strokeDash=[4, 3], point=dots)
            .encode(color=arms.colour, detail="Run:N")
        )
        layers = [*(ours.transform_filter("!datum.Run") for ours in layers), dashed.transform_filter("!!datum.Run")]
        rows = [{"Run": None} | row for row in rows]
    chart = parts.layered(*layers, x=parts.steps(), y=parts.y("Score", title))
    return parts.spec_of(chart, rows, shown)


def curves(study: StudyResults) -> Chart | None:
    if not (rows := _evaluations(study)):
        return None
    caption = "Means over seeds, shaded from the lowest seed to the highest."
    if any(row["Score"] is None for row in rows):
        caption += " A gap in a line is where a seed's embeddings collapsed."
    others = [(arm.label, run) for arm in study.finished for run in independent_runs(study.record, arm.record)]
    if others:
        caption += f" Dashed lines are independent runs: {'; '.join(run.by for _, run in others)}."
    rows += [
        {"Arm": label, "Run": run.by, "Step": step, "Score": score, "Lowest": None, "Highest": None}
        for label, run in others
        for step, score in run.scores.items()
    ]
    spec = curves_of(rows, parts.by_arm(study, rows), parts.score_title(study))
    return Chart("curves", "Learning curves", caption, spec)


def few_points(arms: ByArm, rows: list[Row], shown: list[Shown]) -> alt.Chart:
    """Put markers on some of a line's points."""
    every = max(1, len(rows) // len(parts.arms_in(rows)) // MARKERS_A_LINE)
    numbered = arms.points(shown).transform_window(place="row_number()", groupby=["Arm"])
    return numbered.transform_filter(alt.datum.place % every == 0)


def gradients(study: StudyResults) -> Chart | None:
    """Chart the gradient norm, unless every arm uses the paper's optimiser."""
    if captions.recipe(study.record) == "paper":
        return None
    rows = [
        place | {"Norm": geometric_mean(row.grad_norm for row in seeds if row.grad_norm)}
        for place, seeds in _by_step(study, lambda row: bool(row.grad_norm))
    ]
    if not rows:
        return None
    arms, shown = parts.by_arm(study, rows), [ARM, STEP, Shown("Norm", "Gradient norm", ".3g")]
    norm = parts.y("Norm", "Gradient norm, before clipping", type="log")
    chart = parts.layered(arms.line(), few_points(arms, rows, shown), x=parts.steps(), y=norm)
    caption = "Geometric means over seeds, at the steps that were logged."
    return Chart("gradients", "Gradient norm", caption, parts.spec_of(chart, rows, shown))


def trajectories(study: StudyResults) -> Chart | None:
    if not (rows := _evaluations(study)):
        return None
    arms, shown = parts.by_arm(study, rows), [ARM, STEP, ALIGNMENT, UNIFORMITY]
    start = alt.Chart().mark_point(size=260, color=parts.INK, strokeWidth=1).transform_filter(alt.datum.Step == 0)
    chart = parts.layered(arms.line().encode(order="Step:Q"), start, arms.points(shown), **parts.plane_axes())
    caption = parts.as_in_the_paper(study, "2")
    caption += "A point for each evaluation, as a mean over seeds. A ring marks step 0."
    return Chart("trajectories", "Alignment and uniformity in training", caption, parts.spec_of(chart, rows, shown))
