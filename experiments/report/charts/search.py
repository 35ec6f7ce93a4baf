"""The charts of a search: the score against each key, and the best score to expect by the number of trials."""

from statistics import mean

import altair as alt

from experiments.analysis.effects import Sweep, sweep_of
from experiments.analysis.rows import Row
from experiments.analysis.studies import StudyResults
from experiments.analysis.tuning_curve import tuning_curve_of
from experiments.records.hashing import ascii_slug, slug
from experiments.report.charts import parts
from experiments.report.charts.parts import ARM, INK, Shown
from experiments.report.charts.sweep import axis_of
from experiments.report.charts.vega import Chart
from experiments.report.search_tables import ABOUT_THE_CURVE, scores_in_words

WIDE_RANGE = 20  # past this ratio of its highest value to its lowest, a key gets a logarithmic axis


def by_key(study: StudyResults) -> list[Chart]:
    """A sweep over one key has its curve already, unless pruning has left few points on it."""
    sweep = sweep_of(study)
    if not sweep or (len(sweep.keys) == 1 and not sweep.early_steps):
        return []
    return [_against(study, sweep, i) for i in range(len(sweep.keys))]


def _against(study: StudyResults, sweep: Sweep, i: int) -> Chart:
    key, values, title = sweep.keys[i], [point.values[i] for point in sweep.points], parts.score_title(study)
    rows: list[Row] = [{"Arm": point.label, "Score": sweep.mean(point)} for point in sweep.points]
    across = axis_of(rows, "Value", key, values, is_tiled=sweep.is_grid)
    numbers = [value for value in values if isinstance(value, float)]
    if across["type"] == "quantitative" and 0 < min(numbers) < max(numbers) / WIDE_RANGE:
        across["scale"] = alt.Scale(type="log", padding=12, nice=False)
    shown = [ARM, Shown("Score", title, ".2f")]
    points = alt.Chart().mark_circle(size=45, color=INK, opacity=0.6).encode(tooltip=parts.tooltip(shown))
    layers, caption = [points], f"{scores_in_words(study, sweep)}. Each dot is a point of the search."
    if sweep.is_grid:
        for row in rows:
            row["Mean"] = mean(other["Score"] for other in rows if other["Value"] == row["Value"])
        layers.append(alt.Chart().mark_line(color=INK, strokeWidth=1.2).encode(parts.y("Mean", title, padding=10)))
        caption += " The line joins each value's mean."
        across["axis"] = alt.Axis(labelAngle=0, labelOverlap=True)
    chart = parts.layered(*layers, x=alt.X(**across), y=parts.y("Score", title, padding=10))
    name = f"by-{ascii_slug(slug(key)).replace('.', '-')}"
    return Chart(name, f"Score against {key}", caption, parts.spec_of(chart, rows, shown))


def best_by_trials(study: StudyResults) -> Chart | None:
    curve = [best for best in tuning_curve_of(study) if best.median is not None]
    if len(curve) < 2:
        return None
    rows = [{"Trials": best.trials, "Score": best.median, "Low": best.low, "High": best.high} for best in curve]
    title = parts.score_title(study)
    shown = [Shown("Trials", "Trials", "d"), *(Shown(field, field, ".2f") for field in ("Score", "Low", "High"))]
    line = alt.Chart().mark_line(color=INK, strokeWidth=1.5)
    limits = [
        line.mark_line(color=INK, strokeWidth=1, strokeDash=[4, 3]).encode(parts.y(end, title))
        for end in ("Low", "High")
    ]
    points = alt.Chart().mark_circle(size=30, color=INK, opacity=1).encode(tooltip=parts.tooltip(shown))
    across = parts.x("Trials", "Trials").axis(tickMinStep=1)
    chart = parts.layered(line, *limits, points, x=across, y=parts.y("Score", title, padding=10))
    return Chart("trials", "The best score to expect", ABOUT_THE_CURVE, parts.spec_of(chart, rows, shown))
