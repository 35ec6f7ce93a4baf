"""The score against the amount of training data, with a curve for each way to train."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence

import altair as alt

from experiments.analysis.arms import ArmResults
from experiments.analysis.sentences import span
from experiments.analysis.studies import StudyResults
from experiments.config.overrides import key_of
from experiments.report.charts import parts, sweep
from experiments.report.charts.parts import Shown
from experiments.report.charts.styles import style_at
from experiments.report.charts.vega import Chart
from experiments.report.metrics import deciding_metric

MOST_CURVES, MOST_TICKS = 12, 6
ROWS_KEY, LENGTH_KEYS = "data.rows", ("train.max_steps", "train.epochs")
Curves = dict[str, list[ArmResults]]  # by the curve's name


def by_rows(study: StudyResults) -> Chart | None:
    """Draw the score against the rows that were really trained on, if the arms vary `data.rows`."""
    metric = deciding_metric(study)
    arms = [arm for arm in study.finished if arm.record.steps and metric.spread(arm).mean is not None]
    curves = _curves(study, arms) if any(ROWS_KEY in arm.own_keys for arm in arms) else {}
    if len(curves) > MOST_CURVES or not any(len(points) > 1 for points in curves.values()):
        return None
    rows = [
        sweep.row_of(arm, metric) | {"Curve": name, "Rows": _size(arm), "Steps": arm.record.steps}
        for name, points in curves.items()
        for arm in points
    ]
    title, styles = sweep.axis_title(metric), [style_at(place) for place in range(len(curves))]
    shown = [*sweep.shown_of(metric, rows), Shown("Rows", "Rows", "d"), Shown("Steps", "Steps", "d")]
    legend = alt.Legend() if len(curves) > 1 else None
    colour = alt.Color("Curve:N", title=None, legend=legend).scale(domain=[*curves], range=[s.colour for s in styles])
    shape = alt.Shape("Curve:N", title=None, legend=legend).scale(domain=[*curves], range=[s.shape for s in styles])
    layers = [
        alt.Chart().mark_line(strokeWidth=1.5).encode(colour),
        alt.Chart().mark_rule().encode(colour, parts.y("Low", title), y2="High"),
        alt.Chart().mark_point(filled=True, size=70, opacity=1).encode(colour, shape, tooltip=parts.tooltip(shown)),
    ]
    across = parts.x("Rows", "Rows of training data (log scale)", type="log", padding=14, nice=False)
    if len(sizes := sorted(set(map(_size, arms)))) <= MOST_TICKS:
        across = across.axis(values=sizes, format=",d", labelOverlap="greedy")
    chart = parts.layered(*layers, x=across, y=parts.y("Score", title, padding=10))
    spread = "mean and one sd over seeds" if any(row["Spread"] is not None for row in rows) else "one seed"
    caption = " ".join([f"Selected checkpoints: {spread}.", *_about_the_amounts(curves)])
    return Chart("data", "Score against the amount of data", caption, parts.spec_of(chart, rows, shown))


def _size(arm: ArmResults) -> int:
    return arm.record.data.train.rows


def _curves(study: StudyResults, arms: Sequence[ArmResults]) -> Curves:
    """Group the arms that differ only in their rows. A study's file may also give each amount a length of its own."""

    def grouped(ignored: Collection[str]) -> Curves:
        curves = defaultdict(list)
        for arm in sorted(arms, key=_size):
            own = [override for override in arm.record.overrides if key_of(override) not in ignored]
            curves[" ".join(own) or f"method={arm.record.method}"].append(arm)
        return curves

    along = [ROWS_KEY, *([] if study.record.confirms else study.record.tuned_keys)]
    curves = grouped([*along, *LENGTH_KEYS])
    has_one_point_a_size = all(len(set(map(_size, points))) == len(points) for points in curves.values())
    return curves if has_one_point_a_size else grouped(along)


def _about_the_amounts(curves: Curves) -> list[str]:
    """Say whether steps or epochs were held equal, since the two answer different questions."""
    arms = [arm.record for points in curves.values() for arm in points]
    epochs = sorted({arm.epochs for arm in arms})
    in_epochs = " to ".join(dict.fromkeys(f"{count:.3g}" for count in (epochs[0], epochs[-1])))
    in_steps = span([arm.steps for arm in arms])
    if all(len({arm.record.steps for arm in points}) == 1 for points in curves.values()):
        held = f"Steps are held equal along a curve ({in_steps}), so fewer rows mean more epochs ({in_epochs})."
    elif all(math.isclose(arm.record.epochs, own[0].record.epochs) for own in curves.values() for arm in own):
        held = f"Epochs are held equal along a curve ({in_epochs}), so more rows also mean more steps ({in_steps})."
    else:
        held = f"Neither steps ({in_steps}) nor epochs ({in_epochs}) are held equal."
    unread = ["A run of under one epoch does not read all its rows."] if epochs[0] < 1 else []
    return [held, *unread, "Every seed gets the same random subset of each size."]
