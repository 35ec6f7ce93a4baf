"""The score against what varied: a curve for one number, a heat map for two keys, and a row of dots for all else."""

import json
from collections.abc import Sequence
from typing import Any

import altair as alt

from experiments.analysis.arms import ArmResults
from experiments.analysis.rows import Row
from experiments.analysis.studies import StudyResults
from experiments.report.charts import parts
from experiments.report.charts.parts import ARM, INK, Shown
from experiments.report.charts.vega import Chart, Spec
from experiments.report.metrics import Metric, deciding_metric
from experiments.report.study_tables import value_label

MOST_TILES = 12  # along a side. With more values, as from Optuna, points replace the tiles.
MOST_DOT_ROWS = 40
MOST_LEVEL_CHARACTERS = 36  # in all the labels below a heat map; with more, they slant
SPREAD = "Selected checkpoints: mean and one sd over seeds."
PAPER = " Hollow marks are the paper's scores: one seed of BERT-base, trained in full."


def score(study: StudyResults) -> Chart | None:
    record = study.record
    arms = [arm for arm in study.arms if arm.dev.mean is not None]
    if not arms or not (record.axis or record.kind == "sweep"):
        return None
    keys = [record.axis] if record.axis else record.swept_keys
    title = f"Score against {' and '.join(keys)}" if len(keys) in (1, 2) else "Score by arm"
    paper_note = PAPER if any(record.dev_set in arm.record.paper for arm in arms) else ""
    if len(keys) == 1:
        # An arm that does not set the key has no place on a curve. A study leaves it out; a sweep must show it.
        placed = [arm for arm in arms if record.kind == "sweep" or arm.swept_value(keys[0]) != "-"]
        if len(placed) > 1 and _are_numbers([arm.swept_value(keys[0]) for arm in placed]):
            return Chart("score", title, SPREAD + paper_note, _curve(study, placed, keys[0]))
    if len(keys) == 2 and len(arms) > 1:
        return Chart("score", title, "Selected checkpoints: means over seeds.", _map(study, arms, keys))
    return _dots("score", title, Metric(study, "dev"), paper_note)


def seeds(study: StudyResults) -> Chart | None:
    """Show every arm with its seeds. The paper's scores are left out, since they would squeeze the seeds together."""
    if len(study.results) == 1:
        return None
    return _dots("seeds", "Each arm's score, with its seeds", deciding_metric(study), paper_note="")


def _are_numbers(values: Sequence[float | str]) -> bool:
    return all(isinstance(value, float) for value in values)


def _number_scale(values: list[float]) -> dict[str, Any]:
    is_wide = min(values) > 0 and max(values) / min(values) >= 100
    return {"type": "log" if is_wide else "linear", "padding": 12, "nice": False}


def axis_title(metric: Metric) -> str:
    return parts.score_title(metric.study) if metric.name == "dev" else metric.in_words


def row_of(arm: ArmResults, metric: Metric, with_paper: bool = False) -> Row:
    spread, papers = metric.spread(arm), arm.record.paper.get(metric.study.record.dev_set) if with_paper else None
    mean, sd = spread.mean or 0, spread.sd
    bar = {"Low": mean - (sd or 0), "High": mean + (sd or 0)}
    return {"Arm": arm.label, "Score": mean, "Spread": sd, **bar, "Paper": papers}


def shown_of(metric: Metric, rows: list[Row]) -> list[Shown]:
    optional = [Shown("Spread", "sd over seeds", ".2f"), Shown("Paper", "The paper's", ".2f")]
    present = [one for one in optional if any(row[one.field] is not None for row in rows)]
    return [ARM, Shown("Score", axis_title(metric), ".2f"), *present]


def _papers(shown: list[Shown]) -> alt.Chart:
    marks = alt.Chart().mark_point(size=60, strokeWidth=1.5, opacity=1, filled=False, fill="white")
    return marks.encode(tooltip=parts.tooltip(shown)).transform_filter("isValid(datum.Paper)")


def _named(line: alt.Chart, whose: str) -> alt.Chart:
    dashes = alt.Scale(domain=["Ours", "The paper's"], range=[[1, 0], [5, 3]])
    style = alt.StrokeDash("Whose:N", title=None, scale=dashes).legend(symbolSize=300, symbolStrokeColor=INK)
    return line.transform_calculate(Whose=json.dumps(whose)).encode(style)


def _curve(study: StudyResults, arms: list[ArmResults], key: str) -> Spec:
    # An arm that sets more than the key, as the fixed mask does, stands apart from the line, and is in the legend.
    dev = Metric(study, "dev")
    rows = [
        row_of(arm, dev, with_paper=True) | {"Value": arm.swept_value(key), "Apart": arm.own_keys != {key}}
        for arm in arms
    ]
    apart, shown, title = [row["Arm"] for row in rows if row["Apart"]], shown_of(dev, rows), parts.score_title(study)
    by_arm = parts.by_arm(study, rows, has_legend=bool(apart), values=apart)
    line = alt.Chart().mark_line(color=INK, strokeWidth=1.2).transform_filter("!datum.Apart")
    layers = [line, alt.Chart().mark_rule(color=INK).encode(parts.y("Low", title), y2="High")]
    if any(row["Paper"] is not None for row in rows):
        layers[0] = _named(line, "Ours")
        dashed = _named(line.transform_filter("isValid(datum.Paper)"), "The paper's")
        hollow = _papers(shown).encode(color=by_arm.colour, shape=by_arm.shape)
        layers += [layer.encode(parts.y("Paper", title)) for layer in (dashed, hollow)]
    across = parts.x("Value", key, **_number_scale([float(row["Value"]) for row in rows]))
    chart = parts.layered(*layers, by_arm.points(shown, size=70), x=across, y=parts.y("Score", title, padding=10))
    return parts.spec_of(chart, rows, shown)


def _dots(name: str, heading: str, metric: Metric, paper_note: str) -> Chart | None:
    """Draw a row for each arm, so that a label of any length can be read. Its seeds stand below its mean's marker."""
    study, caption = metric.study, f"{SPREAD} Each small dot is a seed.{paper_note}"
    if not (arms := [arm for arm in study.finished if metric.spread(arm).mean is not None]):
        return None
    if without := len(study.finished) - len(arms):
        caption += f" Arms that collapsed or were not scored are left out ({without})."
    if len(arms) > MOST_DOT_ROWS:
        caption += f" The best {MOST_DOT_ROWS} of {len(arms)} arms on dev."
        arms = sorted(arms, key=lambda arm: arm.dev.mean or 0, reverse=True)[:MOST_DOT_ROWS]
    rows = [row_of(arm, metric, bool(paper_note)) | {"Seeds": metric.spread(arm).numbers} for arm in arms]
    shown, title, by_arm = shown_of(metric, rows), axis_title(metric), parts.by_arm(study, rows, has_legend=False)
    bar = alt.Chart().mark_rule(color=INK).encode(parts.x("Low", title, padding=12), x2="High")
    dots = alt.Chart().mark_circle(size=20, color=INK, opacity=0.55, yOffset=7).transform_flatten(["Seeds"], ["Seed"])
    layers = [bar, dots.encode(parts.x("Seed", title, padding=12))]
    if any(row["Paper"] is not None for row in rows):
        layers.append(_papers(shown).encode(parts.x("Paper", title, padding=12), color=by_arm.colour))
    down = alt.Y("Arm:N", title=None, sort=None).scale(domain=parts.arms_in(rows)).axis(labelLimit=0)
    chart = parts.layered(*layers, by_arm.points(shown, size=70), x=parts.x("Score", title, padding=12), y=down)
    return Chart(name, heading, caption, parts.spec_of(chart.properties(height=alt.Step(26)), rows, shown))


def _map(study: StudyResults, arms: list[ArmResults], keys: list[str]) -> Spec:
    dev = Metric(study, "dev")
    rows, sides = (
        [row_of(arm, dev, with_paper=True) for arm in arms],
        [[arm.swept_value(key) for arm in arms] for key in keys],
    )
    width, height = (len(set(values)) for values in sides)
    is_tiled = max(width, height) <= MOST_TILES and len(arms) >= width * height / 2
    across = axis_of(rows, "Across", keys[0], sides[0], is_tiled)
    down = axis_of(rows, "Down", keys[1], sides[1], is_tiled)
    if across["type"] == "ordinal":
        is_crowded = sum(map(len, set(map(value_label, sides[0])))) > MOST_LEVEL_CHARACTERS
        across["axis"] = alt.Axis(labelAngle=-40 if is_crowded else 0)
    shown, tiles = shown_of(dev, rows), alt.Chart()
    tiles = tiles.mark_rect() if is_tiled else tiles.mark_circle(size=160, opacity=1, stroke=INK)
    colour = alt.Color("Score:Q", title=parts.score_title(study)).scale(scheme="viridis").legend(format=".4~g")
    layers = [tiles.encode(colour, tooltip=parts.tooltip(shown))]
    if is_tiled:
        middle = (min(row["Score"] for row in rows) + max(row["Score"] for row in rows)) / 2
        ink = alt.when(alt.datum.Score < middle).then(alt.value("white")).otherwise(alt.value("black"))
        numbers = alt.Chart().mark_text().encode(alt.Text("Score:Q", format=".1f"), color=ink)
        layers.append(numbers.encode(tooltip=parts.tooltip(shown)))
    return parts.spec_of(parts.layered(*layers, x=alt.X(**across), y=alt.Y(**down)), rows, shown)


def axis_of(rows: list[Row], field: str, key: str, values: list[float | str], is_tiled: bool) -> dict[str, Any]:
    """Put the key's values in the rows, under `field`, and return the settings of their axis."""
    is_continuous = _are_numbers(values) and not is_tiled
    for row, value in zip(rows, values, strict=True):
        row[field] = value if is_continuous else value_label(value)
    if is_continuous:
        scale = parts.scale_of(_number_scale(list(map(float, values))))
        return {"field": field, "type": "quantitative", "title": key, "scale": scale}
    in_order = sorted(values) if _are_numbers(values) else values
    domain = list(dict.fromkeys(map(value_label, in_order)))
    return {"field": field, "type": "ordinal", "title": key, "scale": alt.Scale(domain=domain)}
